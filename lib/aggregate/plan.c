// SPDX-License-Identifier: GPL-2.0-only
/* Builds a plan, and settles the types of its keys and values. */
#include "aggregate/plan.h"

#include "aggregate/pairing.h"
#include "expr/expr.h"
#include "probe/probe_gate.h"

struct plan *plan_new(size_t max_rows)
{
	struct plan *plan = NEW(struct plan);

	plan->max_rows = max_rows;
	plan->pairing.max_starts = max_rows;
	return plan;
}

static void rule_free(struct plan_rule *rule)
{
	vec_for_each(key, &rule->keys)
		expr_free(*key);
	vec_for_each(update, &rule->updates)
		expr_freep(&update->expr);
	vec_free(&rule->keys);
	vec_free(&rule->updates);
	if (rule->steps)
		pair_steps_free(rule->steps);
	free(rule->steps);
	free(rule);
}

void plan_free(struct plan *plan)
{
	if (!plan)
		return;
	vec_for_each(rule, &plan->rules)
		rule_free(*rule);
	vec_free(&plan->rules);
	vec_free(&plan->values);
	free(plan);
}

unsigned int plan_add_value(struct plan *plan, enum plan_op op)
{
	enum expr_kind kind = op == PLAN_LABEL ? EXPR_TEXT : EXPR_UNSIGNED;

	vec_push(&plan->values, (struct plan_value){ op, kind });
	return plan->values.len - 1;
}

struct plan_rule *plan_add_rule(struct plan *plan, struct event *event)
{
	struct plan_rule *rule = NEW(struct plan_rule);

	rule->event = event;
	vec_push(&plan->rules, rule);
	return rule;
}

int plan_add_pair_rule(struct plan *plan, struct event *event, const struct pair_steps_text *text,
		       struct plan_rule **rule, struct error *err)
{
	plan->pairs = true;
	*rule = plan_add_rule(plan, event);
	(*rule)->steps = NEW(struct pair_steps);
	return pair_steps_compile(event, text, (*rule)->steps, err);
}

void plan_rule_key(struct plan_rule *rule, struct expr *expr)
{
	vec_push(&rule->keys, expr);
}

void plan_rule_update(struct plan_rule *rule, unsigned int value, struct expr *expr)
{
	vec_push(&rule->updates, (struct plan_update){ value, expr });
}

static bool is_text(const struct expr *expr)
{
	return expr_kind(expr) == EXPR_TEXT;
}

static const char *type_name(const struct expr *expr)
{
	return is_text(expr) ? "text" : "a number";
}

static const struct plan_rule *first_with_row(const struct plan *plan)
{
	vec_for_each(rule, &plan->rules)
		if (plan_rule_has_row(*rule))
			return *rule;
	return NULL;
}

static int settle_key(struct plan *plan, unsigned int part, struct error *err)
{
	const struct plan_rule *first = first_with_row(plan);
	const struct expr *model = first->keys.at[part];
	struct plan_key *key = &plan->keys[part];

	*key = (struct plan_key){ expr_kind(model), plan->key_size, sizeof(u64) };
	vec_for_each(rule, &plan->rules) {
		const struct expr *expr;

		if (!plan_rule_has_row(*rule))
			continue;
		expr = (*rule)->keys.at[part];
		if (is_text(expr) != is_text(model))
			return error_usage(
				err,
				"the key '%s' of %s is %s, but the key '%s' of %s is %s; "
				"give every event a key of the same type",
				expr_text(model), first->event->full_name, type_name(model),
				expr_text(expr), (*rule)->event->full_name, type_name(expr));
		if (is_text(expr)) {
			size_t len = MIN(expr_max_text_len(expr), PLAN_MAX_TEXT);

			key->size = MAX(key->size, roundup(len + 1, sizeof(u64)));
		} else if (expr_kind(expr) == EXPR_SIGNED) {
			key->kind = EXPR_SIGNED;
		}
	}
	plan->key_size += key->size;
	return 0;
}

static int settle_values(struct plan *plan, const struct plan_rule *rule, struct error *err)
{
	vec_for_each(update, &rule->updates) {
		struct plan_value *value = &plan->values.at[update->value];

		if (!update->expr)
			continue;
		if (is_text(update->expr) != (value->op == PLAN_LABEL))
			return error_usage(err, "%s: '%s' is %s; %s", rule->event->full_name,
					   expr_text(update->expr), type_name(update->expr),
					   value->op == PLAN_LABEL ?
						   "a name must be text, such as comm_get(pid)" :
						   "only a number can be added up");
		if (expr_kind(update->expr) == EXPR_SIGNED)
			value->kind = EXPR_SIGNED;
	}
	return 0;
}

int plan_finish(struct plan *plan, struct error *err)
{
	const struct plan_rule *first = first_with_row(plan);
	int r;

	plan->nr_keys = first ? first->keys.len : 0;
	plan->key_size = 0;
	vec_for_each(rule, &plan->rules) {
		plan->countable &= !probe_gate_drops((*rule)->event);
		if (!plan_rule_has_row(*rule))
			continue;
		if ((*rule)->keys.len != plan->nr_keys || plan->nr_keys > PLAN_MAX_KEYS)
			return error_usage(err,
					   "%s has %zu keys; give every event the same number, "
					   "at most %d",
					   (*rule)->event->full_name, (*rule)->keys.len,
					   PLAN_MAX_KEYS);
		r = settle_values(plan, *rule, err);
		if (r < 0)
			return r;
	}
	for (unsigned int part = 0; part < plan->nr_keys; part++) {
		r = settle_key(plan, part, err);
		if (r < 0)
			return r;
	}
	if (plan->by_stack)
		plan->key_size += sizeof(u64);
	return 0;
}
