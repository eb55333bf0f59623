/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The signals that end a run, and the one rule for them. They are blocked, so whatever keeps the loop
 * from reading them asks here, at least every SIGNAL_CHECK_MS.
 *
 * The first ends the run, which still reports. From then on, kscope gives up on anyone else who makes
 * no progress for SIGNAL_PATIENCE_MS. Work of its own is what the user ended the run for, so only a
 * signal that comes during it cuts it short, after as long.
 */
#pragma once

#include <signal.h>

#include "base/util.h"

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
/* For a query, a script or a download. Unlike the rest, this may be called by any thread. */
bool work_is_abandoned(void);
