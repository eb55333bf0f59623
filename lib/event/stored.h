/* SPDX-License-Identifier: GPL-2.0-only */
/* What a file of samples says about its machine and its events. None of it is trusted. */
#pragma once

#include "event/sample.h"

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
	u64 registers;
	bool all_tasks, only_about, reads_count;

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
};

void stored_free(struct stored *stored);
/* A new one, of zeroes, that @stored owns; or NULL after EVENTS_MAX. */
struct stored_event *stored_add_event(struct stored *stored);
/* The first of that name, or NULL. */
const struct stored_event *stored_find(const struct stored *stored, const char *name);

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

/* A usage error: @stored lacks @name, and has these instead. Returns -ENOENT. */
int stored_lacks(const struct stored *stored, const char *name, struct error *err);

/* Whether each field of @sample's event lies inside its record. */
bool stored_record_is_whole(const struct sample *sample);
