/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What every profiler needs. Start here; Documentation/writing-a-profiler.md has a whole example.
 *
 * A profiler is a struct monitor: a name, options and hooks, registered with MONITOR(). For each
 * run the core makes a struct prof_dev, its device, and calls the hooks with it, all from one
 * thread:
 *
 *	open		check the options, add events, declare a plan
 *	start
 *	sample		for each hit, unless a plan does the work
 *	report		at each interval, and at exit
 *	close
 *
 * The samples may come from the kernel, from another kscope or from a file, and the hooks are the
 * same. This header brings in what they deal in:
 *
 *	<kscope/options.h>	tables of options, and the common ones
 *	<kscope/event.h>	events, samples and their fields
 *	<kscope/report.h>	tables and messages
 *	<kscope/machine.h>	tasks, names and facts, live or recorded
 *
 * A profiler that counts, sums or times hits wants <kscope/plan.h> too.
 */
#pragma once

#include <linux/perf_event.h>

#include <kscope/event.h>
#include <kscope/options.h>
#include <kscope/report.h>

struct cmdline;
struct interval;

/* ==== A profiler ==== */

enum monitor_flags {
	MONITOR_EVENTS = 1 << 0,  /* needs -e */
	MONITOR_SOURCES = 1 << 1, /* takes -e, which may name other profilers */
	MONITOR_PLAN = 1 << 2,	  /* declares a plan: can run in BPF, takes --perins */
	MONITOR_ORDERED = 1 << 3, /* as if --order were given */
	MONITOR_SCREEN = 1 << 4,  /* on a terminal, each report replaces the last */
	/* A tool whose name may be added to another profiler's command line, to run in its place. */
	MONITOR_KEYWORD = 1 << 5,
	MONITOR_TICKS = 1 << 6,		/* takes -F and the sample filters */
	MONITOR_MODES = 1 << 7,		/* takes --exclude-user and --exclude-kernel */
	MONITOR_KERNEL_STACKS = 1 << 8, /* -g leaves out the user half unless that is asked for */
	/* Writes something for every hit, so the hits of that writing must not come back to it. */
	MONITOR_ECHOES = 1 << 9,
	MONITOR_OUTLASTS = 1 << 10, /* lasts until every task of its command has exited */
	/* It has no events to record: it reads counters, or the kernel's memory. */
	MONITOR_LIVE_ONLY = 1 << 11,
};

/* The heading that `kscope -h` lists a profiler under. */
enum monitor_subject {
	SUBJECT_OTHER,
	SUBJECT_CPU,
	SUBJECT_SCHEDULING,
	SUBJECT_LATENCY,
	SUBJECT_MEMORY,
	SUBJECT_EVENTS,
	SUBJECT_COUNTERS,
	SUBJECT_HARDWARE,
	SUBJECT_KVM,
	SUBJECT_SCRIPTS,
	SUBJECT_TOOLS, /* also for one that has `run` and names no subject */
};

/* What a machine and a user may or may not have. doctor finds each out by trying it. */
enum facility_bit {
	NEEDS_SAMPLING = 1 << 0,
	NEEDS_KERNEL_MODE = 1 << 1,
	NEEDS_WHOLE_CPUS = 1 << 2,
	NEEDS_TRACEPOINTS = 1 << 3,
	NEEDS_UPROBES = 1 << 4,
	NEEDS_KPROBES = 1 << 5,
	NEEDS_BREAKPOINTS = 1 << 6,
	NEEDS_COUNTERS = 1 << 7,
	NEEDS_KVM = 1 << 8,
	NEEDS_KCORE = 1 << 9,
	NEEDS_BPF = 1 << 10, /* with BTF and the host's ids: it has programs of its own */
	NEEDS_KERNEL_ADDRESSES = 1 << 11,
};

