// SPDX-License-Identifier: GPL-2.0-only
#include "base/signals.h"

/* Signals come to the whole process. */
static struct {
	u64 taken_ns;
	_Atomic u64 pending_ns;
} seen;

sigset_t ending_signals(void)
{
	struct sigaction hangup;
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	/* A blocked signal is queued even if it is ignored. */
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		sigaddset(&set, SIGHUP);
	return set;
}

static bool ending_signal_pending(void)
{
	sigset_t ending = ending_signals(), pending;

	sigpending(&pending);
	sigandset(&pending, &pending, &ending);
	return !sigisemptyset(&pending);
}

/* Returns since when one is known to be pending, or 0. */
static u64 pending_since_ns(void)
{
	u64 since_ns = seen.pending_ns;

	since_ns = ending_signal_pending() ? since_ns ?: monotonic_ns() : 0;
	seen.pending_ns = since_ns;
	return since_ns;
}

void ending_signal_taken(void)
{
	seen.taken_ns = seen.taken_ns ?: monotonic_ns();
	seen.pending_ns = 0;
}

bool ending_signal_came(void)
{
	return seen.taken_ns || ending_signal_pending();
}

static bool patience_ran_out(u64 since_ns)
{
	return monotonic_ns() - since_ns >= SIGNAL_PATIENCE_MS * NSEC_PER_MSEC;
}

bool wait_is_abandoned(u64 progress_ns)
{
	u64 signal_ns = seen.taken_ns ?: pending_since_ns();

	return signal_ns && patience_ran_out(MAX(signal_ns, progress_ns));
}

bool work_is_abandoned(void)
{
	u64 signal_ns = pending_since_ns();

	return signal_ns && patience_ran_out(signal_ns);
}
