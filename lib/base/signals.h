/* SPDX-License-Identifier: GPL-2.0-only */
/* The signals that end a run. They are blocked, so whatever waits has to look out for them. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* SIGINT, SIGTERM and, unless under nohup, SIGHUP. */
sigset_t ending_signals(void);
bool ending_signal_pending(void);
