/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Options. A profiler's own are members of its state, and one table of them drives parsing, -h and
 * completion:
 *
 *	static const struct option_spec options[] = {
 *		OPTION_FLAG(struct signals, names, "names", "Describe each signal"),
 *		OPTION_TIME(struct signals, than_ns, "than", "Only slower ones", .letter = 'T'),
 *		{},
 *	};
 *
 * The core acts on the common ones, which a profiler may read in dev->options.
 */
#pragma once

#include <netinet/in.h>

#include <kscope/stack.h>
#include <kscope/target.h>

/* ==== A profiler's own ==== */

#define OPTION_MAX_REPEATS 64

/* The value of an option that may be repeated. It has no memory to free. */
struct option_list {
	const char *at[OPTION_MAX_REPEATS];
	size_t len;
};

enum option_type {
	OPTION_TYPE_FLAG,    /* bool */
	OPTION_TYPE_COUNTER, /* int */
	OPTION_TYPE_STRING,  /* const char * */
	OPTION_TYPE_INTEGER, /* s64 */
	OPTION_TYPE_TIME,    /* u64, in nanoseconds */
	OPTION_TYPE_CHOICE,  /* int: an index into `choices` */
	OPTION_TYPE_CUSTOM,  /* whatever `parse` takes */
};

struct option_spec {
	const char *name;
	char letter;
	bool negative; /* a flag clears its member, and a counter counts down */
	enum option_type type;
	size_t offset;
	/*
	 * What the help calls its value. Completion knows EVENTS and EXPR. A string that is a LIST,
	 * COMMS or "X,..." may be repeated, and its values are joined by commas.
	 */
	const char *hint;
	const char *help;

	/*
	 * Makes the value optional, and stands in for a missing one. It must then be attached,
	 * unless it is a word that `parse` accepts.
	 */
	const char *implied;
	/* The bounds of an integer, unless both are 0. A time is either 0 or at least `min`. */
	s64 min, max;
	u64 unit_ns;		    /* of a bare number: a second, a millisecond, or 0 for 1 */
	const char *const *choices; /* ended by NULL */
	int (*parse)(const char *text, void *member, struct error *err);
};

#define OPTION(type_, options, member, name_, hint_, ...)                                        \
	{                                                                                        \
		.name = name_, .type = OPTION_TYPE_##type_, .offset = offsetof(options, member), \
		.hint = hint_, .help = __VA_ARGS__                                               \
	}

/* The help comes next. Further members, such as .letter = 'k', may follow it. */
#define OPTION_FLAG(options, member, name, ...) \
	OPTION(FLAG, options, member, name, NULL, __VA_ARGS__)
#define OPTION_COUNTER(options, member, name, ...) \
	OPTION(COUNTER, options, member, name, NULL, __VA_ARGS__)
#define OPTION_STRING(options, member, name, hint, ...) \
	OPTION(STRING, options, member, name, hint, __VA_ARGS__)
#define OPTION_INTEGER(options, member, name, hint, ...) \
	OPTION(INTEGER, options, member, name, hint, __VA_ARGS__)
#define OPTION_TIME(options, member, name, ...) \
	OPTION(TIME, options, member, name, "TIME", __VA_ARGS__)
#define OPTION_CHOICE(options, member, name, choices_, ...) \
	OPTION(CHOICE, options, member, name, NULL, __VA_ARGS__, .choices = choices_)
#define OPTION_CUSTOM(options, member, name, hint, parse_, ...) \
	OPTION(CUSTOM, options, member, name, hint, __VA_ARGS__, .parse = parse_)

/* The `parse` of a struct option_list. */
int option_list_add(const char *text, void *member, struct error *err);

/* ==== The common ones ==== */
/* As the command line gives them. Documentation/options.md says what each means. */

struct target_options {
	const char *cpus;
	const char *cgroups;
	pid_vec pids, tids;
	bool no_inherit, ptrace, pause;
};

/* What each further -v adds. */
enum { VERBOSE_NOTICES = 1, VERBOSE_EVENTS, VERBOSE_RECORDS };

struct output_options {
	const char *path; /* -o */
	int format;	  /* enum output_format */
	int verbosity;
};

struct user_callchain {
	bool on, off;
	enum user_unwind method; /* UNWIND_NONE for the default */
	u32 bytes;		 /* of stack to copy; 0 for the default */
};

struct callchain_options {
	bool all_events; /* -g */
	bool no_kernel;
	struct user_callchain user;
	bool inlines, python;
};

/* All that are given must hold. A number that is not given is -1. */
struct sample_filter_options {
	s64 irqs_disabled;
	s64 need_resched;
	s64 exclude_pid;
	s64 nr_running_min, nr_running_max;
	s64 sched_policy;
	const char *prio; /* "A-B,C", or NULL */
};

/* Which samples to keep. */
struct sampling_options {
	const char *counter; /* which of a file's to take */
	s64 frequency_hz;
	bool frequency_given; /* with --input */
	bool exclude_user, exclude_kernel, exclude_host, exclude_guest;
	bool cycles;	     /* fail without a cycle counter */
	bool prefers_cycles; /* use it if there is one */
	struct sample_filter_options filter;
};

/* A time in a file, as --from and --to name it. Zeroes are none. */
struct file_time {
	enum { TIME_NONE, TIME_OFFSET, TIME_STAMP, TIME_OF_DAY, TIME_WALL } kind;
	u64 ns;
	const char *text;
};

/* Where a server listens. All zeroes is no address. */
union http_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

enum engine_choice { ENGINE_AUTO, ENGINE_RING, ENGINE_BPF };

/* Zero means "not given", unless a comment says otherwise. */
struct common_options {
	word_vec events; /* each -e */
	const char *input;
	struct file_time from, to;
	struct target_options target;
	struct output_options output;

	u64 interval_ns; /* the profiler's default if not given */
	u64 duration_ns;
	s64 max_events; /* -N; the profiler's default if not given */

	bool per_instance;
	int engine;   /* enum engine_choice */
	s64 max_keys; /* never 0 */

	s64 mmap_pages;

	struct sampling_options sampling; /* the filter's members are -1 if not given */
	struct callchain_options callchain;
	word_vec exports;
	const char *recording; /* the --export that ends in .ks, which is not among those */
	const char *flame_graph;
	bool serve;
	union http_address listen;

	/* ---- The rest is the core's. ---- */
	const char *symfs;
	bool markers;
	s64 watermark; /* percent; -1 if not given */
	bool order, monotonic;
	bool tsc, pull_only;
	const char *kvmclock;
	u64 clock_offset;
	s64 max_series;
	u64 usage_self_ns;
	const char *perfeval_cpus;
	pid_vec perfeval_pids;
	s64 sampling_limit;
	bool help, version;
};
