// SPDX-License-Identifier: GPL-2.0-only
/* Evaluates all of a rule's expressions before it touches the table, so a fault changes nothing. */
#include "aggregate/ring_private.h"

/* What one update will add. */
struct operand {
	u64 number;
	size_t text_len;
	char text[PLAN_MAX_TEXT];
};

struct ring_engine *ring_engine_new(const struct plan *plan, struct table *table)
{
	struct ring_engine *engine = NEW(struct ring_engine);
	size_t most_updates = 0;

	engine->plan = plan;
	engine->table = table;
	vec_for_each(rule, &plan->rules) {
		while (engine->rules.len <= (*rule)->event->index)
			vec_push(&engine->rules, (rule_vec){});
		vec_push(&engine->rules.at[(*rule)->event->index], *rule);
		most_updates = MAX(most_updates, (*rule)->updates.len);
	}
	engine->operands = xcalloc(most_updates, sizeof(*engine->operands));
	if (plan->pairs)
		engine->starts = starts_new(plan->pairing.max_starts);
	return engine;
}

void ring_engine_free(struct ring_engine *engine)
{
	if (!engine)
		return;
	vec_for_each(rules, &engine->rules)
		vec_free(rules);
	vec_free(&engine->rules);
	starts_free(engine->starts);
	vec_free(&engine->gap_ends_ns);
	free(engine->operands);
	free(engine->fault);
	free(engine);
}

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

bool ring_engine_add(struct ring_engine *engine, const struct sample *sample, u64 hits)
{
	bool used = false;

	if (unlikely(sample->event->index >= engine->rules.len || !hits))
		return true;
	vec_for_each(rule, &engine->rules.at[sample->event->index]) {
		/* A forwarded sample's event has its index in another list. */
		if (unlikely((*rule)->event != sample->event))
			return true;
		if ((*rule)->steps)
			used |= ring_pair(engine, *rule, sample);
		else
			ring_update(engine, *rule, sample, sample->stack, hits);
	}
	return used || !engine->starts || !engine->rules.at[sample->event->index].len;
}

const struct tally *ring_engine_tally(const struct ring_engine *engine)
{
	return &engine->tally;
}
