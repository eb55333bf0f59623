// SPDX-License-Identifier: GPL-2.0-only
/* Runs the launched command, under ptrace, as far as its exec or its entry point. */
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/signals.h"
#include "target/entry_trap.h"
#include "target/launch.h"

#define OPTIONS (PTRACE_O_EXITKILL | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK)

/* A library's constructor has forked, and the child has a copy of the trap. */
static void free_child(pid_t parent, const struct entry_trap *trap)
{
	unsigned long child;

	if (ptrace(PTRACE_GETEVENTMSG, parent, NULL, &child) < 0)
		return;
	waitpid(child, NULL, __WALL);
	entry_trap_remove(child, trap);
	ptrace(PTRACE_DETACH, child, NULL, NULL);
}

static int wait_for_stop(struct launch *launch, int *status, struct error *err)
{
	sigset_t signals = ending_signals();

	sigaddset(&signals, SIGCHLD);
	while (waitpid(launch->pid, status, __WALL | WNOHANG | WUNTRACED) == 0) {
		int number = sigwaitinfo(&signals, NULL);

		if (number <= 0 || number == SIGCHLD)
			continue;
		ending_signal_taken();
		return error_system(err, -EINTR, "interrupted while %s was loading", launch->name);
	}
	if (WIFSTOPPED(*status))
		return 0;
	if (launch_exited(launch, *status, err) == 0)
		error_set(err, launch->status ?: STATUS_FAILED,
			  "%s ended while its libraries were loading; check that it runs by itself",
			  launch->name);
	return -ECHILD;
}

static int run_to(struct launch *launch, bool to_entry, struct error *err)
{
	struct entry_trap trap = {};
	int status, r;

	while ((r = wait_for_stop(launch, &status, err)) == 0) {
		int event = status >> 16;

		if (event == PTRACE_EVENT_EXEC &&
		    (!to_entry || !entry_trap_set(launch->pid, &trap)))
			return 0;
		if (event == PTRACE_EVENT_FORK)
			free_child(launch->pid, &trap);
		if (!event && entry_trap_sprang(launch->pid, &trap)) {
			entry_trap_remove(launch->pid, &trap);
			return 0;
		}
		ptrace(PTRACE_CONT, launch->pid, NULL, (long)(event ? 0 : WSTOPSIG(status)));
	}
	return r;
}

static int run_and_stop(struct launch *launch, bool to_entry, struct error *err)
{
	int status, r;

	launch_release(launch);
	launch->released = false;
	r = run_to(launch, to_entry, err);
	if (r < 0)
		return r;
	/* An ordinary stop, so that --ptrace can seize it anew. */
	kill(launch->pid, SIGSTOP);
	ptrace(PTRACE_DETACH, launch->pid, NULL, NULL);
	launch->loaded = true;
	return wait_for_stop(launch, &status, err);
}

int launch_load(struct launch *launch, struct error *err)
{
	if (ptrace(PTRACE_SEIZE, launch->pid, NULL, (long)OPTIONS) < 0)
		return error_system(
			err, -errno,
			"cannot ptrace %s to see what it loads: %m; start it yourself, and give -p",
			launch->name);
	return run_and_stop(launch, true, err);
}

/* Under anyone but root, a traced program would not get its privileges. */
int launch_change_ids(struct launch *launch, const struct stat *program, struct error *err)
{
	bool changes = (program->st_mode & S_ISUID && program->st_uid != geteuid()) ||
		       (program->st_mode & S_ISGID && program->st_gid != getegid());

	if (!changes || geteuid() != 0 || launch->loaded ||
	    ptrace(PTRACE_SEIZE, launch->pid, NULL, (long)OPTIONS) < 0)
		return 0;
	return run_and_stop(launch, false, err);
}
