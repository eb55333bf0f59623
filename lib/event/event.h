/* SPDX-License-Identifier: GPL-2.0-only */
/* One entry of an -e list. */
#pragma once

#include <linux/perf_event.h>

#include "event/machine.h"
#include "perf/pmu.h"
#include "stack/stacks.h"

struct counters;
struct probe;
struct sample_filter;
struct stored_event;
struct tep_event;

enum event_kind {
	EVENT_TRACEPOINT,
	EVENT_KPROBE,
	EVENT_KRETPROBE,
	EVENT_UPROBE,
	EVENT_URETPROBE,
	EVENT_SAMPLED, /* a clock or counter that a profiler adds; it has no format */
	EVENT_PROFILER, /* `name` and `filter_text` are a profiler and its options; it has no format */
};

enum attribute_id {
	ATTR_ALIAS,
	ATTR_COMM,
	ATTR_CPUS,
	ATTR_EXEC,
	ATTR_INDEX,
	ATTR_KEY,
	ATTR_MAX_STACK,
	ATTR_NUM,
	ATTR_PRINTKEY,
	ATTR_PTR,
	ATTR_PULL,
	ATTR_PUSH,
	ATTR_ROLE,
	ATTR_SIZE,
	ATTR_STACK,
	ATTR_TOP_ADD,
	ATTR_TOP_BY,
	ATTR_TRIGGER,
	ATTR_UNTRACED,
	ATTR_VM,
	NR_ATTRS,
};

struct attribute_spec {
	const char *name;
	const char *value_hint; /* such as "EXPR"; NULL if it takes no value */
	const char *help;
};

extern const struct attribute_spec attribute_specs[NR_ATTRS];

struct attribute {
	enum attribute_id id;
	char *value; /* "" if it takes none */
};

/* For EVENT_SAMPLED. */
struct sampling {
	const char *counter; /* in a replay: take the stored events that count this */
	u32 type;
	u64 config, config1, config2;
	u64 frequency_hz, period; /* the first that is not 0 */
	bool exclude_user, exclude_kernel, exclude_host, exclude_guest, exclude_idle;
	struct sample_filter *filter;
	/* If set, it is shown each descriptor before that is enabled, and may return a negative errno. */
	int (*adopt)(void *owner, int fd, int cpu);
	void *owner;
	struct counters *counters; /* those that it is the anchor of, or NULL */

	unsigned int precision; /* precise_ip */
	bool memory; /* the chain's weight, data source and physical address are wanted */
	struct encoding helper; /* unless its config is 0, an event that has to lead it */

	bool steady;  /* a pause in its ticks would mislead, so throttling counts as a loss */
	bool address; /* sample.address is wanted */
	bool user_registers; /* so are these, along with a stack */
	bool switches; /* also deliver each thread's switches and exit; none of it counts as an event, */
	bool switches_count; /* except, with this, in the summary */

	struct {
		u64 address, len;
		u32 type;
		bool until_exec; /* the address means nothing in another program */
	} breakpoint;		 /* for PERF_TYPE_BREAKPOINT */
	u32 side_band;		 /* a PERF_RECORD_* of side_band.h: such records are its samples */
};

/* What pairs a function's uprobe with its uretprobe. See probe_frames.h. */
struct framing {
	u64 function; /* the same for both; 0 unless its records have `_frame` */
	bool goroutine;
};

struct event {
	char *name;		  /* "sched_switch", or the probed function */
	char *full_name;	  /* "sched:sched_switch", "uprobe:malloc" */
	char *source;		  /* as it would be typed, without filter and attributes */
	unsigned int index;	  /* in its list */
	unsigned int stage;	  /* which -e named it */
	unsigned int recorded_as; /* its number in the recording that is being made */

	/* With --input, the file's event that it was made of, if any. Then it has no `probe`. */
	const struct stored_event *stored;
	/* If not 0, a profiler placed the probe, and finds it in a recording by this. */
	u64 tag;
	/* While it is recorded: the offsets of the addresses in the kernel's code. */
	VEC(u32) code_fields;

