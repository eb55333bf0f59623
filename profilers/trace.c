// SPDX-License-Identifier: GPL-2.0-only
/* What happened? Every hit, one line each. */
#include <kscope/monitor.h>

static const char *const examples[] = {
	"trace -e sched:sched_process_exec",
	"trace -e 'sched:sched_wakeup/prio<100/' -C 2",
	"trace -e 'syscalls:sys_enter_open*' -- ls",
	"trace -e 'uprobe:malloc@\"/lib/x86_64-linux-gnu/libc.so.6\"/arg1>4096/' -p 812",
	"trace -e 'sched:sched_switch,trace/-e irq:softirq_entry -N 100/' --order",
	NULL,
};

MONITOR(trace) = {
	.name = "trace",
	.summary = "Print every event",
	.description =
		"Prints a line for each hit of the events, oldest first, then runs the event's "
		"exec= expression. Another profiler may stand among the events; its samples "
		"are printed in the same stream.",
	.examples = examples,
	.event_template = "/./[exec=./][cpus=./]",
	.flags = MONITOR_EVENTS | MONITOR_SOURCES | MONITOR_ECHOES,
	.sample = prof_dev_print,
	.print = prof_dev_print_event,
};
