// SPDX-License-Identifier: GPL-2.0-only
/* Sums samples by stack, and decides which tables each report has. */
#include <kscope/sampling.h>
#include "profiler/functions/tables.h"
#include "report/output.h"

#define DEFAULT_ON_CPU_ROWS 10
#define DEFAULT_OFF_CPU_ROWS 5
/*
 * Stacks are named as late as possible, when JIT maps and downloads have the most to give. But a
 * sweep that finds more than this many names them, so that they can be freed.
 */
#define MAX_HELD_STACKS 8192

enum { ON_CPU, OFF_CPU, NR_SIDES };

struct functions_state {
	struct prof_dev *dev;
	struct hash by_stack[NR_SIDES]; /* stack_id to struct cost; not yet in `costs` */
	struct costs costs[NR_SIDES];
	struct query callers, lines;
};

int functions_parse_limit(const char *text, void *member, struct error *err)
{
	struct functions *functions = member;
	s64 limit = INT64_MAX;

	if (!streq(text, "all") && parse_integer(text, 0, INT64_MAX, &limit, err) < 0)
		return error_usage(err,
				   "give a number of rows, or all, not '%s'; to look into one "
				   "function, give --callers or --lines",
				   text);
	functions->has_limit = true;
	functions->limit = limit;
	return 0;
}

/* -q, JSON and folded stacks on stdout leave no place for a table that nobody asked for. */
static bool has_room_for_default(const struct functions *functions, const struct prof_dev *dev)
{
	const char *flame_graph = dev->options->flame_graph;

	return !functions->has_limit && dev->output->verbosity >= 0 &&
	       output_shows_prose(dev->output) && !(flame_graph && !*flame_graph);
}

int functions_open(struct functions *functions, struct prof_dev *dev, bool by_default,
		   struct error *err)
{
	struct functions_state *state;

	if ((functions->callers && !*functions->callers) ||
	    (functions->lines && !*functions->lines))
		return error_usage(err, "--callers and --lines need the name of a function; "
					"--functions lists them");
	if (!functions_asked(functions) && !(by_default && has_room_for_default(functions, dev)))
		return 0;
	machine_want_stacks(dev->machine, dev->options->callchain.inlines || functions->lines);

	state = functions->state = NEW(struct functions_state);
	state->dev = dev;
	state->callers = (struct query){ .option = "--callers", .text = functions->callers };
	state->lines = (struct query){ .option = "--lines", .text = functions->lines };
	for (int side = 0; side < NR_SIDES; side++) {
		hash_init(&state->by_stack[side], sizeof(stack_id), sizeof(struct cost));
		costs_init(&state->costs[side], side == OFF_CPU, &state->callers, &state->lines);
	}
	return 0;
}

void functions_close(struct functions *functions)
{
	struct functions_state *state = TAKE(functions->state);

	if (!state)
		return;
	for (int side = 0; side < NR_SIDES; side++) {
		hash_free(&state->by_stack[side]);
		costs_free(&state->costs[side]);
	}
	query_free(&state->callers);
	query_free(&state->lines);
	free(state);
}

void functions_add(struct functions *functions, const struct profile_sample *sample)
{
	if (functions->state)
		cost_add(hash_insert(&functions->state->by_stack[sample->off_cpu], &sample->stack),
			 (struct cost){ sample->count, sample->value ?: sample->count });
}

void functions_add_hit(struct functions *functions, const struct sample *sample)
{
	if (functions->state)
		functions_add(
			functions,
			&(struct profile_sample){
				.stack = sample->stack,
				.count = 1,
				.value = functions->state->dev->profile.period_ns ?: sample->period,
			});
}

static void name_stacks(struct functions_state *state, int side)
{
	costs_add_stacks(&state->costs[side], state->dev->machine->stacks, &state->by_stack[side]);
	hash_clear(&state->by_stack[side]);
}

void functions_hold_stacks(struct functions *functions)
{
	struct functions_state *state = functions->state;

	for (int side = 0; state && side < NR_SIDES; side++) {
		const struct hash *by_stack = &state->by_stack[side];
		const struct cost *cost;

		if (by_stack->len > MAX_HELD_STACKS)
			name_stacks(state, side);
		hash_for_each(cost, by_stack)
			stacks_hold(state->dev->machine->stacks,
				    *(const stack_id *)hash_key(by_stack, cost));
	}
}

static void report_by_default(const struct functions_state *state, struct report *report)
{
	const struct costs *on_cpu = &state->costs[ON_CPU], *off_cpu = &state->costs[OFF_CPU];
	const struct common_options *options = state->dev->options;
	bool saved = !options->input || options->exports.len || options->recording ||
		     options->flame_graph || options->serve;
	struct tables tables = { report, state->dev, .text_only = true };

	tables_add_functions(&tables, on_cpu, DEFAULT_ON_CPU_ROWS);
	if (off_cpu->all.weight >= on_cpu->all.weight / 100)
		tables_add_functions(&tables, off_cpu, DEFAULT_OFF_CPU_ROWS);
	if (on_cpu->all.samples || off_cpu->all.samples)
		report_footnote(
			report,
			"\nFor more, add --functions N, --callers FUNCTION or --lines FUNCTION.%s",
			saved ? "" : "\nFor a viewer, add --export profile.json.gz.");
}

static void report_as_asked(const struct functions *functions, struct report *report)
{
	struct functions_state *state = functions->state;
	struct tables tables = { report, state->dev };

	for (int side = 0; side < NR_SIDES && functions->limit; side++)
		tables_add_functions(&tables, &state->costs[side], functions->limit);
	for (int side = 0; side < NR_SIDES; side++)
		tables_add_callers(&tables, &state->costs[side]);
	for (int side = 0; side < NR_SIDES; side++)
		tables_add_lines(&tables, &state->costs[side]);
}

void functions_report(struct functions *functions, struct report *report)
{
	struct functions_state *state = functions->state;
	bool last = report_is_last(report);

	if (!state || (!functions_asked(functions) && !last))
		return;
	for (int side = 0; side < NR_SIDES; side++)
		name_stacks(state, side);
	if (functions_asked(functions))
		report_as_asked(functions, report);
	else
		report_by_default(state, report);

	for (int side = 0; side < NR_SIDES; side++) {
		costs_report_gaps(&state->costs[side], state->dev->output);
		costs_free(&state->costs[side]);
		costs_init(&state->costs[side], side == OFF_CPU, &state->callers, &state->lines);
	}
	if (last) {
		query_explain(&state->callers, state->dev->output);
		query_explain(&state->lines, state->dev->output);
	}
}
