// SPDX-License-Identifier: GPL-2.0-only
/* The command to run next. */
#include "findings.h"

/* A shorter wait for a CPU is a matter of how many there are, and not of any one. */
#define LONG_DELAY_NS (4 * NSEC_PER_MSEC)

void advice_list_unwatched(struct ledger *ledger)
{
	vec_for_each(pid, &ledger->dev->target->unwatched)
		if (proc_alive(*pid))
			vec_push(&ledger->unwatched, *pid);
}

/* Threads that wait for another of the target go no faster than that one does. */
static enum cause cause_to_dig_into(const struct finding *largest)
{
	/* Whoever holds the GIL is running, or would have let go of it. */
	if (largest->by_object_ns[ON_GIL] > largest->stays.total_ns / 2)
		return CAUSE_RUNNING;
	return hops_root(largest, true);
}

static const struct finding *largest_of_note(const struct findings *findings)
{
	size_t rank = 0;

	while (rank + 1 < findings->nr_causes && findings->causes[rank].marks_time)
		rank++;
	return &findings->causes[rank];
}

static const char *command_for(const struct findings *findings, enum cause cause)
{
	for (size_t i = 0; cause == CAUSE_RUNNABLE && i < findings->nr_causes; i++)
		if (findings->causes[i].cause == cause &&
		    findings->causes[i].stays.max_ns < LONG_DELAY_NS)
			return "rundelay --hist";
	return cause_specs[cause].dig;
}

const char *advice_write(const struct findings *findings, struct writer *out)
{
	const struct ledger *ledger = findings->ledger;
	const struct prof_dev *dev = ledger->dev;
	const struct finding *largest = largest_of_note(findings);
	enum cause cause = cause_to_dig_into(largest);
	/* A parent that only waits says little of what its children do. */
	bool add_children = ledger->unwatched.len && cause != CAUSE_LOST &&
			    (!cause_is_resource(cause) ||
			     findings->total_ns < (ledger->last_ns - ledger->first_ns) / 2);

	writer_printf(out, "kscope %s ", add_children ? "why" : command_for(findings, cause));
	if (dev->target->on_exec) {
		writer_string(out, "-- ");
		words_command(dev, out);
	} else {
		writer_string(out,
			      dev->target->pids.len ? "--duration 10s -p " : "--duration 10s -t ");
		words_ids(dev, out);
	}
	if (!add_children && largest != findings->causes)
		return "To dig into the largest besides those timers:";
	if (!add_children)
		return cause == largest->cause ? "To dig into the largest:" :
						 "To dig into what the largest waits for:";
	vec_for_each(pid, &ledger->unwatched)
		writer_printf(out, ",%d", *pid);
	return "To watch its children too:";
}