	struct tep_event *format; /* made up for a probe */
	struct expr_scope scope;
	struct probe *probe;
	struct sampling sampling;
	struct stack_request stack;
	/* For wake-ups and the like, the pid field of the thread that a hit is about; else NULL. */
	const struct tep_format_field *about;
	/* With all_tasks, a pid field: only the hits that name a past or present thread of the target are needed. */
	const struct tep_format_field *next_task;
	bool at_exit;	  /* it may fire after the exiting thread has lost its own perf events */
	bool only_about;  /* a hit belongs to that thread alone, not to the one that it fires in */
	bool all_tasks;	  /* even with a task target, take every hit on its CPUs */
	bool wants_abi;	  /* its expressions read EXPR_COMPAT */
	bool reads_flags; /* common_flags or common_preempt_count is read, or stored */
	bool reads_count; /* each sample has the value of its own counter */
	bool counted;	  /* it is only a counter, which another event reads */
	bool weighted;	  /* a perf counter adds up a delay instead of the hits */
	bool pushed;	  /* its hits are sent to another kscope */
	bool pulled;	  /* they come from one, and its own descriptors are disabled meanwhile */
	/* Offer `filter_text` to the kernel; if it refuses, `filter` has to run in user space. */
	bool kernel_filter;
	enum event_kind kind;
	u64 registers; /* the sample_regs_intr that its expressions need */

	VEC(struct attribute) attributes; /* in the order given */
	struct perf_cpu_map *cpus;	  /* cpus=, or NULL */
	struct expr *exec;		  /* exec=, or NULL */

	char *filter_text; /* NULL without a filter */
	/* The same test as an expression. NULL if only the kernel can make sense of the text. */
	struct expr *filter;
};

typedef VEC(struct event *) event_vec;

/* In all the lists of one profiler, once globs are expanded. */
#define EVENTS_MAX 4096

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

/* The last value given, "" for an attribute that takes none, or NULL if it is absent. */
const char *event_attribute(const struct event *event, enum attribute_id id);
/* alias=, or else the name. */
const char *event_label(const struct event *event);

/*
 * What a profiler may change about an event, from its `open` hook.
 */

/* Takes no stack, even with -g. */
void event_drop_stack(struct event *event);
/* Takes this stack, instead of the one that the options ask for. */
void event_set_stack(struct event *event, const struct stack_request *stack);
/* Changes only how the user half is found; UNWIND_NONE leaves it out. */
void event_set_user_stack(struct event *event, enum user_unwind method);
/* Even with a task target, takes every hit on the target's CPUs. */
void event_watch_all_tasks(struct event *event);
/* For a wake-up or the like: takes only the hits whose field `pid` names one of the target's threads. */
void event_watch_subject(struct event *event);
/* Takes every hit, whatever its filter says, and hands that over to be run and freed. */
struct expr *event_take_filter(struct event *event);
/* Takes only the hits on @cpus, instead of those on the CPUs of its cpus=. */
void event_set_cpus(struct event *event, struct perf_cpu_map *cpus);
/* Makes sure that records have common_flags and common_preempt_count. */
void event_want_flags(struct event *event);
/* Each sample gets the registers in @mask, which is perf's sample_regs_intr. */
void event_sample_registers(struct event *event, u64 mask);
/* Each sample gets the value of its own counter, so it is taken only in the target's threads. */
void event_want_count(struct event *event);

/* Compiles @text over the event's fields, and notes the registers that it needs. */
int event_compile(struct event *event, const char *text, struct expr **expr, struct error *err);

/* Explains why a filter with no expression form is wrong, once the kernel has refused it too. */
int event_filter_error(struct event *event, struct error *err);

/* Gives @fd the event's filter, for a counter, which nothing can filter afterwards. */
int event_require_kernel_filter(struct event *event, int fd, struct error *err);

/* Whether it never samples, and is there only to carry counters. */
static inline bool event_only_counts(const struct event *event)
{
	return event->sampling.counters && !event->sampling.period;
}

static inline bool event_text_reads_flags(const char *text)
{
	return strstr(text, "common_flags") || strstr(text, "common_preempt_count");
}

static inline bool event_has_stack(const struct event *event)
{
	return event->stack.kernel || event->stack.script || event->stack.user != UNWIND_NONE;
}

static inline bool event_is_uprobe(const struct event *event)
{
	return event->kind == EVENT_UPROBE || event->kind == EVENT_URETPROBE;
}

/* Whether perf samples it with the user's registers, so that its stack has no kernel half. */
static inline bool event_fires_in_user_mode(const struct event *event)
{
	return event_is_uprobe(event) || skip_prefix(event->full_name, "syscalls:");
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
