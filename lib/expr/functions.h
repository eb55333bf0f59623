/* SPDX-License-Identifier: GPL-2.0-only */
/* The built-in functions. */
#pragma once

#include "expr/tree.h"

struct function_spec {
	const char *name;
	const char *parameters; /* as the manual gives them */
	const char *kinds;	/* of each: t for text, n for a number; a final . for any more */
	struct type result;
	size_t max_text_len;
	/* For a function that only names numbers, whenever it is called; NULL for no name. */
	const char *(*lookup)(const struct expr_env *env, const u64 *numbers);
};

extern const struct function_spec function_specs[NR_FUNCTIONS];

static inline const char *function_lookup(const struct expr *expr, const struct node *call,
					  const u64 *numbers)
{
	return function_specs[call->function].lookup(expr->env, numbers) ?: "Unknown";
}
