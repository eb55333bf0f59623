/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the latency profilers share: their options, the table of delays, outliers, heat maps and
 * the starts that never ended. A profiler adds pairing rules, and names its rows.
 *
 * Its state begins with a struct latency. Its `open` calls latency_open(), then latency_add_rule().
 * Its other hooks are, or call, latency_sample(), latency_report() and so on.
 */
#pragma once

#include <kscope/detail.h>
#include <kscope/monitor.h>
#include <kscope/plan.h>

/* A row's key: the *kind* of pair, a number of the profiler's choosing; under --perins, the instance. */
enum { LATENCY_KIND, LATENCY_INSTANCE };

struct latency_class {
	enum pair_keys keys;
	bool mean; /* text shows it in place of the percentiles */
	/* The key columns that name a kind, and their cells. Ranks 2 and 3 sort before the total. */
	void (*kind_columns)(struct prof_dev *dev, struct report *report);
	void (*kind_cells)(struct prof_dev *dev, struct report *report, u64 kind);
	/* What a start with this tag is called, in the table of overdue ones. */
	void (*write_start)(struct prof_dev *dev, s64 tag, struct writer *out);

	/* The rest may be NULL. */

	/* What follows "FILE-" in the name of a kind's heat map. Kinds of one name share it. */
	void (*write_kind)(struct prof_dev *dev, u64 kind, struct writer *out);
	/* Columns of the profiler's own values, after `max`. */
	void (*value_columns)(struct prof_dev *dev, struct report *report);
	void (*value_cells)(struct prof_dev *dev, struct report *report,
			    const union table_value *row);
	/* For an outlier, instead of printing both events and exporting its stack. */
	void (*outlier)(struct prof_dev *dev, const struct pair *pair);
	/* Whether an old start is listed at exit. Without it, each one is. */
	bool (*is_overdue)(struct prof_dev *dev, s64 tag);
};

struct overdue {
	u64 key, age_ns;
	s64 tag;
	stack_id stack;
	bool before_run; /* it began earlier than its age says */
};

struct named_heatmap {
	char *name;
	struct heatmap *heatmap;
};

struct latency {
	u64 than_ns, only_than_ns, lower_ns;
	const char *heatmap;
	bool hist;
	struct detail_spec detail_spec;
	s64 history_mb;

	/* Set by latency_open(). `open` may then change the plan's pairing.keys, and these three. */
	const char *key_name;		 /* titles a PAIR_BY_VALUE key */
	struct key_printer *key_printer; /* formats it; latency_close() frees it */
	bool signed_key;
	bool by_process;    /* --perins splits PAIR_BY_THREAD pairs by the process of their end */
	bool by_cpu;	    /* or by its CPU */
	bool ends_filtered; /* so an overdue start may have ended unseen */

	const struct latency_class *class;
	unsigned int delay_value, than_value, comm_value;
	const struct plan_rule *untimed_rule; /* NULL without one */
	const char *untimed_column;
	unsigned int untimed_value;
	struct latency_blocked *blocked; /* NULL without latency_watch_blocked() */
	VEC(struct overdue) overdue;
	bool exports_every_pair;
	struct hash heatmaps; /* by kind */
	VEC(struct named_heatmap) named_heatmaps;
	struct latency_detail *detail; /* NULL without --detail */
};

static inline struct latency *latency_of(const struct prof_dev *dev)
{
	return dev->state;
}

#define LATENCY_OPTION_THAN                          \
	OPTION_TIME(struct latency, than_ns, "than", \
		    "Print both events of each slower pair, and count these")
#define LATENCY_OPTION_HIST \
	OPTION_FLAG(struct latency, hist, "hist", "Draw each row's distribution")

#define LATENCY_OPTIONS                                                                          \
	LATENCY_OPTION_THAN,                                                                     \
		OPTION_TIME(struct latency, only_than_ns, "only-than",                           \
			    "Like --than, and report only the intervals that have such a pair"), \
		OPTION_TIME(struct latency, lower_ns, "lower",                                   \
			    "Print both events of each faster pair"),                            \
		LATENCY_OPTION_HIST,                                                             \
		OPTION_STRING(struct latency, heatmap, "heatmap", "FILE",                        \
			      "Write each delay to FILE-*.lat, and draw FILE-*.svg")

#define LATENCY_DETAIL_OPTIONS                                                                   \
	OPTION_CUSTOM(struct latency, detail_spec, "detail", "LIST", detail_spec_parse,          \
		      "Also print the events in between; LIST: -TIME, +TIME, samecpu, samepid, " \
		      "sametid, samekey, 1, 2, hide<TIME",                                       \
		      .implied = ""),                                                            \
		OPTION_INTEGER(                                                                  \
			struct latency, history_mb, "history-mb", "N",                           \
			"Keep at most this many megabytes of events for --detail (default 64)",  \
			.min = 1, .max = 65536)

