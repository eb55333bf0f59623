// SPDX-License-Identifier: GPL-2.0-only
/* The command to run next. */
#include <inttypes.h>

#include "findings.h"

/* A shorter wait for a CPU is a matter of how many there are, and not of any one. */
#define LONG_DELAY_NS (4 * NSEC_PER_MSEC)

/* Threads that wait for another of the target go no faster than that one does. */
static enum cause cause_to_dig_into(const struct finding *largest)
{
	/* Whoever holds the GIL is running, or would have let go of it. */
	if (largest->by_object_ns[ON_GIL] > largest->durations.total_ns / 2)
		return CAUSE_RUNNING;
	return hops_root(largest, true);
}

static const struct finding *largest_of_note(const struct findings *findings)
{
	size_t rank = 0;

	while (rank + 1 < findings->nr_causes && findings->causes[rank].only_timers)
		rank++;
	return &findings->causes[rank];
}

static const char *command_for(const struct findings *findings, enum cause cause, bool on_file)
{
	for (size_t i = 0; cause == CAUSE_RUNNABLE && i < findings->nr_causes; i++)
		if (findings->causes[i].cause == cause &&
		    findings->causes[i].durations.max_ns < LONG_DELAY_NS)
			return "rundelay --hist";
	/* Intervals have no events in between, but each names who had the CPU. */
	if (cause == CAUSE_RUNNABLE && on_file && findings->ledger->knows_causes)
		return "rundelay --than 4ms";
	return cause_specs[cause].dig;
}

/* The file that is being read or written, if it can tell more of @cause; else NULL. */
static const char *file_for(const struct ledger *ledger, enum cause cause)
{
	const struct prof_dev *dev = ledger->dev;
	const char *path = dev->options->input ?: dev->options->recording;

	if (!path || cause_specs[cause].digs_live)
		return NULL;
	return ledger->knows_causes || cause == CAUSE_RUNNABLE ||
			       (cause == CAUSE_RUNNING && ledger->tick_ns) ?
		       path :
		       NULL;
}

static void write_ids(const struct prof_dev *dev, struct writer *out)
{
	writer_string(out, dev->target->pids.len ? " -p " : " -t ");
	words_ids(dev, out);
}

static void write_option(const char *option, const char *value, struct writer *out)
{
	__cleanup(writer_free) struct writer word = {};

	if (!value)
		return;
	write_shell_word(&word, value);
	writer_printf(out, " %s ", option);
	write_escaped(out, word.buf, word.len);
}

/* With the options that chose a part of it. */
static void write_file(const struct prof_dev *dev, const char *path, struct writer *out)
{
	const struct common_options *options = dev->options;
	__cleanup(writer_free) struct writer ids = {};

	/* What came through a pipe cannot be read again. */
	write_option("--input",
		     streq(path, "-") || streq(path, "/dev/stdin") ||
				     skip_prefix(path, "/dev/fd/") ?
			     "FILE" :
			     path,
		     out);
	if (!options->input)
		return;
	words_ids(dev, &ids);
	if (!streq(writer_text(&ids),
		   machine_about(dev->machine, dev->target->pids.len ? "pids" : "tids") ?: ""))
		write_ids(dev, out);
	write_option("--from", options->from.text, out);
	write_option("--to", options->to.text, out);
	if (options->duration_ns)
		writer_printf(out, " --duration %" PRIu64 "ns", options->duration_ns);
}

static void write_target(const struct prof_dev *dev, struct writer *out)
{
	if (dev->target->on_exec || machine_about(dev->machine, "launched")) {
		writer_string(out, " -- ");
		words_command(dev, out);
	} else {
		writer_string(out, " --duration 10s");
		write_ids(dev, out);
	}
}

static void list_living_children(const struct prof_dev *dev, struct writer *out)
{
	vec_for_each(pid, &dev->target->unwatched)
		if (machine_task_state(dev->machine, *pid) == '?' ||
		    machine_task_alive(dev->machine, *pid))
			writer_printf(out, ",%d", *pid);
}

const char *advice_write(const struct findings *findings, struct writer *out)
{
	const struct ledger *ledger = findings->ledger;
	const struct prof_dev *dev = ledger->dev;
	const struct finding *largest = largest_of_note(findings);
	enum cause cause = cause_to_dig_into(largest);
	const char *file = file_for(ledger, cause);
	__cleanup(writer_free) struct writer children = {};

	/* A parent that only waits says little of what its children do. */
	if (cause != CAUSE_LOST && (!cause_is_resource(cause) ||
				    findings->total_ns < (ledger->last_ns - ledger->first_ns) / 2))
		list_living_children(dev, &children);
	if (children.len || (!ledger->knows_causes && !file)) {
		writer_string(out, "kscope why");
		write_target(dev, out);
		writer_string(out, writer_text(&children));
		return children.len ?
			       "To watch its children too:" :
			       "To see what the file lacks, run this where the program runs:";
	}
	writer_printf(out, "kscope %s", command_for(findings, cause, file));
	if (file)
		write_file(dev, file, out);
	else
		write_target(dev, out);
	if (largest != findings->causes)
		return "To dig into the largest besides those timers:";
	return cause == largest->cause ? "To dig into the largest:" :
					 "To dig into what the largest waits for:";
}
