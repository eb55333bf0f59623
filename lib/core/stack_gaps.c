// SPDX-License-Identifier: GPL-2.0-only
#include "core/stack_gaps.h"

#include <inttypes.h>

#include "core/exporting.h"
#include "source/replay/replay.h"
#include "stack/stacks.h"

static const char *cause_of(const char *shortcoming)
{
	return strstr(shortcoming, ": ") ?: "";
}

/* Each is "PATH: cause; remedy". Those with one cause share a line. */
static void report_missing_names(struct output *output, string_vec *shortcomings)
{
	vec_for_each(first, shortcomings) {
		__cleanup(writer_free) struct writer paths = {};
		__autofree char *cause = *first ? xstrdup(cause_of(*first)) : NULL;

		vec_for_each(each, shortcomings) {
			if (!cause || !*each || !streq(cause_of(*each), cause))
				continue;
			writer_printf(&paths, "%s%.*s", paths.len ? ", " : "",
				      (int)(strlen(*each) - strlen(cause)), *each);
			free(TAKE(*each));
		}
		if (cause)
			output_gap(output, "%s%s", writer_text(&paths), cause);
	}
}

static const char *how_to_copy_more(const struct context *context)
{
	if (!context->replay)
		return "give --user-callchain=dwarf,65528";
	return replay_input(context->replay)->has_mappings ?
		       "record again with perf record --call-graph dwarf,65528" :
		       "record again with kscope's --user-callchain=dwarf,65528";
}

static void report_stack_gaps(struct context *context, struct summary *summary)
{
	__cleanup(string_vec_free) string_vec shortcomings = {};
	__cleanup(writer_free) struct writer causes = {};
	const struct cuts *cuts;
	u64 overflowed = 0;
	bool many;

	if (!context->machine->stacks)
		return;
	cuts = stacks_cuts(context->machine->stacks);
	/* A few are always cut: in code without unwind tables, or as a thread starts and ends. */
	many = cuts->nr_cut > 2 + cuts->nr_stacks / 100;
	summary->stacks = cuts->nr_stacks;
	summary->cut_stacks = cuts->nr_cut;
	cuts_explain(cuts, how_to_copy_more(context), &causes);
	if (summary->cut_stacks)
		(many ? output_gap : output_notice)(
			context->output, "%" PRIu64 " of %" PRIu64 " stacks end in [truncated]%s",
			summary->cut_stacks, summary->stacks, writer_text(&causes));
	stacks_shortcomings(context->machine->stacks, &shortcomings, &overflowed);
	report_missing_names(context->output, &shortcomings);
	if (overflowed)
		output_gap(context->output,
			   "%" PRIu64
			   " samples found the table of stacks full; shorten the run, or "
			   "limit the depth with max-stack=",
			   overflowed);
}

static void write_files(struct context *context)
{
	__autoerror struct error err = {};

	if (!context_has_no_result(context) &&
	    exporting_write(context->exporting, context->output, &err) < 0)
		context_fail(context, &err);
}

void context_finish_stacks(struct context *context, struct summary *summary)
{
	/* In this order, since a name is known to be missing only once it was asked for. */
	write_files(context);
	report_stack_gaps(context, summary);
}
