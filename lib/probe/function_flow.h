/* SPDX-License-Identifier: GPL-2.0-only */
/* The code that function_flow_read() follows. */
#pragma once

#include "probe/code_piece.h"

struct walked {
	struct code_piece *piece;
	bool *seen; /* by offset: a call of the function may come to an instruction there */
	bool own;   /* the function, or a part of it */
	bool swept;
};

/* The first has the entry. */
typedef VEC(struct walked *) walked_vec;

/* As function_flow_read(), but it also gives the code, even if it fails. */
int function_flow_walk(struct code_files *files, const struct function *function,
		       enum flow_goal goal, struct function_flow *flow, walked_vec *pieces,
		       struct error *err);
void walked_vec_free(walked_vec *pieces);
