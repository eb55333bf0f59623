/* SPDX-License-Identifier: GPL-2.0-only */
/* A profiler, and the registry of them all. */
#pragma once

#include "core/facility.h"
#include "cli/option.h"
#include "event/event.h"

struct cmdline;
struct interval;
struct loss;
struct output;
struct prof_dev;
struct report;
struct sample;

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

struct monitor {
	const char *name;
	enum monitor_subject subject;
	const char *summary;	     /* one line */
	const char *description;     /* -h wraps it anew; an empty line ends a paragraph */
	const char *const *examples; /* what follows "kscope "; ended by NULL */
	const char
		*event_template; /* "/./" and the attributes that it reads: "/./num=./[key=./]" */

	unsigned int flags;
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
	void (*sample)(struct prof_dev *dev, const struct sample *sample);
	/* A stretch of one thread's time, once `open` has asked for those: see device_intervals.h. */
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

/* NULL if there is none. */
const struct monitor *monitor_find(const char *name);
/* The one after @monitor by name, the first for NULL, or NULL at the end. */
const struct monitor *monitor_next(const struct monitor *monitor);
/* Whether its `default_export` is a timeline, and not a profile. */
bool monitor_makes_timeline(const struct monitor *monitor);
/* The names of those that open a device, and so may stand in -e; ended by NULL. Free the array. */
const char **monitor_sources(void);

#define monitor_for_each(each) \
	for (const struct monitor *each = monitor_next(NULL); each; each = monitor_next(each))
