/* SPDX-License-Identifier: GPL-2.0-only */
/* For a profiler that has to know what its target has loaded before it can choose its events. */
#pragma once

#include "core/prof_dev.h"
#include "stack/images.h"

/*
 * From `open`: appends the files of @pid, which is one of prof_dev_processes(). A launched command
 * first runs to its entry point, and is watched from there on.
 */
int prof_dev_list_images(struct prof_dev *dev, pid_t pid, image_vec *images, struct error *err);

/* The processes of -p or the command, or else the threads of -t; none for any other target. */
static inline const pid_vec *prof_dev_processes(const struct prof_dev *dev)
{
	return dev->target->pids.len ? &dev->target->pids : &dev->target->tids;
}
