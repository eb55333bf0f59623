// SPDX-License-Identifier: GPL-2.0-only
/* Gives each sample to the rules of its event. */
#include "aggregate/ring_private.h"
#include "aggregate/starts.h"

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
