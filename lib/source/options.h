/* SPDX-License-Identifier: GPL-2.0-only */
/* The options that all devices share, as the command line gives them. */
#pragma once

#include "export/http_address.h"
#include "perf/callchain.h"
#include "perf/sampling.h"
#include "report/output.h"
#include "source/file_time.h"
#include "target/target.h"

enum engine_choice { ENGINE_AUTO, ENGINE_RING, ENGINE_BPF };

/* Zero means "not given", unless a comment says otherwise. */
struct common_options {
	word_vec events; /* each -e */
	const char *input, *symfs;
	struct file_time from, to;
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
	const char *recording; /* the --export that ends in .ks, which is not among those */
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
