// SPDX-License-Identifier: GPL-2.0-only
/* Evaluates all of a rule's expressions before it touches the table, so a fault changes nothing. */
#include "aggregate/ring_engine.h"

/* What one update will add. */
struct operand {
	u64 number;
	size_t text_len;
	char text[PLAN_MAX_TEXT];
};

struct ring_engine {
	const struct plan *plan;
	struct table *table;
	VEC(const struct plan_rule *) rules; /* by event.index */
	struct tally tally;
	char *fault;
	struct operand *operands;
	char key[PLAN_MAX_KEY_BYTES];
};

struct ring_engine *ring_engine_new(const struct plan *plan, struct table *table)
{
	struct ring_engine *engine = NEW(struct ring_engine);
	size_t most_updates = 0;

	engine->plan = plan;
	engine->table = table;
	vec_for_each(rule, &plan->rules) {
		while (engine->rules.len <= (*rule)->event->index)
			vec_push(&engine->rules, NULL);
		engine->rules.at[(*rule)->event->index] = *rule;
		most_updates = MAX(most_updates, (*rule)->updates.len);
	}
	engine->operands = xcalloc(most_updates, sizeof(*engine->operands));
	return engine;
}

void ring_engine_free(struct ring_engine *engine)
{
	if (!engine)
		return;
	vec_free(&engine->rules);
	free(engine->operands);
	free(engine->fault);
	free(engine);
}

static inline bool evaluate(struct ring_engine *engine, struct expr *expr,
			    const struct sample *sample, struct expr_value *value)
{
	if (likely(expr_eval(expr, &sample->input, value) >= 0))
		return true;
	if (!engine->fault) {
		engine->fault = xasprintf("%s in '%s'", expr_fault(expr), expr_text(expr));
		engine->tally.fault = engine->fault;
	}
	return false;
}

static bool evaluate_key(struct ring_engine *engine, const struct plan_rule *rule,
			 const struct sample *sample, bool *cut)
{
	for (size_t i = 0; i < rule->keys.len; i++) {
		const struct plan_key *part = &engine->plan->keys[i];
		char *at = engine->key + part->offset;
		struct expr_value value;
		size_t len;

		if (!evaluate(engine, rule->keys.at[i], sample, &value))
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
		if (!evaluate(engine, update->expr, sample, &value))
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

void ring_engine_add(struct ring_engine *engine, const struct sample *sample, u64 hits)
{
	unsigned int index = sample->event->index;
	const struct plan_rule *rule = index < engine->rules.len ? engine->rules.at[index] : NULL;
	union table_value *row;
	bool cut = false;

	/* A forwarded sample's event has its index in another list. */
	if (unlikely(!rule || rule->event != sample->event || !hits))
		return;
	if (unlikely(!evaluate_key(engine, rule, sample, &cut) ||
		     !evaluate_operands(engine, rule, sample))) {
		engine->tally.faulted += hits;
		return;
	}
	plan_put_stack(engine->plan, engine->key, sample->stack);
	row = table_row(engine->table, engine->key);
	if (unlikely(!row)) {
		engine->tally.overflowed += hits;
		return;
	}
	update_row(engine, rule, row, hits);
	engine->tally.events += hits;
	if (unlikely(cut))
		engine->tally.cut += hits;
}

const struct tally *ring_engine_tally(const struct ring_engine *engine)
{
	return &engine->tally;
}
