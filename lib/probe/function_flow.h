/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Where the calls of a function end, and where it jumps back to its own entry.
 *
 * The kernel's return probe replaces the return address on the stack. That breaks exceptions,
 * cancellation, coroutines and Go, so kscope never sets one: it probes return instructions. They are
 * found by following the code from the entry, into the parts that the compiler split off and into
 * the functions that it jumps to. Those also return for other callers, so a hit there counts only
 * if a call is open at that place on the stack; see open_calls.h. A wrong guess at where a jump leads
 * therefore costs traps, but never gives a false return.
 */
#pragma once

#include "probe/function_search.h"
#include "probe/probe_sites.h"

struct flow_exit {
	struct code_file *file;
	u64 file_offset;
	enum exit_kind kind;
};

/* A jump of the function to its entry, after which a hit there is no call. */
struct loop_jump {
	u64 file_offset;
	struct jump_condition condition;
};

struct function_flow {
	VEC(struct loop_jump) loop_jumps;
	bool has_unprobed_loop; /* one of those cannot be probed */
	VEC(struct flow_exit) exits;
	const char *escapes; /* how a call may return unseen, as "through ...", or NULL */
};

enum flow_goal {
	FLOW_LOOPS, /* only the jumps back to the entry */
	FLOW_EXITS, /* also the exits that its code leads to */
	/* The next two read all of the file's code, if they have to. */
	FLOW_RESUMES,	/* also with EXIT_RESUMED */
	FLOW_EXCLUSIVE, /* and an EXIT_OWN is proven to end only calls of this function */
};

/* May add libraries to @files. Fails, with the reason, if it may return but no exit is found. */
int function_flow_read(struct code_files *files, const struct function *function,
		       enum flow_goal goal, struct function_flow *flow, struct error *err);
void function_flow_free(struct function_flow *flow);
