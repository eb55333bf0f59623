// SPDX-License-Identifier: GPL-2.0-only
/* The steps of a pairing rule, and all the ways for a start to go unpaired. */
#include "aggregate/pairing.h"
#include "aggregate/ring_private.h"
#include "aggregate/starts.h"

/* One rule at work on one hit. */
struct step {
	struct ring_engine *engine;
	const struct plan_rule *rule;
	struct sample hit; /* with the variables */
	u64 variables[NR_PAIR_VARIABLES];
	struct pair_start
		*start; /* it stays in the table meanwhile, so that its slot can be reused */
	bool taken, faulted, used;
};

static inline u64 age_at(const struct pair_start *start, u64 time_ns)
{
	return time_ns > start->time_ns ? time_ns - start->time_ns : 0;
}

static void tell_unpaired(struct ring_engine *engine, const struct pair_start *start,
			  enum unpaired why, u64 time_ns)
{
	const struct pair_hooks *hooks = &engine->plan->pairing.hooks;

	if (pair_is_mark(start))
		return;
	engine->tally.unpaired[why]++;
	if (hooks->unpaired)
		hooks->unpaired(hooks->arg, start, why, age_at(start, time_ns));
}

/* Drops @start and those around it, up to but without @kept. */
static void drop_until(struct ring_engine *engine, struct pair_start *start,
		       const struct pair_start *kept, enum unpaired why, u64 time_ns)
{
	for (struct pair_start *outer; start != kept; start = outer) {
		outer = start->outer;
		tell_unpaired(engine, start, why, time_ns);
		starts_remove(engine->starts, start);
	}
}

static void drop(struct ring_engine *engine, u64 key, enum unpaired why, u64 time_ns)
{
	drop_until(engine, starts_find(engine->starts, key), NULL, why, time_ns);
}

static inline void look_at(struct step *step, struct pair_start *start)
{
	step->start = start;
	step->variables[PAIR_PENDING] = start != NULL;
	step->variables[PAIR_TAG] = start ? start->tag : 0;
	step->variables[PAIR_DELAY] = start ? age_at(start, step->hit.time_ns) : 0;
}

/* 0 without @expr, and from a fault on. */
static inline u64 evaluate(struct step *step, struct expr *expr)
{
	struct expr_value value;

	if (!expr || unlikely(step->faulted))
		return 0;
	if (likely(ring_evaluate(step->engine, expr, &step->hit, &value)))
		return value.number;
	step->engine->tally.faulted++;
	step->faulted = true;
	return 0;
}

static void form_pair(struct step *step)
{
	const struct plan_pairing *pairing = &step->engine->plan->pairing;
	u64 delay_ns = step->variables[PAIR_DELAY];
	bool outlier =
		!pair_is_mark(step->start) &&
		(delay_ns < pairing->lower_ns || (pairing->than_ns && delay_ns > pairing->than_ns));

	step->used = true;
	step->faulted = !ring_update(step->engine, step->rule, &step->hit, step->start->stack, 1);
	if (unlikely(outlier || pairing->every_pair) && pairing->hooks.paired && !step->faulted)
		pairing->hooks.paired(
			pairing->hooks.arg,
			&(struct pair){ *step->start, &step->hit, step->rule, delay_ns, outlier });
}

static void end_step(struct step *step)
{
	const struct pair_steps *steps = step->rule->steps;

	step->taken = true;
	if (!evaluate(step, steps->pair_if))
		tell_unpaired(step->engine, step->start, UNPAIRED_DISCARDED, step->hit.time_ns);
	else if (unlikely(!step->variables[PAIR_DELAY]))
		tell_unpaired(step->engine, step->start, UNPAIRED_ZERO_LENGTH, step->hit.time_ns);
	else
		form_pair(step);
}

static size_t gap_index(const struct ring_engine *engine, int cpu)
{
	return engine->plan->pairing.keys == PAIR_BY_CPU ? cpu : 0;
}

static bool in_gap(const struct ring_engine *engine, const struct sample *sample)
{
	size_t index = gap_index(engine, sample->cpu);

	return index < engine->gap_ends_ns.len && sample->time_ns < engine->gap_ends_ns.at[index];
}

static bool is_watched(const struct step *step)
{
	const struct ring_engine *engine = step->engine;

	return !engine->watched.test || !step->rule->steps->key ||
	       engine->watched.test(engine->watched.arg, (pid_t)step->variables[PAIR_KEY]);
}

static inline bool may_start(struct step *step, s64 *tag)
{
	const struct pair_steps *steps = step->rule->steps;

	if (!evaluate(step, steps->start_if) || !is_watched(step))
		return false;
	*tag = evaluate(step, steps->tag);
	if (unlikely(step->faulted))
		return false;
	/* Nothing is pending in a gap, so nothing ends there either. */
	if (unlikely(in_gap(step->engine, &step->hit))) {
		step->engine->tally.unpaired[UNPAIRED_LOSS] += *tag >= 0;
		return false;
	}
	return true;
}

