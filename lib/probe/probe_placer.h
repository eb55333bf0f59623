/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Puts a uprobe's breakpoints into the address spaces of a target, for BPF programs to run at.
 *
 * The kernel keeps them in an address space for as long as some perf event of the probe is on a
 * thread that lives there, and a child gets them by inheriting such an event. So every thread has
 * one, which is never enabled. Other processes that run the same file take no trap.
 */
#pragma once

#include <linux/perf_event.h>

#include "probe/probe_guard.h"

struct probe_placer;

/*
 * @attr selects the probe, which for a task target has to be defined in tracefs. Like
 * probe_placer_run(), it returns perf's negative errno.
 */
int probe_placer_open(const struct perf_event_attr *attr, const struct target *target,
		      struct probe_group *group, struct closer *closer,
		      struct probe_placer **result);
/* One that only runs programs, where other events place the breakpoints. */
struct probe_placer *probe_placer_new(const struct perf_event_attr *attr,
				      const struct target *target, struct probe_group *group,
				      struct closer *closer);
void probe_placer_free(struct probe_placer *placer);

/*
 * Has @program run at every hit, after those that were given before. Its event is on the thread
 * @tid, or for 0 on any of the target's.
 */
int probe_placer_run(struct probe_placer *placer, int program, pid_t tid);

/*
 * At a switch between relatives that have the same events, perf swaps those instead of rescheduling
 * them, and one task then exits with the other's. From Linux 6.12 on, an inherited PERF_SAMPLE_READ
 * turns that off. Before, this event, which only threads inherit, at least sets children apart.
 */
struct perf_event_attr probe_placer_threads_only(void);
/* Before Linux 6.12, a child process that creates tasks of its own can lose its breakpoints. */
bool probe_placer_may_lose_children(const struct probe_placer *placer);
