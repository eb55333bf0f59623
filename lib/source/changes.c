// SPDX-License-Identifier: GPL-2.0-only
#include "source/changes.h"

#include <event-parse.h>
#include <linux/perf_event.h>

#include <kscope/options.h>
#include "perf/record.h"
#include "source/context.h"
#include "source/recording/recorder.h"
#include "target/comms.h"

bool task_change_decode(const struct perf_event_header *record, u64 time_ns,
			struct task_change *change)
{
	const struct comm_record *comm = (const void *)record;
	const struct task_record *task = (const void *)record;

	if (record->type == PERF_RECORD_COMM)
		*change = (struct task_change){
			.kind = record->misc & PERF_RECORD_MISC_COMM_EXEC ? CHANGE_EXEC :
									    CHANGE_RENAME,
			.time_ns = time_ns,
			.task = { comm->pid, comm->tid },
			.name = comm->name,
		};
	else if (record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT)
		*change = (struct task_change){
			.kind = record->type == PERF_RECORD_FORK ? CHANGE_FORK : CHANGE_EXIT,
			.time_ns = time_ns,
			.task = { task->pid, task->tid },
			.parent = { task->parent_pid, task->parent_tid },
		};
	else
		return false;
	return true;
}

static void change_names(struct comms *comms, const struct task_change *change)
{
	switch (change->kind) {
	case CHANGE_PRESENT:
	case CHANGE_NAMED:
		comms_set(comms, change->task.tid, change->name);
		break;
	case CHANGE_FORK:
		comms_fork(comms, change->parent.tid, change->task.tid);
		break;
	case CHANGE_EXIT:
		comms_exit(comms, change->task.tid);
		break;
	case CHANGE_RENAME:
	case CHANGE_EXEC:
		comms_rename(comms, change->task.tid, change->name);
		break;
	}
}

static void change_spaces(struct spaces *spaces, const struct task_change *change)
{
	if (change->kind == CHANGE_FORK)
		spaces_fork(spaces, change->parent, change->task);
	else if (change->kind == CHANGE_EXEC)
		spaces_exec(spaces, change->task.pid);
	else if (change->kind == CHANGE_EXIT)
		spaces_exit(spaces, change->task.pid, change->task.tid);
}

static void tell(struct output *output, const struct task_change *change)
{
	const struct thread *task = &change->task, *parent = &change->parent;

	if (change->kind == CHANGE_FORK || change->kind == CHANGE_EXIT)
		output_notice(output, "%s %d/%d, parent %d/%d",
			      change->kind == CHANGE_FORK ? "fork" : "exit", task->pid, task->tid,
			      parent->pid, parent->tid);
	else if (change->kind == CHANGE_RENAME || change->kind == CHANGE_EXEC)
		output_notice(output, "%s %u/%u: %s", change->kind == CHANGE_EXEC ? "exec" : "comm",
			      task->pid, task->tid, change->name);
}

void context_change_task(struct context *context, const struct task_change *change, bool in_spaces)
{
	struct machine *machine = context->machine;

	if (context->output->verbosity >= VERBOSE_RECORDS)
		tell(context->output, change);
	change_names(machine->comms, change);
	if (in_spaces)
		change_spaces(machine->spaces, change);
	if (context->recorder)
		recorder_add_change(context->recorder, change);
}

bool sample_belongs(const struct sample *sample, const struct members *members, bool fields_match)
{
	const struct tep_format_field *about = sample->event->about;

	if (sample->event->all_tasks)
		return true;
	if (!sample->event->only_about && members_find(members, sample->tid))
		return true;
	if (sample->event->at_exit)
		return members_just_left(members, sample->tid, sample->time_ns);
	return about && fields_match &&
	       members_find(members, sample_pid_field(sample, about->offset));
}
