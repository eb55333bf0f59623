/* SPDX-License-Identifier: GPL-2.0-only */
/* A parsed command line. Its strings point into the words that it was parsed from. */
#pragma once

#include "core/monitor.h"
#include "core/option_scan.h"
#include "event/callchain.h"
#include "event/sampling.h"
#include "export/http_address.h"
#include "report/output.h"
#include "target/target.h"

enum engine_choice { ENGINE_AUTO, ENGINE_RING, ENGINE_BPF };

/* The options that all devices share. Zero means "not given", unless a comment says otherwise. */
struct common_options {
	word_vec events; /* each -e */
	struct target_options target;
	struct output_options output;

	u64 interval_ns; /* the profiler's default if not given */
	u64 duration_ns;
	s64 max_events; /* -N; the profiler's default if not given */
	bool markers;

	bool per_instance;
	int engine;   /* enum engine_choice */
	s64 max_keys; /* never 0 */

	s64 mmap_pages;
	s64 watermark; /* percent; -1 if not given */
	bool order, monotonic;
	bool tsc, pull_only;
	const char *kvmclock;
	u64 clock_offset;

	struct sampling_options sampling; /* the filter's members are -1 if not given */
	struct callchain_options callchain;
	word_vec exports;
	const char *flame_graph;
	bool serve;
	union http_address listen;
	s64 max_series;

	u64 usage_self_ns;
	const char *perfeval_cpus;
	pid_vec perfeval_pids;
	s64 sampling_limit;

	bool help, version;
};

struct cmdline {
	const struct monitor *monitor;
	struct common_options options;
	void *state;	  /* monitor.state_size bytes, with the profiler's own options filled in */
	word_vec words;	  /* positional ones */
	word_vec command; /* to launch; if there is one, at[len] is NULL */

	/* If `monitor` is a keyword: the profiler that the rest was meant for, or NULL for any. */
	const struct monitor *subject;
	VEC(struct option_token) given; /* the options, in order */
	string_vec joined;		/* the values of list options that were repeated */
};

static inline bool cmdline_listens(const struct cmdline *cmdline)
{
	return cmdline->options.listen.any.sa_family != AF_UNSPEC;
}

/* With every option at its default. @monitor may be NULL. */
struct cmdline *cmdline_new(const struct monitor *monitor);
/* Parses what follows "kscope". With -h or -V the rest may be incomplete, and `monitor` NULL. */
int cmdline_parse(const word_vec *words, struct cmdline **cmdline, struct error *err);
/* Parses the options of a profiler that is an event source: no targets, output or command. */
int cmdline_parse_source(const struct monitor *monitor, const word_vec *words,
			 struct cmdline **cmdline, struct error *err);
void cmdline_free(struct cmdline *cmdline);
DEFINE_CLEANUP(struct cmdline *, cmdline_free)
