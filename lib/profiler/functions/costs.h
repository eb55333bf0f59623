/* SPDX-License-Identifier: GPL-2.0-only */
/* Samples added up by function, caller and line. It copies the names, and so needs no stack kept. */
#pragma once

#include "base/string_pool.h"
#include "profiler/functions/query.h"

/* Of each: functions, nodes of the trees of callers, and lines. */
#define COSTS_MAX_ENTRIES (1 << 17)
#define COSTS_MAX_CALLER_DEPTH 64

struct cost {
	u64 samples, weight;
};

static inline void cost_add(struct cost *sum, struct cost cost)
{
	sum->samples += cost.samples;
	sum->weight += cost.weight;
}

/* `self` has the samples in which it was innermost, and `total` all that had it, each once. */
struct cost_pair {
	struct cost self, total;
	u64 last_stack; /* the number of the last stack that `total` took */
};

struct function_cost {
	const char *name, *module; /* a path, or "" */
	struct cost_pair cost;
	size_t depth; /* the fewest frames that a sample had inside it */
	enum query_match for_callers, for_lines;
};

#define NO_NODE UINT32_MAX

/* A root is a function that --callers may mean, and a node's children are its callers. */
struct caller_node {
	u32 function, parent;
	u32 first_child, next_sibling;
	struct cost cost;
};

struct line_key {
	const char *file; /* NULL without debug information */
	u32 function, line;
};

struct costs {
	bool off_cpu;
	struct query *callers_query, *lines_query;

	struct cost all;
	VEC(struct function_cost) functions;
	VEC(struct caller_node) nodes;
	struct hash lines; /* struct line_key to struct cost_pair */

	struct string_pool strings;
	struct hash function_index, node_index;
	u64 nr_stacks;
	bool overflowed;
};

void costs_init(struct costs *costs, bool off_cpu, struct query *callers, struct query *lines);
void costs_free(struct costs *costs);

/* @by_stack maps each stack_id to its struct cost. */
void costs_add_stacks(struct costs *costs, struct stacks *stacks, const struct hash *by_stack);
void costs_report_gaps(const struct costs *costs, struct output *output);