struct facility {
	const char *name;
	unsigned int bit;    /* 0 if no profiler is lost without it */
	const char *affects; /* what else is lost; may be NULL */
	/* Changes nothing, except that it may mount tracefs. A failure names the remedy. */
	int (*try)(struct error *err);
};

struct monitor {
	const char *name;
	enum monitor_subject subject;
	const char *summary;	     /* one line */
	const char *description;     /* -h wraps it anew; an empty line ends a paragraph */
	const char *const *examples; /* what follows "kscope "; ended by NULL */
	/* For `help`: "/./" and the attributes that it reads, as in "/./num=./[key=./]". */
	const char *event_template;

	unsigned int flags; /* enum monitor_flags */
	/* What it cannot run without, as enum facility_bit. For a device, 0 means tracepoints. */
	unsigned int needs;
	const struct facility *library;	   /* one that it alone needs, or NULL */
	const struct option_spec *options; /* ended by {} */
	const char *const *refused; /* common options that -h and completion omit; ended by NULL */
	/* Its options and state are one struct of this size: zeroes, or a copy of `defaults`. */
	size_t state_size;
	const void *defaults;
	/* Positional words that come before any command, and how the usage line shows them. */
	unsigned int min_words, max_words;
	const char *words_hint;
	u64 interval_ns; /* default -i; with 0 it reports once, at exit */
	u64 max_events;	 /* default -N */

	/*
	 * The file that it writes unless it is given another. One that makes a profile by default shows
	 * its progress, and leaves Ctrl-C to its command. One that makes a timeline needs -g for stacks.
	 */
	const char *default_export;

	/* For a tool that opens no device, instead of all the hooks below. */
	int (*run)(const struct cmdline *cmdline, struct output *output, struct error *err);

	/* For a profiler that runs a script: writes one to start from, with @usage as a comment. */
	void (*skeleton)(const event_vec *events, const char *usage, struct writer *out);

	/* Checks the options, compiles expressions, declares the plan. The kernel has seen nothing yet. */
	int (*open)(struct prof_dev *dev, struct error *err);
	/* Samples are about to flow: the moment to note the state of the target. */
	void (*start)(struct prof_dev *dev);
	/*
	 * Sees each of its own hits before the stack is made, and may add to it. One that it does not
	 * keep goes no further, and counts as no event.
	 */
	bool (*keep)(struct prof_dev *dev, struct sample *sample);
	/* Each hit that passed its filter, in time order. A hot path. */
	void (*sample)(struct prof_dev *dev, const struct sample *sample);
	/* A stretch of one thread's time, once `open` has asked for those: see <kscope/intervals.h>. */
	void (*interval)(struct prof_dev *dev, const struct interval *interval);
	/* As a source: prints one of its own samples for the parent. A plain event line needs none. */
	void (*print)(struct prof_dev *dev, const struct sample *sample);
	/* Called in time order, at the start of the loss. */
	void (*lost)(struct prof_dev *dev, const struct loss *loss);
	/* Every sample until @time_ns has been delivered. The @last call precedes the last report. */
	void (*drained)(struct prof_dev *dev, u64 time_ns, bool last);
	/* At each interval and at exit. */
	void (*report)(struct prof_dev *dev, struct report *report);
	/* At SIGUSR1: says on stderr what it holds. */
	void (*statistics)(struct prof_dev *dev);
	/* At SIGUSR2: adds lines to its entry in the tree of devices. */
	void (*dump)(struct prof_dev *dev, int indent);
	/* Frees what its state points to. Also called if `open` failed. */
	void (*close)(struct prof_dev *dev);
};

/* MONITOR(name) = { ... }; registers a profiler, by way of a linker section. */
#define MONITOR(id)                                                                \
	static const struct monitor monitor_##id;                                  \
	static const struct monitor *const monitor_entry_##id                      \
		__attribute__((used, section("kscope_monitors"))) = &monitor_##id; \
	static const struct monitor monitor_##id

/* ==== Its device ==== */

