/* SPDX-License-Identifier: GPL-2.0-only */
/* The launched command. It is forked first, and runs only once its events are ready. */
#pragma once

#include <signal.h>
#include <sys/stat.h>

#include <kscope/base.h>

struct launch_options {
	char *const *argv;
	const sigset_t *signal_mask;
	bool stdout_to_stderr;
	bool no_stdin;
};

/* Starts as zeroes. */
struct launch {
	const char *name;
	pid_t pid;
	int socket; /* our go-ahead goes down it, and a failed exec's errno comes back */
	bool released, exited;
	bool loaded; /* it has run exec, and was left stopped */
	int status;  /* as a shell would give it */
};

int launch_fork(struct launch *launch, const struct launch_options *options, struct error *err);
/*
 * Lets the command run as far as its entry point, so that its libraries are mapped, and leaves it
 * stopped there until launch_release(). SIGCHLD and the ending signals must be blocked.
 */
int launch_load(struct launch *launch, struct error *err);
/*
 * An exec that changes a task's user or group ends its perf events. If that of @program would, the
 * command is likewise left stopped, before its first instruction, and `loaded` is set.
 */
int launch_change_ids(struct launch *launch, const struct stat *program, struct error *err);
void launch_release(struct launch *launch);

/* Notes the command's wait status. Fails if it ended because it could not be started. */
int launch_exited(struct launch *launch, int wait_status, struct error *err);

/* Ends the command if it still runs: SIGTERM and, two seconds later, SIGKILL. */
void launch_end(struct launch *launch);
