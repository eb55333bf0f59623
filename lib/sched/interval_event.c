// SPDX-License-Identifier: GPL-2.0-only
#include "sched/interval_event.h"

#include <event-parse.h>

#include "event/fields.h"
#include "perf/sampling.h"

/* No kernel's event has it. */
#define EVENT_ID 65535

const char interval_event_format[] =
	"name: interval\nID: 65535\nformat:\n"
	"\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
	"\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n"
	"\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;\n"
	"\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
	"\tfield:char comm[16];\toffset:8;\tsize:16;\tsigned:0;\n"
	"\tfield:pid_t pid;\toffset:24;\tsize:4;\tsigned:1;\n"
	"\tfield:int state;\toffset:28;\tsize:4;\tsigned:1;\n"
	"\tfield:u64 length_ns;\toffset:32;\tsize:8;\tsigned:0;\n"
	"\tfield:u64 throttled_ns;\toffset:40;\tsize:8;\tsigned:0;\n"
	"\tfield:int began;\toffset:48;\tsize:4;\tsigned:1;\n"
	"\tfield:int ended;\toffset:52;\tsize:4;\tsigned:1;\n"
	"\tfield:pid_t other;\toffset:56;\tsize:4;\tsigned:1;\n"
	"\tfield:int syscall;\toffset:60;\tsize:4;\tsigned:1;\n\n"
	"print fmt: \"comm=%s pid=%d state=%s length_ns=%llu began=%s ended=%s other=%d "
	"syscall=%d throttled_ns=%llu\", REC->comm, REC->pid, "
	"__print_symbolic(REC->state, { 0, \"RD\" }, { 1, \"S\" }, { 2, \"D\" }, { 4, \"T\" }, "
	"{ 8, \"t\" }, { 64, \"P\" }, { 128, \"I\" }, { 256, \"R\" }, { 512, \"?\" }), "
	"REC->length_ns, "
	"__print_symbolic(REC->began, { 0, \"unseen\" }, { 1, \"switch\" }, { 2, \"wakeup\" }, "
	"{ 3, \"birth\" }), "
	"__print_symbolic(REC->ended, { 0, \"yes\" }, { 1, \"exit\" }, { 2, \"unseen\" }, "
	"{ 3, \"loss\" }, { 4, \"stop\" }, { 5, \"no\" }), "
	"REC->other, REC->syscall, REC->throttled_ns\n";

_Static_assert(sizeof(struct interval_record) == 64, "the format says so");

struct event *interval_event_new(struct machine *machine, event_vec *events)
{
	struct event *event =
		sampled_event_new(INTERVAL_EVENT, &(struct sampling){}, machine, events);

	/* It fails only for want of memory. */
	if (tep_parse_format(machine->tep, &event->format, interval_event_format,
			     strlen(interval_event_format), "thread"))
		abort();
	fields_add_to_scope(event->format, &event->scope);
	return event;
}

struct interval interval_at_start(const struct interval *interval)
{
	struct interval start = *interval;

	start.to_ns = start.from_ns;
	start.end = END_PENDING;
	start.throttled_ns = start.other = 0;
	return start;
}

void interval_to_hit(const struct interval *interval, const char *comm,
		     struct interval_record *record, struct sample *hit)
{
	bool blocked = interval->state == THREAD_BLOCKED;

	*record = (struct interval_record){
		.common_type = EVENT_ID,
		.common_pid = interval->thread.tid,
		.pid = interval->thread.tid,
		.state = blocked && interval->sleep ? interval->sleep : INTERVAL_UNKNOWN,
		.length_ns = interval_length(interval),
		.throttled_ns = interval->throttled_ns,
		.start = interval->start,
		.end = interval->end,
		.other = interval->other,
		.syscall = blocked ? interval->call : WAITS_NO_CALL,
	};
	if (interval->state <= THREAD_RUNNABLE)
		record->state = interval->state == THREAD_RUNNING ? INTERVAL_RUNNING : 0;
	memcpy(record->comm, comm, COMM_BYTES);
	hit->time_ns = interval->to_ns;
	hit->period = 1;
	hit->cgroup = interval->cgroup;
	hit->lacks_flags = true;
	hit->record = record;
	hit->record_size = sizeof(*record);
	hit->cpu = interval->cpu;
	hit->pid = interval->thread.pid;
	hit->tid = interval->thread.tid;
}
