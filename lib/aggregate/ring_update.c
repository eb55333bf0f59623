// SPDX-License-Identifier: GPL-2.0-only
/* Evaluates all of a rule's expressions before it touches the table, so a fault changes nothing. */
#include "aggregate/ring_private.h"

void ring_note_fault(struct ring_engine *engine, const struct expr *expr)
{
	if (engine->fault)
		return;
	engine->fault = xasprintf("%s in '%s'", expr_fault(expr), expr_text(expr));
	engine->tally.fault = engine->fault;
}

static bool evaluate_key(struct ring_engine *engine, const struct plan_rule *rule,
			 const struct sample *sample, bool *cut)
{
	for (size_t i = 0; i < rule->keys.len; i++) {
		const struct plan_key *part = &engine->plan->keys[i];
		char *at = engine->key + part->offset;
		struct expr_value value;
		size_t len;

		if (!ring_evaluate(engine, rule->keys.at[i], sample, &value))
			return false;
		if (part->kind != EXPR_TEXT) {
			memcpy(at, &value.number, sizeof(value.number));
			continue;
		}
		len = MIN(value.text_len, part->size - 1);
		*cut |= len < value.text_len;
		memset(mempcpy(at, value.text, len), 0, part->size - len);
	}
	return true;
}

static bool evaluate_operands(struct ring_engine *engine, const struct plan_rule *rule,
			      const struct sample *sample)
{
	for (size_t i = 0; i < rule->updates.len; i++) {
		const struct plan_update *update = &rule->updates.at[i];
		struct operand *operand = &engine->operands[i];
		struct expr_value value;

		if (!update->expr)
			continue;
		if (!ring_evaluate(engine, update->expr, sample, &value))
			return false;
		if (engine->plan->values.at[update->value].op != PLAN_LABEL) {
			operand->number = value.number;
			continue;
		}
		/* The next evaluation may move the text. */
		operand->text_len = MIN(value.text_len, sizeof(operand->text));
		memcpy(operand->text, value.text, operand->text_len);
	}
	return true;
}

static void update_row(struct ring_engine *engine, const struct plan_rule *rule,
		       union table_value *row, u64 hits)
{
	for (size_t i = 0; i < rule->updates.len; i++) {
		const struct operand *operand = &engine->operands[i];
		unsigned int at = rule->updates.at[i].value;

		switch (engine->plan->values.at[at].op) {
		case PLAN_COUNT:
			row[at].sum += hits;
			break;
		case PLAN_SUM:
			row[at].sum += operand->number;
			break;
		case PLAN_DISTRIBUTION:
			histogram_add(row[at].histogram, operand->number);
			break;
		case PLAN_LABEL:
			if (unlikely(!row[at].label))
				row[at].label = xstrndup(operand->text, operand->text_len);
			break;
		}
	}
}

bool ring_update(struct ring_engine *engine, const struct plan_rule *rule,
		 const struct sample *sample, stack_id stack, u64 hits)
{
	union table_value *row;
	bool cut = false;

	if (unlikely(!evaluate_key(engine, rule, sample, &cut) ||
		     !evaluate_operands(engine, rule, sample))) {
		engine->tally.faulted += hits;
		return false;
	}
	plan_put_stack(engine->plan, engine->key, stack);
	row = table_row(engine->table, engine->key);
	if (unlikely(!row)) {
		engine->tally.overflowed += hits;
		return true;
	}
	update_row(engine, rule, row, hits);
	engine->tally.events += hits;
	if (unlikely(cut))
		engine->tally.cut += hits;
	return true;
}
