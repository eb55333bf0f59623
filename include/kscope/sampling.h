/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * For a profiler that samples a clock or counter, or that looks into stacks.
 *
 * With MONITOR_TICKS it takes -F and the sample filters, and sampled_add_ticks() does the rest. For
 * any other counter it fills a struct sampling, and calls prof_dev_add_sampled(). Such an event has
 * no format, so its samples have no fields: see prof_dev_print_fields().
 */
#pragma once

#include <kscope/event.h>
#include <kscope/options.h>
#include <kscope/report.h>

/* ==== Ticks ==== */

/* From `open`: adds an event that ticks as -F and the sample filters say, and describes the exports. */
int sampled_add_ticks(struct prof_dev *dev, struct error *err);
/* After that: their rate, which is a file's own; 0 if it sampled a counter at a fixed period. */
u64 sampled_hz(const struct prof_dev *dev);

/*
 * With --input: adds each of the file's clocks and counters that was recorded as @name, or whose
 * name in perf has @perf_name in it. That may be NULL.
 */
int sampled_add_stored(struct prof_dev *dev, const char *name, const char *perf_name,
		       struct error *err);
/* Sets sampling->exclude_kernel, and returns true, if only root could have those samples. */
bool sampled_leave_out_kernel(struct prof_dev *dev, struct sampling *sampling);

/* "symbol+0xOFFSET" of where the sample hit, or else its address. Its event has sampling.address or a user stack. */
void sampled_write_ip(struct prof_dev *dev, const struct sample *sample, struct writer *out);

/* ==== Other clocks and counters ==== */

/* From `open`: adds a clock or counter. The device takes over sampling->filter. */
int prof_dev_add_sampled(struct prof_dev *dev, const char *name, const struct sampling *sampling,
			 struct error *err);

void sampling_set_encoding(struct sampling *sampling, const struct encoding *encoding);
/* Whether the kernel lets this user sample it, tried on kscope's own thread. */
int sampling_try(const struct sampling *sampling);

/* Whether an event with reads_count can follow new tasks, which came with Linux 6.12. */
bool sampling_can_inherit_counts(void);

/* Fails if a timer with this --period would be throttled. */
int sampling_check_period(u64 period_ns, struct error *err);

/* Sets the exclude_* members, unless they leave nothing to sample. */
int sampling_set_modes(struct sampling *sampling, const struct sampling_options *options,
		       struct error *err);

/*
 * Ticks at options->frequency_hz while a CPU is busy, by cpu-clock; and in user mode only, if the
 * kernel's is denied. Options that only a cycle counter can serve get that, at a fixed period.
 * Its ticks stand for no known time.
 */
int sampling_init_ticks(struct sampling *sampling, const struct sampling_options *options,
			struct error *err);

/* Sets the elements of @listed, which has NR_PRIORITIES, that --prio names. */
#define NR_PRIORITIES 140
int sample_filter_parse_priorities(const char *list, u8 *listed, struct error *err);

/* Leaves @filter NULL if no option is given. */
int sample_filter_open(const struct sample_filter_options *options, struct sample_filter **filter,
		       struct error *err);

/* ==== Stacks ==== */

/* What a profiler prefers, where the options are silent. */
struct callchain_defaults {
	bool all_events;
	bool kernel_only;
};

/* Fills in event->stack from the options and the event's own attributes. */
int callchain_configure(struct event *event, const struct callchain_options *options,
			const struct callchain_defaults *defaults, struct error *err);

/* The sample_regs_user that unwinding needs. */
u64 unwind_register_mask(void);

/* How often the thread has gone to sleep; negative if it is gone. */
long sleeper_count_waits(pid_t tid);
/*
 * The user half, by what /proc tells, which is no frame pointer. NO_STACK unless the thread is still
 * in the sleep that it had when that count was @nr_waits.
 */
stack_id sleeper_stack_from_proc(struct machine *machine, struct thread thread, long nr_waits);

/* ==== Tables of functions ==== */
/*
 * Where samples fell: the tables of functions, of one function's callers, and of its source lines.
 * A sample only adds to the sum of its stack; names are sought at a report. Time on the CPU and
 * time off it are kept apart throughout.
 */

/* Part of a profiler's state. Starts as zeroes. */
struct functions {
	bool has_limit;
	size_t limit;
	const char *callers, *lines;

	struct functions_state *state; /* NULL if there are to be no tables */
};

int functions_parse_limit(const char *text, void *member, struct error *err);

/* Entries for the options of a profiler whose @state has a struct functions called `functions`. */
#define FUNCTIONS_OPTIONS(state)                                                                   \
	OPTION_CUSTOM(state, functions, "functions", "N|all", functions_parse_limit,               \
		      "List the 20, or N, functions with the most samples", .implied = "20"),      \
		OPTION_STRING(state, functions.callers, "callers", "FUNCTION",                     \
			      "Show the tree of this function's callers"),                         \
		OPTION_STRING(state, functions.lines, "lines", "FUNCTION",                         \
			      "Show the source lines of this function that were sampled; implies " \
			      "--inline")

/* Whether an option asks for any of the tables. */
static inline bool functions_asked(const struct functions *functions)
{
	return functions->limit || functions->callers || functions->lines;
}

/*
 * From `open`, before any event is added. @by_default ends the text of a run that asked for no table
 * with a short one.
 */
int functions_open(struct functions *functions, struct prof_dev *dev, bool by_default,
		   struct error *err);
void functions_close(struct functions *functions);

/* Hot paths. A sample weighs its value, or without one its count; a hit weighs its period. */
void functions_add(struct functions *functions, const struct profile_sample *sample);
void functions_add_hit(struct functions *functions, const struct sample *sample);

/* From `hold_stacks`. */
void functions_hold_stacks(struct functions *functions);
/* From `report`, after any table of the profiler's own. */
void functions_report(struct functions *functions, struct report *report);
