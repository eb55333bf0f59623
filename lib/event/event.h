/* SPDX-License-Identifier: GPL-2.0-only */
/* Makes events of an -e list, and opens them. <kscope/event.h> describes them. */
#pragma once

#include <linux/perf_event.h>

#include <kscope/event.h>

struct attribute_spec {
	const char *name;
	const char *value_hint; /* such as "EXPR"; NULL if it takes no value */
	const char *help;
};

extern const struct attribute_spec attribute_specs[NR_ATTRS];

/* What pairs a function's uprobe with its uretprobe. See probe_frames.h. */
struct framing {
	u64 function; /* the same for both; 0 unless its records have `_frame` */
	bool goroutine;
};

struct event_parser {
	struct machine *machine;
	/* Names that stand for a profiler as a source, ended by NULL. May be NULL. */
	const char *const *profilers;
};

/* Appends the events of one -e, globs expanded, with their filters and exec= compiled. */
int events_parse(const struct event_parser *parser, const char *text, unsigned int stage,
		 event_vec *events, struct error *err);
/* With --input: appends one event for @stored, which has a format. */
int events_add_stored(struct machine *machine, struct stored_event *stored, event_vec *events,
		      struct error *err);
/* Likewise, for each distinct event of the file that has a format. */
int events_add_all_stored(struct machine *machine, event_vec *events, struct error *err);
/* Also after events_parse() failed. */
void events_free(event_vec *events);
/* Explains why a filter with no expression form is wrong, once the kernel has refused it too. */
int event_filter_error(struct event *event, struct error *err);

/* Gives @fd the event's filter, for a counter, which nothing can filter afterwards. */
int event_require_kernel_filter(struct event *event, int fd, struct error *err);

/* A kprobe that a user has defined in tracefs is named as a tracepoint. */
bool event_is_users_kprobe(const struct event *event);

/* Whether it never samples, and is there only to carry counters. */
static inline bool event_only_counts(const struct event *event)
{
	return event->sampling.counters && !event->sampling.period;
}

static inline bool event_text_reads_flags(const char *text)
{
	return strstr(text, "common_flags") || strstr(text, "common_preempt_count");
}

/*
 * Sets the type and config words that select the event. A probe goes through its PMU unless
 * attr->inherit is set; it is then defined in tracefs, until machine_free().
 */
int event_select(struct event *event, struct machine *machine, struct perf_event_attr *attr,
		 struct error *err);

/*
 * Describes perf_event_open()'s negative errno @code, with the remedy, and returns it. @event is
 * NULL for those that kscope opens to keep track of tasks.
 */
int event_open_error(const struct event *event, int code, struct error *err);

/* Writes the text of the event's format file, or of a made-up one for a probe. */
int event_write_format(const struct event *event, struct writer *out, struct error *err);
