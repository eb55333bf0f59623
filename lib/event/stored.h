/* SPDX-License-Identifier: GPL-2.0-only */
/* What a file of samples says about its machine and its events. None of it is trusted. */
#pragma once

#include "event/event.h"
#include "event/untrusted.h"

struct stored_event {
	char *name;   /* event.full_name */
	char *source; /* event.source */
	/* What a clock or counter counts, such as "cpu-clock"; else NULL. Several may share one. */
	char *counter;
	/* The text of its format file, its filter and its cpus=. Each may be NULL. */
	char *format, *filter, *cpus;

	/* As in struct event, without any pointer. */
	enum event_kind kind;
	struct sampling sampling;
	struct stack_request stack;
	u64 registers, tag;
	bool counted;
	struct framing framing;
	bool all_tasks, only_about, reads_count;

	/* Once an event has been made of it. */
	struct tep_event *parsed;
	struct record_bounds bounds;

	unsigned int number;	    /* its place in stored.events */
	unsigned int device, index; /* in the run that took it */
	bool wanted;		    /* if not, a reader need give only the time of its samples */
	u64 nr_samples;		    /* so far */
};

struct stored {
	char *path;
	/*
	 * Lines of "key: value". Documentation/recordings.md lists the keys, of which "kernel",
	 * "machine" (as uname has it), "host" and "title" suit any kind of file.
	 */
	string_vec about;
	VEC(struct stored_event *) events;
	struct perf_cpu_map *cpus; /* not its own */
	char *strings; /* the text of tracefs's printk_formats, if the file has it so; else NULL */
};

void stored_free(struct stored *stored);
/* A new one, of zeroes, that @stored owns; or NULL after EVENTS_MAX. */
struct stored_event *stored_add_event(struct stored *stored);
/* The first that has this event.tag, or NULL. */
struct stored_event *stored_find_tagged(const struct stored *stored, u64 tag);

/* As a person would name it. */
static inline const char *stored_label(const struct stored_event *event)
{
	return event->counter && !strstr(event->name, event->counter) &&
			       !strpbrk(event->name, ":/") ?
		       event->counter :
		       event->name;
}

/* The value on the last of @lines that has @key, or NULL. */
const char *about_find(const string_vec *lines, const char *key);
/* For an event without a format. May give @sample an empty chain. */
bool stored_hit_is_whole(struct sample *sample);

/* Whether @sample has all that the hits of its event are sure to have in a live run. */
static inline bool stored_record_is_whole(struct sample *sample)
{
	const struct event *event = sample->event;

	if (unlikely(!event->format))
		return stored_hit_is_whole(sample);
	return record_is_within(&event->stored->bounds, sample->record, sample->record_size) &&
	       (likely(!event->reads_count) || sample->chain);
}
