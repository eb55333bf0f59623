/* SPDX-License-Identifier: GPL-2.0-only */
/* The core's and the engines' side of a plan, which <kscope/plan.h> describes. */
#pragma once

#include <kscope/plan.h>

#define PLAN_MAX_KEY_BYTES (PLAN_MAX_KEYS * (PLAN_MAX_TEXT + 1) + sizeof(u64))

static inline bool plan_rule_has_row(const struct plan_rule *rule)
{
	return !rule->steps || rule->steps->pair_if;
}

struct plan *plan_new(size_t max_rows);
void plan_free(struct plan *plan);

/*
 * Checks that the rules agree on each key's and value's type, and lays out the key. A number is
 * signed if any rule's is.
 */
int plan_finish(struct plan *plan, struct error *err);

static inline void plan_put_stack(const struct plan *plan, char *key, stack_id stack)
{
	if (plan->by_stack)
		memcpy(key + plan->key_size - sizeof(u64), &(u64){ stack }, sizeof(u64));
}
