/* SPDX-License-Identifier: GPL-2.0-only */
/* A running profiler, as its own hooks see it. */
#pragma once

#include "aggregate/table.h"
#include "cli/cmdline.h"
#include "export/heatmap/heatmap.h"
#include "export/profile.h"

struct probe_request;

struct prof_dev {
	const struct monitor *monitor;
	const struct common_options *options;
	const word_vec *words, *command;
	void *state;

	event_vec events; /* of every -e, without the profilers among them */
	const struct target *target;
	struct machine *machine;
	struct output *output;

	/* With MONITOR_PLAN, `open` fills the plan, and `report` finds the interval's rows in the table. */
	struct plan *plan;
	struct table *table;

	/*
	 * Each sample that is printed also goes to the exports, unless `open` sets `exports_itself`
	 * and the profiler calls prof_dev_export(). `open` may set the spec's event, unit and period.
	 */
	struct profile_spec profile;
	bool exports_itself;
	/* `open` sets it if no stack or frame is used after the hook that got it has returned. */
	bool keeps_no_stacks;
	/*
	 * Or else this, which calls stacks_hold() for each stack in its state. With neither, no stack
	 * is ever freed, and a long run fills their table.
	 */
	void (*hold_stacks)(struct prof_dev *dev);

	/*
	 * It is named in another profiler's -e. It runs as it would alone, but that one gets its events:
	 * each hit that it counts or, if `open` sets `picks_events`, just those that it prints.
	 */
	bool is_source, picks_events;
};

/* From `open`: adds the events of a list as if it had been the -e of @stage. */
int prof_dev_add_events(struct prof_dev *dev, const char *list, unsigned int stage,
			struct error *err);
/* From `open`: adds one "sys:name". @filter may be NULL. */
int prof_dev_add_tracepoint(struct prof_dev *dev, const char *name, const char *filter,
			    struct event **event, struct error *err);
/* From `open`: undoes -C for this device, once `open` has returned. */
void prof_dev_watch_all_cpus(struct prof_dev *dev);
/* From `open`: adds a clock or counter. The device takes over sampling->filter. */
int prof_dev_add_sampled(struct prof_dev *dev, const char *name, const struct sampling *sampling,
			 struct error *err);
/* From `open`: adds a uprobe at places that the profiler has found, and takes those over. */
int prof_dev_add_probe(struct prof_dev *dev, struct probe_request *request, struct event **event,
		       struct error *err);
/* With --input, in place of that: adds the file's probe that had @tag. NULL if there is none. */
int prof_dev_add_tagged(struct prof_dev *dev, u64 tag, struct event **event, struct error *err);
/* The launched command's first word, or NULL. */
const char *prof_dev_program(struct prof_dev *dev);

/* The time on the samples' clock; once the capture has stopped, the time at which it did. */
u64 prof_dev_now(struct prof_dev *dev);
/* A time on the samples' clock as CLOCK_REALTIME. */
u64 prof_dev_wall_time(struct prof_dev *dev, u64 time_ns);
/* The samples' clock, at a recent CLOCK_MONOTONIC time. */
u64 prof_dev_from_monotonic(struct prof_dev *dev, u64 monotonic_time_ns);

/* The time to show for @sample, after --tsc, --kvmclock and --clock-offset. */
u64 prof_dev_stamp(struct prof_dev *dev, const struct sample *sample);

/* Prints the event line and stack, or JSON object, of one of the device's own samples. */
void prof_dev_print_event(struct prof_dev *dev, const struct sample *sample);
/* Likewise, for an event that has no format. */
void prof_dev_print_fields(struct prof_dev *dev, const struct sample *sample,
			   const struct event_field *fields);
/* Likewise, with what @expr yields for it. */
void prof_dev_print_result(struct prof_dev *dev, const struct sample *sample, struct expr *expr);
/* Prints any sample that the `sample` hook got, the way the profiler that took it does. */
void prof_dev_print(struct prof_dev *dev, const struct sample *sample);

struct annotation {
	/*
	 * In text, WALL_TIME_LEN bytes that stand in place of the wall time, or NULL. The first of
	 * them also begins each line of the stack.
	 */
	const char *margin;
	const char *suffix; /* ends the line; in JSON, further members, each after a comma */
	bool no_wall_time;  /* in text, the line begins after it; not with a margin */
};

/* Prints a sample of its own or of a source, as part of something else. It is not exported. */
void prof_dev_print_annotated(struct prof_dev *dev, const struct sample *sample,
			      const struct annotation *annotation);

/* Whether an --export or --flame-graph is its to fill; if not, prof_dev_export() does nothing. */
bool prof_dev_exporting(struct prof_dev *dev);
/* A NULL sample->comm becomes the thread's name. */
void prof_dev_export(struct prof_dev *dev, struct profile_sample *sample);

/* Exports @sample with a count of 1, and for a clock its period, without printing it. */
void prof_dev_export_hit(struct prof_dev *dev, const struct sample *sample);

/* Like heatmap_open(), but the device writes it after the last report, and frees it. */
int prof_dev_open_heatmap(struct prof_dev *dev, const char *name, const char *unit,
			  struct heatmap **heatmap, struct error *err);

/* Evaluates @expr on @sample. A fault is counted and reported, and the result is false. */
bool prof_dev_eval(struct prof_dev *dev, struct expr *expr, const struct sample *sample,
		   struct expr_value *value);

/*
 * From `open`: split each interval into slices of @period_ns, which must divide it. As each ends,
 * @slice finds that slice's rows in the table, and `report` finds the table empty. @index counts
 * from 0 in each interval, and skips the slices that the loop was too late for.
 */
typedef void slice_fn(struct prof_dev *dev, unsigned int index);
void prof_dev_slice(struct prof_dev *dev, u64 period_ns, slice_fn *slice);

/* From `sample`: reports the rows so far at once, as an interval of their own. */
void prof_dev_report_now(struct prof_dev *dev);
/* Like output_gap(), for one that only a live run can find: a recording keeps it. */
__printf(2, 3) void prof_dev_live_gap(struct prof_dev *dev, const char *format, ...);
/* Ends the run. @reason is the summary's `stop`. */
void prof_dev_stop(struct prof_dev *dev, const char *reason);
/* Ends the run with @err, and takes it over. */
void prof_dev_fail(struct prof_dev *dev, struct error *err);

/* What its engine has seen; the BPF engine's is as of the last report. */
struct tally prof_dev_tally(struct prof_dev *dev);
/* Threads that have joined a task target. In the BPF engine, known only with user stacks. */
u64 prof_dev_births(struct prof_dev *dev);
/* What is pending, if the ring engine is pairing events; else NULL. */
const struct starts *prof_dev_starts(struct prof_dev *dev);

/* What --perins splits by: the thread for a task target, else the CPU. */
static inline bool prof_dev_by_thread(const struct prof_dev *dev)
{
	return dev->target->kind == TARGET_TASKS;
}
