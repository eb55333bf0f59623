/* SPDX-License-Identifier: GPL-2.0-only */
/* The processes of a run: the launched command, ptrace, and noticing that the target is gone. */
#pragma once

#include "core/device.h"
#include "target/launch.h"

/* Starts as zeroes, with `context` set. */
struct tasks {
	struct context *context;
	struct device *device;
	struct launch launch;
	struct tracer *tracer;
	bool outlast_command; /* go on until the tasks that it left behind have exited too */
	bool has_script;      /* which waits for children of its own */

	struct exit_watch *exits;
	size_t nr_exits, running;
	struct timer poll;
};

/* Forks the command, if there is one, and fills in context->target. */
int tasks_resolve(struct tasks *tasks, const struct cmdline *cmdline, const sigset_t *signal_mask,
		  struct error *err);
/* Before the device is opened: watches for the target's end, and sets context->hold_target. */
int tasks_watch(struct tasks *tasks, struct device *device, bool pause, struct error *err);
/* Once the device is enabled. */
void tasks_release(struct tasks *tasks);

/* For SIGCHLD. */
void tasks_reap(struct tasks *tasks);
void tasks_dump(const struct tasks *tasks, struct writer *out);

/* Leaves an attached target running, and ends a launched one. At any stage, and again. */
void tasks_close(struct tasks *tasks);
