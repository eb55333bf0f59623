/* SPDX-License-Identifier: GPL-2.0-only */
/* Shared by the ring_*.c files only. */
#pragma once

#include "aggregate/plan.h"
#include "aggregate/ring_engine.h"

typedef VEC(const struct plan_rule *) rule_vec;

/* What one update will add. */
struct operand {
	u64 number;
	size_t text_len;
	char text[PLAN_MAX_TEXT];
};

struct ring_engine {
	const struct plan *plan;
	struct table *table;
	VEC(rule_vec) rules; /* by event.index */
	struct tally tally;
	char *fault;

	/* For a plan with pairs. */
	struct starts *starts;
	struct thread_test watched;
	u64 newest_ns;
	VEC(u64) gap_ends_ns; /* by CPU for PAIR_BY_CPU, and otherwise just one */

	struct operand *operands;
	char key[PLAN_MAX_KEY_BYTES];
};

void ring_note_fault(struct ring_engine *engine, const struct expr *expr);

static inline bool ring_evaluate(struct ring_engine *engine, struct expr *expr,
				 const struct sample *sample, struct expr_value *value)
{
	if (likely(expr_eval(expr, &sample->input, value) >= 0))
		return true;
	ring_note_fault(engine, expr);
	return false;
}

/* Runs the keys and updates of @rule. False after a fault, which it has counted. */
bool ring_update(struct ring_engine *engine, const struct plan_rule *rule,
		 const struct sample *sample, stack_id stack, u64 hits);
/* Returns whether it began a wait or formed a pair. */
bool ring_pair(struct ring_engine *engine, const struct plan_rule *rule,
	       const struct sample *sample);
