// SPDX-License-Identifier: GPL-2.0-only
#include "profiler/functions/costs.h"

#include "base/digest.h"
#include "export/profile.h"

/* A frame of the stack that is being added. */
struct step {
	u32 function;
	const struct frame *frame;
};

typedef VEC(struct step) step_vec;

struct node_key {
	u32 function, parent;
};

void costs_init(struct costs *costs, bool off_cpu, struct query *callers, struct query *lines)
{
	*costs = (struct costs){ .off_cpu = off_cpu,
				 .callers_query = callers,
				 .lines_query = lines };
	string_pool_init(&costs->strings);
	hash_init(&costs->lines, sizeof(struct line_key), sizeof(struct cost_pair));
	hash_init(&costs->function_index, sizeof(struct digest), sizeof(u32));
	hash_init(&costs->node_index, sizeof(struct node_key), sizeof(u32));
}

void costs_free(struct costs *costs)
{
	vec_free(&costs->functions);
	vec_free(&costs->nodes);
	string_pool_free(&costs->strings);
	hash_free(&costs->lines);
	hash_free(&costs->function_index);
	hash_free(&costs->node_index);
}

static bool is_full(struct costs *costs, size_t entries)
{
	costs->overflowed |= entries >= COSTS_MAX_ENTRIES;
	return entries >= COSTS_MAX_ENTRIES;
}

static struct digest function_key(const char *name, const char *module)
{
	struct digest key = {};

	digest_string(&key, name);
	digest_string(&key, module);
	return key;
}

static u32 find_function(struct costs *costs, const char *name, const char *module)
{
	struct digest key = function_key(name, module);
	u32 *index;

	if (!hash_find(&costs->function_index, &key) && is_full(costs, costs->functions.len)) {
		name = "[other functions]";
		module = "";
		key = function_key(name, module);
	}
	index = hash_insert(&costs->function_index, &key);
	if (costs->function_index.len > costs->functions.len) {
		*index = costs->functions.len;
		vec_push(&costs->functions,
			 (struct function_cost){
				 .name = string_pool_add(&costs->strings, name),
				 .module = string_pool_add(&costs->strings, module),
				 .for_callers = query_offer(costs->callers_query, name, module),
				 .for_lines = query_offer(costs->lines_query, name, module),
			 });
	}
	return *index;
}

/* Code without a name counts as one function for each module, as in the exports. */
static u32 function_of(struct costs *costs, struct hash *by_frame, const struct frame *frame)
{
	__cleanup(writer_free) struct writer name = {};
	u32 *index = hash_find(by_frame, &frame->id);

	if (index)
		return *index;
	write_frame_name(&name, frame);
	index = hash_insert(by_frame, &frame->id);
	*index = find_function(costs, writer_text(&name),
			       frame->module ? module_path(frame->module) :
			       frame->file   ?:
					       "");
	return *index;
}

/*
 * Every wait ends in the scheduler, so it is charged to the code that entered the kernel. Returns
 * how many of the innermost @frames to leave out for that.
 */
static size_t frames_inside_wait(const frame_vec *frames)
{
	size_t marker = frames->len > 1 && frames->at[0]->kind == FRAME_NOTE &&
			streq(frames->at[0]->symbol, "[off-cpu]");
	size_t first = marker;

	while (first < frames->len && frames->at[first]->kind == FRAME_KERNEL)
		first++;
	return first < frames->len ? first : marker;
}

static void add_to_pair(const struct costs *costs, struct cost_pair *pair, bool innermost,
			struct cost cost)
{
	if (innermost)
		cost_add(&pair->self, cost);
	if (pair->last_stack != costs->nr_stacks)
		cost_add(&pair->total, cost);
	pair->last_stack = costs->nr_stacks;
}

static u32 find_node(struct costs *costs, struct node_key key)
{
	const u32 *known = hash_find(&costs->node_index, &key);
	struct caller_node node = { key.function, key.parent, NO_NODE, NO_NODE };
	u32 index = costs->nodes.len;

	if (known)
		return *known;
	if (is_full(costs, costs->nodes.len))
		return NO_NODE;
	if (key.parent != NO_NODE) {
		node.next_sibling = costs->nodes.at[key.parent].first_child;
		costs->nodes.at[key.parent].first_child = index;
	}
	vec_push(&costs->nodes, node);
	*(u32 *)hash_insert(&costs->node_index, &key) = index;
	return index;
}

/* A function that calls itself takes one node, however deep it goes. */
static void add_callers(struct costs *costs, const step_vec *steps, size_t first, struct cost cost)
{
	u32 node = NO_NODE, depth = 0;

	for (size_t i = first; i < steps->len && depth <= COSTS_MAX_CALLER_DEPTH; i++) {
		if (i > first && steps->at[i].function == steps->at[i - 1].function)
			continue;
		node = find_node(costs, (struct node_key){ steps->at[i].function, node });
		if (node == NO_NODE)
			return;
		cost_add(&costs->nodes.at[node].cost, cost);
		depth++;
	}
}

static void add_line(struct costs *costs, const struct step *step, bool innermost, struct cost cost)
{
	const struct frame *frame = step->frame;
	struct line_key key = { string_pool_add(&costs->strings, frame->file), step->function,
				frame->file ? frame->line : 0 };

	if (hash_find(&costs->lines, &key) || !is_full(costs, costs->lines.len))
		add_to_pair(costs, hash_insert(&costs->lines, &key), innermost, cost);
}

static void add_stack(struct costs *costs, const step_vec *steps, struct cost cost)
{
	costs->nr_stacks++;
	cost_add(&costs->all, cost);
	for (size_t i = 0; i < steps->len; i++) {
		struct function_cost *function = &costs->functions.at[steps->at[i].function];

		if (function->for_callers && function->cost.last_stack != costs->nr_stacks)
			add_callers(costs, steps, i, cost);
		if (function->for_lines)
			add_line(costs, &steps->at[i], i == 0, cost);
		function->depth = function->cost.total.samples ? MIN(function->depth, i) : i;
		add_to_pair(costs, &function->cost, i == 0, cost);
	}
}

void costs_add_stacks(struct costs *costs, struct stacks *stacks, const struct hash *by_stack)
{
	static const struct frame no_stack = { .id = UINT32_MAX,
					       .kind = FRAME_NOTE,
					       .symbol = "[no stack]" };
	__cleanup(hash_free) struct hash by_frame;
	__autovec frame_vec frames = {};
	__autovec step_vec steps = {};
	const struct cost *cost;

	hash_init(&by_frame, sizeof(u32), sizeof(u32));
	hash_for_each(cost, by_stack) {
		stacks_frames(stacks, *(const stack_id *)hash_key(by_stack, cost), &frames);
		if (!frames.len)
			vec_push(&frames, &no_stack);
		steps.len = 0;
		for (size_t i = costs->off_cpu ? frames_inside_wait(&frames) : 0; i < frames.len;
		     i++)
			vec_push(&steps, (struct step){ function_of(costs, &by_frame, frames.at[i]),
							frames.at[i] });
		add_stack(costs, &steps, *cost);
	}
}

void costs_report_gaps(const struct costs *costs, struct output *output)
{
	if (costs->overflowed)
		output_gap(output,
			   "a report has room for %d functions, callers or lines; later functions "
			   "are under [other functions], and the rest are left out; report more "
			   "often with -i",
			   COSTS_MAX_ENTRIES);
}
