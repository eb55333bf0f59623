// SPDX-License-Identifier: GPL-2.0-only
#include "event/stored.h"

#include <event-parse.h>

#define MAX_LISTED 12

void stored_free(struct stored *stored)
{
	vec_for_each(each, &stored->events) {
		struct stored_event *event = *each;

		free(event->name);
		free(event->source);
		free(event->counter);
		free(event->format);
		free(event->filter);
		free(event->cpus);
		free(event);
	}
	vec_free(&stored->events);
	string_vec_free(&stored->about);
	free(TAKE(stored->path));
}

struct stored_event *stored_add_event(struct stored *stored)
{
	struct stored_event *event;

	if (stored->events.len == EVENTS_MAX)
		return NULL;
	event = NEW(struct stored_event);
	event->number = stored->events.len;
	vec_push(&stored->events, event);
	return event;
}

const struct stored_event *stored_find(const struct stored *stored, const char *name)
{
	vec_for_each(event, &stored->events)
		if (streq((*event)->name, name))
			return *event;
	return NULL;
}

const char *about_find(const string_vec *lines, const char *key)
{
	const char *value = NULL;

	vec_for_each(line, lines) {
		const char *rest = skip_prefix(*line, key);

		value = (rest ? skip_prefix(rest, ": ") : NULL) ?: value;
	}
	return value;
}

int stored_lacks(const struct stored *stored, const char *name, struct error *err)
{
	size_t listed = 0;

	error_set(err, STATUS_USAGE, "%s lacks %s", stored->path, name);
	vec_for_each(event, &stored->events)
		if (stored_find(stored, (*event)->name) == *event && listed++ < MAX_LISTED)
			error_append(err, "%s%s", listed == 1 ? "; it has " : ", ",
				     stored_label(*event));
	if (listed > MAX_LISTED)
		error_append(err, " and %zu more", listed - MAX_LISTED);
	error_append(err, "\nkscope --input %s says which profilers it can feed", stored->path);
	return -ENOENT;
}

static bool field_is_whole(const struct tep_format_field *field, const struct sample *sample)
{
	u32 place;

	if ((u64)(u32)field->offset + (u32)field->size > sample->record_size)
		return false;
	if (!(field->flags & TEP_FIELD_IS_DYNAMIC) || field->size != sizeof(place))
		return true;
	memcpy(&place, (const char *)sample->record + field->offset, sizeof(place));
	return (field->flags & TEP_FIELD_IS_RELATIVE ? field->offset + sizeof(place) : 0) +
		       (place & 0xffff) + (place >> 16) <=
	       sample->record_size;
}

bool stored_record_is_whole(const struct sample *sample)
{
	const struct tep_event *format = sample->event->format;

	if (!format)
		return true;
	for (const struct tep_format_field *field = format->format.fields; field;
	     field = field->next)
		if (!field_is_whole(field, sample))
			return false;
	return sample->record_size >= 8;
}