#define LATENCY_FLAGS (MONITOR_PLAN | MONITOR_ORDERED | MONITOR_KERNEL_STACKS)

struct latency_rule {
	struct pair_steps_text steps;
	/* For a rule with a pair_if, expressions for its row: */
	const char *kind;
	const char *comm; /* the name of a PAIR_BY_THREAD key's thread; NULL for the hit's own */
	/* If set, it ends a mark, whose age means nothing: the pair counts only in this column. */
	const char *untimed;
};

int latency_open(struct prof_dev *dev, const struct latency_class *class, struct error *err);
/* @result may be NULL; through it, a profiler adds updates of its own. */
int latency_add_rule(struct prof_dev *dev, struct event *event, const struct latency_rule *text,
		     struct plan_rule **result, struct error *err);
int latency_add_update(struct plan_rule *rule, unsigned int value, const char *text,
		       struct error *err);
/*
 * A thread's pair may have one end outside -C, and the stray half would pair with the wrong event.
 * So this watches every CPU, and gives a test of whether a hit is within -C. Free that.
 */
char *latency_watch_all_cpus(struct prof_dev *dev);

/* With --input: fails unless the file has each of @names, which end in NULL, and names all it lacks. */
int latency_require_events(struct prof_dev *dev, const char *const *names, struct error *err);
/* Whether @name can be had. A file need not have an event that only makes the result more exact. */
bool latency_can_have(struct prof_dev *dev, const char *name);

/* latency_open() makes it the plan's `paired` hook. A profiler that sees every pair wraps it. */
void latency_take_pair(void *arg, const struct pair *pair);
/* Serves --detail and the `trigger` attribute. */
void latency_sample(struct prof_dev *dev, const struct sample *sample);
void latency_statistics(struct prof_dev *dev);
void latency_report(struct prof_dev *dev, struct report *report);
void latency_close(struct prof_dev *dev);
/* latency_open() makes it dev->hold_stacks. A profiler with further stacks wraps it. */
void latency_hold_stacks(struct prof_dev *dev);

/* The key under --perins, for a profiler that lays out a table of its own. */
void latency_instance_columns(struct prof_dev *dev, struct report *report, unsigned int sort_rank);
void latency_instance_cells(struct prof_dev *dev, struct report *report,
			    const union table_value *row);
/* Lists a thread as overdue that has waited since before the run, for @age_ns of it. */
void latency_note_early(struct prof_dev *dev, pid_t tid, s64 tag, stack_id stack, u64 age_ns);

/* latency_blocked.c: the target's threads that wait throughout the run, and so have no event. */

/* Gives the tag of what @tid waits in, or false to leave it out. @state is its letter in ps. */
typedef bool blocked_fn(struct prof_dev *dev, pid_t tid, char state, s64 *tag);
/* From `open`, with latency_start() and latency_drained() as hooks. @comms is --filter, or NULL. */
void latency_watch_blocked(struct prof_dev *dev, blocked_fn *tag_of, const char *comms);
void latency_start(struct prof_dev *dev);
/* After that: its letter and its sleeper_count_waits(), if the thread was waiting; else 0. */
char latency_was_blocked(struct prof_dev *dev, pid_t tid, long *nr_waits);
/* To be listed with, if it stays in that wait. */
void latency_set_blocked_stack(struct prof_dev *dev, pid_t tid, stack_id stack);

/* latency_detail.c. With LATENCY_DETAIL_OPTIONS, `open` ends with this. @key is -k, or NULL. */
int latency_open_detail(struct prof_dev *dev, const char *key, struct error *err);
/* Such a profiler also has these two hooks. */
void latency_lost(struct prof_dev *dev, const struct loss *loss);
void latency_drained(struct prof_dev *dev, u64 time_ns, bool last);

/* sched.c: the scheduler's events. */

/* sched_wakeup; or sched_waking, which comes a little earlier, if a file has only that. */
const char *sched_wakeup_event(struct prof_dev *dev);
/* Checks that a file has that and sched_switch. Sets @has_births if there is sched_wakeup_new. */
int sched_require_events(struct prof_dev *dev, bool *has_births, struct error *err);
/*
 * In place of all rules, if prof_dev_has_intervals(). Each interval that passes @test and --filter
 * is one pair. Its tag, which is also its kind, is @tag.
 */
int sched_pair_intervals(struct prof_dev *dev, const char *test, const char *tag, const char *comms,
			 struct error *err);
/* Whether @comm passes --filter @comms, which may be NULL. */
bool sched_comm_matches(const char *comms, const char *comm);
/* For --filter 'a,b*': a test of the text @field, or "1" if @comms is NULL. Free *@test. */
int sched_comm_test(const char *comms, const char *field, char **test, struct error *err);
