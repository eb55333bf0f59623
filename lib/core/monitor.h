/* SPDX-License-Identifier: GPL-2.0-only */
/* A profiler, and the registry of them all. */
#pragma once

#include "core/option.h"

struct cmdline;
struct loss;
struct output;
struct prof_dev;
struct report;
struct sample;

enum monitor_flags {
	MONITOR_EVENTS = 1 << 0,  /* needs -e */
	MONITOR_SOURCES = 1 << 1, /* its -e may name other profilers */
	MONITOR_PLAN = 1 << 2,	  /* declares a plan: can run in BPF, takes --perins */
	MONITOR_ORDERED = 1 << 3, /* as if --order were given */
	MONITOR_SCREEN = 1 << 4,  /* on a terminal, each report replaces the last */
	/* A tool whose name may be added to another profiler's command line, to run in its place. */
	MONITOR_KEYWORD = 1 << 5,
};

struct monitor {
	const char *name;
	const char *summary;	     /* one line */
	const char *description;     /* -h wraps it anew; an empty line ends a paragraph */
	const char *const *examples; /* what follows "kscope "; ended by NULL */
	const char
		*event_template; /* "/./" and the attributes that it reads: "/./num=./[key=./]" */

	unsigned int flags;
	const struct option_spec *options; /* ended by {} */
	/* Its options and state are one struct of this size: zeroes, or a copy of `defaults`. */
	size_t state_size;
	const void *defaults;
	/* Positional words that come before any command, and how the usage line shows them. */
	unsigned int min_words, max_words;
	const char *words_hint;
	u64 interval_ns; /* default -i; with 0 it reports once, at exit */
	u64 max_events;	 /* default -N */

	/* For a tool that opens no device, instead of all the hooks below. */
	int (*run)(const struct cmdline *cmdline, struct output *output, struct error *err);

	/* Checks the options, compiles expressions, declares the plan. The kernel has seen nothing yet. */
	int (*open)(struct prof_dev *dev, struct error *err);
	void (*sample)(struct prof_dev *dev, const struct sample *sample);
	/* Prints one of its own samples. Having this lets it be another profiler's event source. */
	void (*print)(struct prof_dev *dev, const struct sample *sample);
	/* Called in time order, at the start of the loss. */
	void (*lost)(struct prof_dev *dev, const struct loss *loss);
	/* At each interval and at exit. */
	void (*report)(struct prof_dev *dev, struct report *report);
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
/* The names of those that can be an event source, ended by NULL. Free the array. */
const char **monitor_sources(void);

#define monitor_for_each(each) \
	for (const struct monitor *each = monitor_next(NULL); each; each = monitor_next(each))
