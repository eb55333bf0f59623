/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The life cycle of a prof_dev. Devices form a tree: a profiler that is named as an event source
 * forwards its samples to its parent, and a clone watches one more thread for its original.
 */
#pragma once

#include "core/exporting.h"
#include "report/output.h"
#include "source/context.h"
#include "source/tick.h"

struct device;

/* Checks the command line and compiles its expressions. The kernel sees nothing yet. */
int device_prepare(struct context *context, const struct cmdline *cmdline, struct device **device,
		   struct error *err);
/* Hands the events to the kernel, those of its sources too. */
int device_open(struct device *device, struct error *err);
void device_enable(struct device *device);

/* For --ptrace: every device in the tree gets a clone for @thread, until it exits. */
void device_clone(struct device *device, struct thread thread);
void device_close_clone(struct device *device, pid_t tid);

/* Delivers what has come, and then has @device take @tick, whose time and device are filled in. */
void device_fire(struct device *device, struct tick tick);
/* For replay_hooks. */
u64 device_pass_time(struct device *root, u64 now_ns);
void device_replay_tick(struct device *device, const struct tick *tick);
void device_redraw(struct device *device);
/* Closes the sources that have reached a limit, such as -N. Returns why @device must end, or NULL. */
const char *device_reap(struct device *device);
/* Hits that were delivered or are in some row. */
u64 device_events(const struct device *device);
/* Whether it, and each of its sources, can say which stacks it holds. */
bool device_tells_its_stacks(const struct device *device);
/* During a sweep, if so. */
void device_hold_stacks(struct device *device);
/* Whether any thread of a task target is still alive. */
bool device_has_tasks(struct device *device);

/* Ends the capture. */
void device_disable(struct device *device);
/* Then delivers what is left in the rings, however long the reader takes. */
void device_flush(struct device *device);
/* After device_flush(): the last report, and all that is known to be missing from it. */
void device_close(struct device *device, struct summary *summary);
/* After that, if the run has a recorder. */
void device_record_stop(struct device *device, const char *reason);
/* At any stage. */
void device_free(struct device *device);

/* For SIGUSR1. */
void device_statistics(struct device *device);
/* The tree, for SIGUSR2. */
void device_dump(struct device *device, struct writer *out);

/* For prof_dev_follow_programs(). The second returns whether to go on following @pid. */
bool device_follows_programs(const struct device *device);
bool device_program_loaded(struct device *device, pid_t pid);