/* Returns whether it stored a start. */
static bool start_step(struct step *step)
{
	struct ring_engine *engine = step->engine;
	struct pair_start *start = step->start;
	s64 tag;

	if (!may_start(step, &tag))
		return false;
	if (!start)
		start = starts_add(engine->starts, step->variables[PAIR_KEY]);
	else if (!step->taken)
		tell_unpaired(engine, start, UNPAIRED_REPLACED, step->hit.time_ns);
	if (unlikely(!start)) {
		engine->tally.unpaired[UNPAIRED_REFUSED] += tag >= 0;
		return false;
	}
	starts_set(start, tag, &step->hit,
		   tag >= 0 && pairing_keeps_samples(&engine->plan->pairing));
	step->used |= tag >= 0;
	return true;
}

static void end_nested(struct step *step)
{
	struct pair_start *innermost = step->start;

	while (step->start && !evaluate(step, step->rule->steps->end_if))
		look_at(step, step->start->outer);
	if (!step->start)
		return;
	drop_until(step->engine, innermost, step->start, UNPAIRED_DISCARDED, step->hit.time_ns);
	end_step(step);
	starts_remove(step->engine->starts, step->start);
}

/* The return of a start that was left out would end one around it, so drop the outermost instead. */
static void limit_depth(struct step *step, struct pair_start *start)
{
	size_t depth = 1;

	for (; start->outer; start = start->outer)
		depth++;
	if (depth > PAIR_MAX_DEPTH)
		drop_until(step->engine, start, NULL, UNPAIRED_DISCARDED, step->hit.time_ns);
}

static void pair_nested(struct step *step)
{
	struct ring_engine *engine = step->engine;
	const struct plan_pairing *pairing = &engine->plan->pairing;
	u64 key = step->variables[PAIR_KEY];
	struct pair_start *start;
	s64 tag;

	if (step->rule->steps->end_if)
		end_nested(step);
	if (!may_start(step, &tag))
		return;
	tag = pairing->hooks.nest(pairing->hooks.arg, starts_find(engine->starts, key), tag);
	if (tag < 0)
		return;
	start = starts_add(engine->starts, key);
	if (unlikely(!start)) {
		engine->tally.unpaired[UNPAIRED_REFUSED]++;
		drop(engine, key, UNPAIRED_REFUSED, step->hit.time_ns);
		return;
	}
	starts_set(start, tag, &step->hit, pairing_keeps_samples(pairing));
	step->used = true;
	limit_depth(step, start);
}

static u64 find_key(struct step *step)
{
	if (step->rule->steps->key)
		return evaluate(step, step->rule->steps->key);
	return step->engine->plan->pairing.keys == PAIR_BY_CPU ? step->hit.cpu : step->hit.tid;
}

bool ring_pair(struct ring_engine *engine, const struct plan_rule *rule,
	       const struct sample *sample)
{
	struct step step = { engine, rule, *sample };

	engine->newest_ns = sample->time_ns;
	step.hit.input.pair = step.variables;
	step.variables[PAIR_KEY] = find_key(&step);
	look_at(&step, starts_find(engine->starts, step.variables[PAIR_KEY]));
	if (unlikely(engine->plan->pairing.hooks.nest)) {
		pair_nested(&step);
		return step.used;
	}
	if (step.start && evaluate(&step, rule->steps->end_if))
		end_step(&step);
	if (!start_step(&step) && step.taken)
		starts_remove(engine->starts, step.start);
	return step.used;
}

static void drop_all(struct ring_engine *engine, enum unpaired why, u64 time_ns)
{
	for (size_t left; (left = starts_count(engine->starts));)
		drop(engine, starts_at(engine->starts, left - 1)->key, why, time_ns);
}

void ring_engine_lose(struct ring_engine *engine, const struct loss *loss)
{
	size_t index = gap_index(engine, loss->cpu);

	if (!engine->starts)
		return;
	while (engine->gap_ends_ns.len <= index)
		vec_push(&engine->gap_ends_ns, 0);
	engine->gap_ends_ns.at[index] = MAX(engine->gap_ends_ns.at[index], loss->to_ns);
	if (engine->plan->pairing.keys == PAIR_BY_CPU)
		drop(engine, loss->cpu, UNPAIRED_LOSS, loss->from_ns);
	else
		drop_all(engine, UNPAIRED_LOSS, loss->from_ns);
}

void ring_engine_watch(struct ring_engine *engine, struct thread_test watched)
{
	if (engine->plan->pairing.keys == PAIR_BY_THREAD)
		engine->watched = watched;
}

void ring_engine_exit(struct ring_engine *engine, pid_t tid, u64 time_ns)
{
	const struct plan_pairing *pairing = &engine->plan->pairing;
	struct pair_start *start;

	if (!engine->starts || pairing->keys != PAIR_BY_THREAD)
		return;
	start = starts_find(engine->starts, tid);
	if (start && !(pairing->marks_outlive_exit && pair_is_mark(start)))
		drop(engine, tid, UNPAIRED_THREAD_EXITED, time_ns);
}

void ring_engine_stop(struct ring_engine *engine, u64 time_ns)
{
	if (engine->starts)
		drop_all(engine, UNPAIRED_NEVER_ENDED, MAX(time_ns, engine->newest_ns));
}

const struct starts *ring_engine_starts(const struct ring_engine *engine)
{
	return engine->starts;
}
