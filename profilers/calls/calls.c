// SPDX-License-Identifier: GPL-2.0-only
/* How often is a function called, by whom, with what, and for how long? */
#include "calls.h"

#include <inttypes.h>

#include <kscope/files.h>
#include <kscope/plan.h>

static const struct option_spec options[] = {
	OPTION_CUSTOM(struct calls, lists, "func", "FUNCTIONS", option_list_add,
		      "NAME[+OFFSET][@FILE],...; NAME may be a glob or a 0xADDRESS"),
	OPTION_FLAG(struct calls, args, "args",
		    "Show the registers of each function's first 16 calls"),
	OPTION_FLAG(struct calls, latency, "latency", "Time each call from entry to return"),
	OPTION_FLAG(struct calls, each, "each", "Print each call as it happens"),
	{},
};

static int calls_open(struct prof_dev *dev, struct error *err)
{
	struct calls *calls = dev->state;
	int r;

	code_files_init(&calls->search.files);
	open_calls_init(&calls->open, dev->plan->max_rows);
	if (!calls->lists.len && !dev->machine->stored)
		return error_usage(err, "calls needs a function; write --func NAME");
	if (dev->target->kind != TARGET_TASKS)
		return error_usage(err, "calls needs a process; give -p PID, or -- COMMAND");
	if (dev->options->per_instance)
		return error_usage(err,
				   "calls has no rows by thread; leave out --perins, or give -t");
	if (calls->args || calls->latency || calls->each)
		dev->plan->needs_samples = "--args, --latency and --each look at every call";
	else if (prof_dev_exporting(dev))
		dev->plan->needs_samples = "an export has the time and thread of every call";
	dev->exports_itself = true;
	dev->profile.event = "calls";
	machine_want_stacks(dev->machine, dev->options->callchain.inlines);
	dev->plan->by_stack = true;
	calls->hits = plan_add_value(dev->plan, PLAN_COUNT);
	while (calls->args && arch_dumped_registers[calls->nr_registers].name)
		calls->nr_registers++;
	if (dev->machine->stored)
		return calls_load(dev, err);
	calls->tag = calls_tag(calls);
	r = calls_add_probes(dev, err);
	if (r == 0 && dev->machine->is_recorded)
		calls_save(dev);
	return r;
}

static void calls_start(struct prof_dev *dev)
{
	struct calls *calls = dev->state;
	__autovec thread_vec threads = {};

	machine_list_threads(dev->machine, &threads);
	calls->nr_threads = threads.len;
	calls->started_ns = prof_dev_now(dev);
	output_hint(dev->output, "ready: process %d, %zu threads, %zu functions",
		    threads.len ? threads.at[0].pid : 0, threads.len, calls->probed.len);
}

static bool runs_another_program(const struct prof_dev *dev, const struct code_file *program)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/exe", dev->target->pids.at[0]);
	return !code_file_is(program, path) && guarded_stat(path, &(struct stat){}) == 0;
}

static void calls_drained(struct prof_dev *dev, u64 time_ns, bool last)
{
	struct calls *calls = dev->state;

	calls->last = last;
	/* There is no last time once -N was reached. */
	calls->cut_short = last && !time_ns;
	if (!last && calls->program && runs_another_program(dev, calls->program))
		prof_dev_stop(dev, "process-changed");
	if (last && calls->open.forgotten)
		output_gap(dev->output,
			   "%" PRIu64 " calls were not timed, because %zu had not returned; "
			   "raise --max-keys",
			   calls->open.forgotten, dev->plan->max_rows);
}

static void calls_close(struct prof_dev *dev)
{
	struct calls *calls = dev->state;

	vec_for_each(probed, &calls->probed) {
		free(probed->kept);
		function_flow_free(&probed->flow);
		if (probed->durations)
			histogram_free(probed->durations);
	}
	vec_free(&calls->probed);
	vec_free(&calls->groups);
	vec_free(&calls->exits);
	open_calls_free(&calls->open);
	function_search_free(&calls->search);
	calls_free_loaded(calls);
}

static const char *const examples[] = {
	"calls --func parse -- ./app",
	"calls --func malloc,'pthread_mutex_*' -p 1234 --duration 10s",
	"calls --func deflate@libz --latency --args -g -p 1234",
	NULL,
};

MONITOR(calls) = {
	.name = "calls",
	.subject = SUBJECT_CPU,
	.summary = "Count the calls of functions in a live process, by caller",
	.description =
		"Counts every call of the functions, and names its caller from the return address. "
		"It needs no debug information, frame pointers or pause, and follows new threads "
		"and children. -g adds whole stacks.\n\n"
		"Without @FILE, a name is sought in the program, then in its libraries. FILE is a "
		"path or a library's name, and may be loaded later.",
	.examples = examples,
	.flags = MONITOR_PLAN,
	.needs = NEEDS_UPROBES | NEEDS_TRACEPOINTS,
	.options = options,
	.state_size = sizeof(struct calls),
	.open = calls_open,
	.start = calls_start,
	.keep = calls_keep,
	.sample = calls_sample,
	.lost = calls_lost,
	.drained = calls_drained,
	.report = calls_report,
	.close = calls_close,
};
