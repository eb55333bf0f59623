/* SPDX-License-Identifier: GPL-2.0-only */
/* For a profiler that has to know what its target has loaded before it can choose its events. */
#pragma once

#include "core/prof_dev.h"
#include "symbol/images.h"

/* From `open`: a launched command runs to its entry point, and is watched from there on. */
int prof_dev_load_command(struct prof_dev *dev, struct error *err);
/* Does that, and appends the files of @pid, which is one of prof_dev_processes(). */
int prof_dev_list_images(struct prof_dev *dev, pid_t pid, image_vec *images, struct error *err);

/*
 * From `open`, after that: each program that the command or a child starts waits at its entry point
 * for @loaded, which says whether to go on following it. All earlier samples have been delivered.
 * It does nothing with -p, --ptrace or --no-inherit, or in a source.
 */
typedef bool program_loaded_fn(struct prof_dev *dev, pid_t pid);
void prof_dev_follow_programs(struct prof_dev *dev, program_loaded_fn *loaded);
/* From @loaded: opens an event that was added since the start, for @pid and what that creates. */
int prof_dev_open_late(struct prof_dev *dev, struct event *event, pid_t pid, struct error *err);

/* From `open`: undoes -t and --no-inherit, for every device of the run. */
void prof_dev_watch_all_threads(struct prof_dev *dev);

/* The processes of -p or the command, or else the threads of -t; none for any other target. */
static inline const pid_vec *prof_dev_processes(const struct prof_dev *dev)
{
	return dev->target->pids.len ? &dev->target->pids : &dev->target->tids;
}
