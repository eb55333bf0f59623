/* SPDX-License-Identifier: GPL-2.0-only */
/* The instructions that a call of a function may run in its own file, and the ways to each. */
#pragma once

#include "arch/effect.h"
#include "probe/function_flow.h"

struct code_node {
	u64 address;
	size_t piece; /* in the graph's `pieces` */
	struct instruction instruction;
	struct effect effect;
	bool has_effect, can_probe;
	bool starts_piece;
	/* From a function's start to the first instruction that is emulated or leaves the line. */
	bool opens;
	/* Control comes here only in the ways below, or to the start of a piece. */
	bool certain;

	struct code_node *next, *target; /* NULL if control does not go on so, or leaves the file */
	struct code_node *previous;	 /* whose `next` this is */
	struct code_node *first_jump;	 /* whose `target` this is; the others follow `sibling` */
	struct code_node *sibling;

	unsigned int visit; /* these two are for the graph's user */
	bool chosen;
};

struct code_graph {
	struct function_flow flow;
	walked_vec pieces;
	VEC(struct code_node) nodes; /* by address; none if there are too many */
};

void code_graph_read(struct code_files *files, const struct function *function,
		     struct code_graph *graph);
void code_graph_free(struct code_graph *graph);
/* NULL if no call comes to an instruction there. */
struct code_node *code_graph_at(const struct code_graph *graph, u64 address);