/* A running profiler, as its own hooks see it. */
struct prof_dev {
	const struct monitor *monitor;
	const struct common_options *options;
	const word_vec *words, *command; /* the positional words, and what is launched */
	void *state;			 /* monitor.state_size bytes, with its options filled in */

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

/* What --perins splits by: the thread for a task target, else the CPU. */
static inline bool prof_dev_by_thread(const struct prof_dev *dev)
{
	return dev->target->kind == TARGET_TASKS;
}

/* The processes of -p or the command, or else the threads of -t; none for any other target. */
static inline const pid_vec *prof_dev_processes(const struct prof_dev *dev)
{
	return dev->target->pids.len ? &dev->target->pids : &dev->target->tids;
}

/* The launched command's first word, or NULL. */
const char *prof_dev_program(struct prof_dev *dev);
/* Evaluates @expr on @sample. A fault is counted and reported, and the result is false. */
bool prof_dev_eval(struct prof_dev *dev, struct expr *expr, const struct sample *sample,
		   struct expr_value *value);

/* ==== Events ==== */

/* From `open`: adds the events of a list as if it had been the -e of @stage. */
int prof_dev_add_events(struct prof_dev *dev, const char *list, unsigned int stage,
			struct error *err);
/* From `open`: adds one "sys:name". @filter may be NULL. */
int prof_dev_add_tracepoint(struct prof_dev *dev, const char *name, const char *filter,
			    struct event **event, struct error *err);
/* From `open`: undoes -C for this device, once `open` has returned. */
void prof_dev_watch_all_cpus(struct prof_dev *dev);
/* From `open`: undoes -t and --no-inherit, for every device of the run. */
void prof_dev_watch_all_threads(struct prof_dev *dev);

/* ==== Time ==== */
/* Use these, and no clock of the machine, so that a replay has the times of its recording. */

/* The time on the samples' clock; once the capture has stopped, the time at which it did. */
u64 prof_dev_now(struct prof_dev *dev);
/* A time on the samples' clock as CLOCK_REALTIME; 0 if the input file does not give that. */
u64 prof_dev_wall_time(struct prof_dev *dev, u64 time_ns);

/* The time to show for @sample, after --tsc, --kvmclock and --clock-offset. */
u64 prof_dev_stamp(struct prof_dev *dev, const struct sample *sample);

/* ==== Printing samples ==== */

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

/* ==== Exports ==== */

/* Whether an --export or --flame-graph is its to fill; if not, prof_dev_export() does nothing. */
bool prof_dev_exporting(struct prof_dev *dev);
/* Fails if an --export would take the place of @fd, which the profiler's own @option writes. */
int prof_dev_check_own_file(struct prof_dev *dev, const char *option, int fd, struct error *err);
/* A NULL sample->comm becomes the thread's name. */
void prof_dev_export(struct prof_dev *dev, struct profile_sample *sample);

/* Exports @sample with a count of 1, and for a clock its period, without printing it. */
void prof_dev_export_hit(struct prof_dev *dev, const struct sample *sample);

/*
 * For --heatmap: values over time, in NAME.lat and NAME.svg. @unit is "ns" for times, or whatever
 * the value counts. The device writes it after the last report, and frees it.
 */
int prof_dev_open_heatmap(struct prof_dev *dev, const char *name, const char *unit,
			  struct heatmap **heatmap, struct error *err);

/* ==== The run ==== */

/* From `sample`: reports the rows so far at once, as an interval of their own. */
void prof_dev_report_now(struct prof_dev *dev);
/* Like output_gap(), for one that only a live run can find: a recording keeps it. */
__printf(2, 3) void prof_dev_live_gap(struct prof_dev *dev, const char *format, ...);
/* Ends the run. @reason is the summary's `stop`. */
void prof_dev_stop(struct prof_dev *dev, const char *reason);
/* Ends the run with @err, and takes it over. */
void prof_dev_fail(struct prof_dev *dev, struct error *err);
