// SPDX-License-Identifier: GPL-2.0-only
#include "cli/stack_options.h"

#include "perf/callchain.h"

#define COMMON(type, ...) OPTION_##type(struct common_options, __VA_ARGS__)

const struct option_spec tick_options[] = {
	COMMON(INTEGER, sampling.frequency_hz, "freq", "HZ", "Samples a second on each busy CPU",
	       .letter = 'F', .min = 1, .max = INT32_MAX),
	COMMON(FLAG, sampling.cycles, "cycles",
	       "Sample cycles instead of time, which sees into code that has interrupts off"),
	COMMON(FLAG, sampling.exclude_host, "exclude-host", "Keep only samples in guests",
	       .letter = 'G'),
	COMMON(FLAG, sampling.exclude_guest, "exclude-guest", "Drop the samples in guests"),
	COMMON(INTEGER, sampling.filter.irqs_disabled, "irqs_disabled", "0|1",
	       "Keep only samples with interrupts off (or with 0, on)", .implied = "1", .max = 1),
	COMMON(INTEGER, sampling.filter.need_resched, "tif_need_resched", "0|1",
	       "Keep only samples of a task that is (or with 0, is not) due to give way",
	       .implied = "1", .max = 1),
	COMMON(INTEGER, sampling.filter.exclude_pid, "exclude_pid", "PID",
	       "Drop the samples of this process; 0 is the idle task", .max = INT32_MAX),
	COMMON(INTEGER, sampling.filter.nr_running_min, "nr_running_min", "N",
	       "Keep only samples with at least N tasks on the CPU's run queue", .max = INT32_MAX),
	COMMON(INTEGER, sampling.filter.nr_running_max, "nr_running_max", "N",
	       "Likewise, with at most N", .max = INT32_MAX),
	COMMON(INTEGER, sampling.filter.sched_policy, "sched_policy", "N",
	       "Keep only tasks of this policy: 0 normal, 1 FIFO, 2 round-robin...",
	       .max = INT32_MAX),
	COMMON(STRING, sampling.filter.prio, "prio", "A-B,...",
	       "Keep only tasks of these kernel priorities, from 0 to 139"),
	{},
};

const struct option_spec mode_options[] = {
	COMMON(FLAG, sampling.exclude_user, "exclude-user", "Drop the samples in user mode"),
	COMMON(FLAG, sampling.exclude_kernel, "exclude-kernel", "Drop the samples in kernel mode"),
	{},
};

const struct option_spec callchain_options[] = {
	COMMON(FLAG, callchain.all_events, "call-graph", "Record the stack of every event",
	       .letter = 'g'),
	COMMON(FLAG, callchain.no_kernel, "kernel-callchain",
	       "Record the kernel's half of each stack", .negative = true),
	COMMON(FLAG, callchain.no_kernel, "no-kernel-callchain", "Leave it out"),
	COMMON(CUSTOM, callchain.user, "user-callchain", "fp|dwarf[,BYTES]", callchain_parse_user,
	       "Record the user half: by frame pointers, or whole by unwind tables (the default); "
	       "with BYTES, from perf's copy of that size",
	       .implied = ""),
	COMMON(FLAG, callchain.user.off, "no-user-callchain", "Leave it out"),
	COMMON(FLAG, callchain.python, "python-callchain",
	       "Add Python's functions, by probing each call and return"),
	COMMON(FLAG, callchain.inlines, "inline", "Add inlined functions and source lines"),
	{},
};
