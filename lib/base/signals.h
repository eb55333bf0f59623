/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The signals that end a run, and the one rule for them. They are blocked, so whatever keeps the loop
 * from reading them asks here, at least every SIGNAL_CHECK_MS.
 *
 * The first ends the run, which still reports. From then on, kscope abandons any wait on a reader,
 * command or server that makes no progress for SIGNAL_PATIENCE_MS. Its own work, such as the last
 * query, goes on; only a further signal ends that, after the same time.
 */
#pragma once

#include <signal.h>

#include <kscope/base.h>

#define SIGNAL_CHECK_MS 100
#define SIGNAL_PATIENCE_MS 2000

/* SIGINT, SIGTERM and, unless under nohup, SIGHUP. */
sigset_t ending_signals(void);
/* For whoever takes one of them off the queue, and ends the run for it. */
void ending_signal_taken(void);
/* Whether one has been taken, or is pending. */
bool ending_signal_came(void);

/* For a wait on a reader, a command or a server, whose last progress was at @progress_ns (monotonic). */
bool wait_is_abandoned(u64 progress_ns);
