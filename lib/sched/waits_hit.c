// SPDX-License-Identifier: GPL-2.0-only
#include "sched/waits_hit.h"

#include <event-parse.h>

int waits_hit_check(struct event *const *events, struct error *err)
{
	for (int i = 0; i < NR_WAITS_EVENTS; i++)
		for (const struct tep_format_field *field = events[i]->format->format.fields; field;
		     field = field->next)
			if (field->flags & TEP_FIELD_IS_DYNAMIC ||
			    (size_t)field->offset + field->size > WAITS_RECORD_BYTES)
				return error_system(err, -EOPNOTSUPP, "%s has an unusual field, %s",
						    events[i]->full_name, field->name);
	return 0;
}

static void put(struct waits_sample *made, const char *name, const void *value, size_t size)
{
	const struct tep_format_field *field = tep_find_any_field(made->sample.event->format, name);

	/* The low bytes of a number come first. */
	if (field)
		memcpy((char *)made->record + field->offset, value, MIN(size, (size_t)field->size));
}

static void put_number(struct waits_sample *made, const char *name, s64 number)
{
	put(made, name, &number, sizeof(number));
}

static void put_task(struct waits_sample *made, const char *prefix, const struct waits_task *task)
{
	char name[32];

	snprintf(name, sizeof(name), "%scomm", prefix);
	put(made, name, task->comm, strnlen(task->comm, COMM_BYTES - 1));
	snprintf(name, sizeof(name), "%spid", prefix);
	put_number(made, name, task->tid);
	snprintf(name, sizeof(name), "%sprio", prefix);
	put_number(made, name, task->prio);
}

void waits_hit_to_sample(const struct waits_hit *hit, struct event *const *events,
			 struct waits_sample *result)
{
	*result = (struct waits_sample){
		.sample = { .event = events[hit->event],
			    .period = 1,
			    .lacks_flags = true,
			    .record = result->record,
			    .record_size = sizeof(result->record),
			    .cpu = (int)hit->cpu,
			    .pid = hit->pid,
			    .tid = hit->task.tid,
			    .comm = result->comm },
	};
	memcpy(result->comm, hit->task.comm, strnlen(hit->task.comm, COMM_BYTES - 1));
	put_number(result, "common_type", result->sample.event->format->id);
	put_number(result, "common_pid", hit->task.tid);
	if (hit->event == WAITS_SWITCH) {
		put_task(result, "prev_", &hit->task);
		put_number(result, "prev_state", hit->detail);
		put_task(result, "next_", &hit->other);
	} else {
		put_task(result, "", &hit->other);
		put_number(result, "target_cpu", hit->detail);
	}
}
