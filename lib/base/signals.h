/* SPDX-License-Identifier: GPL-2.0-only */
/* The signals that end a run. They are blocked, so whatever waits has to look out for them. */
#pragma once

#include <signal.h>
#include <stdbool.h>

#define SIGNAL_CHECK_MS 100
/* How long an ending signal still waits for a reader or a command. */
#define SIGNAL_PATIENCE_MS 2000

/* SIGINT, SIGTERM and, unless under nohup, SIGHUP. */
sigset_t ending_signals(void);
bool ending_signal_pending(void);
