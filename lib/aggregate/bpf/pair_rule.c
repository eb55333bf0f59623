// SPDX-License-Identifier: GPL-2.0-only
/*
 * Compiles the steps that aggregate/pairing.h describes. A plan that keeps hits works in a scratch buffer,
 * with the hit as the end of a struct pair_message; from there it is sent, or stored as a start.
 */
#include "aggregate/bpf/pairing.h"

struct step {
	struct bpf_builder *builder;
	struct bpf_code *code;
	const struct bpf_layout *layout;
	const struct plan_pairing *pairing;
	const struct pair_steps *steps;
	unsigned int index; /* of the rule */
	bool keeps_hits;
	struct error *err;
};

static void emit_get(const struct step *step, u8 reg, enum pair_variable variable)
{
	emit_load(step->code, 8, reg, BPF_REG_10, pair_variable_at(step->builder, variable));
}

static void emit_set(const struct step *step, enum pair_variable variable, u8 reg)
{
	emit_store(step->code, 8, BPF_REG_10, pair_variable_at(step->builder, variable), reg);
}

static int emit_value(const struct step *step, const struct expr *expr)
{
	struct expr_bpf gen = bpf_generator(step->builder);

	return expr_bpf_number(&gen, expr, step->err);
}

static int emit_condition(const struct step *step, const struct expr *expr, bpf_label if_false)
{
	struct expr_bpf gen = bpf_generator(step->builder);

	if (expr)
		return expr_bpf_condition(&gen, expr, if_false, step->err);
	emit_goto(step->code, if_false);
	return 0;
}

/* Other code uses the same register. */
static void emit_recall_scratch(struct bpf_builder *builder)
{
	emit_load(&builder->code, 8, REG_SCRATCH, BPF_REG_10, builder->pair.scratch);
}

static int emit_key(const struct step *step)
{
	int ret = 0;

	if (step->steps->key) {
		ret = emit_value(step, step->steps->key);
	} else if (step->pairing->keys == PAIR_BY_CPU) {
		emit_call(step->code, BPF_FUNC_get_smp_processor_id);
	} else {
		bpf_emit_task_ids(step->builder);
		emit_extend(step->code, BPF_REG_0, sizeof(pid_t), false);
	}
	emit_set(step, PAIR_KEY, BPF_REG_0);
	return ret;
}

/* Falls through for an outlier. Leaves r0 alone. */
static void emit_outlier_test(const struct step *step, bpf_label ordinary)
{
	struct bpf_code *code = step->code;
	bpf_label outlier = bpf_code_label(code);

	emit_get(step, BPF_REG_1, PAIR_TAG);
	emit_jump_imm(code, BPF_JSLT, BPF_REG_1, 0, ordinary);
	emit_get(step, BPF_REG_1, PAIR_DELAY);
	emit_mov_imm(code, BPF_REG_2, step->pairing->lower_ns);
	emit_jump(code, BPF_JLT, BPF_REG_1, BPF_REG_2, outlier);
	emit_mov_imm(code, BPF_REG_2, step->pairing->than_ns ?: UINT64_MAX);
	emit_jump(code, BPF_JLE, BPF_REG_1, BPF_REG_2, ordinary);
	bpf_code_bind(code, outlier);
}

/* Copies all that the pair would need, since the start is gone by then. */
static void emit_look_up(const struct step *step)
{
	struct bpf_builder *builder = step->builder;
	struct bpf_code *code = step->code;
	bpf_label end = bpf_code_label(code);

	emit_zero(code, BPF_REG_10, pair_variable_at(builder, PAIR_PENDING),
		  (NR_PAIR_VARIABLES - PAIR_PENDING) * sizeof(u64));
	bpf_emit_find_start(builder, end);
	emit_store_imm(code, 8, BPF_REG_10, pair_variable_at(builder, PAIR_PENDING), 1);
	emit_load(code, 8, BPF_REG_1, BPF_REG_0, START_AT(tag));
	emit_set(step, PAIR_TAG, BPF_REG_1);
	if (step->steps->pair_if && step->layout->plan->by_stack)
		emit_copy(code, BPF_REG_10, builder->key + step->layout->digest_offset, BPF_REG_0,
			  START_AT(digest), sizeof(struct stack_digest));

	emit_load(code, 8, BPF_REG_1, BPF_REG_10, builder->pair.now);
	emit_load(code, 8, BPF_REG_2, BPF_REG_0, START_AT(time_ns));
	emit_jump(code, BPF_JLE, BPF_REG_1, BPF_REG_2, end);
	emit_alu(code, BPF_SUB, BPF_REG_1, BPF_REG_2);
	emit_set(step, PAIR_DELAY, BPF_REG_1);
	if (step->steps->pair_if && step->keeps_hits) {
		emit_outlier_test(step, end);
		emit_recall_scratch(builder);
		emit_copy(code, REG_SCRATCH, PAIR_AT(starts), BPF_REG_0, 0,
			  step->layout->start_size);
	}
	bpf_code_bind(code, end);
}

/* A hit takes its stack at most once, and only if a rule turns out to need it. */
static int emit_own_stack(const struct step *step, bool is_start)
{
	struct bpf_builder *builder = step->builder;
	struct bpf_code *code = step->code;
	bpf_label end = bpf_code_label(code);
	int ret;

	if (!event_has_stack(builder->event))
		return 0;
	if (is_start && !step->layout->plan->by_stack) {
		emit_load(code, 8, BPF_REG_1, BPF_REG_10, builder->pair.start + START_AT(tag));
		emit_jump_imm(code, BPF_JSLT, BPF_REG_1, 0, end);
	}
	emit_load(code, 8, BPF_REG_1, BPF_REG_10, builder->pair.start + START_AT(digest));
	emit_jump_imm(code, BPF_JNE, BPF_REG_1, 0, end);
	ret = bpf_emit_stack(builder, step->index, builder->pair.start + START_AT(digest),
			     step->err);
	bpf_code_bind(code, end);
	return ret;
}

static s16 own_start_in_scratch(const struct step *step)
{
	return PAIR_AT(starts) + step->layout->start_size;
}

static void emit_move_to_scratch(const struct step *step)
{
	emit_recall_scratch(step->builder);
	emit_copy(step->code, REG_SCRATCH, own_start_in_scratch(step), BPF_REG_10,
		  step->builder->pair.start, START_AT(hit));
}

static int emit_keep_hit(const struct step *step)
{
	return bpf_emit_keep_hit(step->builder, step->index,
				 own_start_in_scratch(step) + START_AT(hit), step->err);
}

static int emit_send_outlier(const struct step *step, bpf_label end)
{
	struct bpf_builder *builder = step->builder;
	struct bpf_code *code = step->code;
	int ret;

	emit_outlier_test(step, end);
	ret = emit_own_stack(step, false);
	emit_move_to_scratch(step);
	ret = ret ?: emit_keep_hit(step);
	emit_mov(code, BPF_REG_1, REG_CONTEXT);
	emit_mov(code, BPF_REG_2, REG_SCRATCH);
	emit_get(step, BPF_REG_3, PAIR_KEY);
	emit_mov_imm(code, BPF_REG_4,
		     step->layout->start_size + bpf_layout_hit_size(step->layout, builder->event));
	emit_mov(code, BPF_REG_5, REG_CACHE);
	builder->constants.rule = step->index;
	bpf_emit_routine(builder, "send_outlier");
	return ret;
}

static int emit_pair(const struct step *step, bpf_label end)
{
	struct bpf_builder *builder = step->builder;
	bool late_labels = bpf_labels_can_wait(builder, step->index);
	int ret = bpf_emit_cell(builder, step->index, !late_labels, step->err);

	builder->done = bpf_code_label(step->code);
	ret = ret ?: bpf_emit_add_cell(builder, step->index, late_labels, step->err);
	bpf_code_bind(step->code, builder->done);
	if (step->keeps_hits)
		ret = ret ?: emit_send_outlier(step, end);
	emit_goto(step->code, end);
	return ret;
}

static void emit_unpaired(const struct step *step, bpf_label label, s16 counter, bpf_label next)
{
	bpf_code_bind(step->code, label);
	bpf_emit_unpaired(step->builder, counter, BPF_REG_10,
			  pair_variable_at(step->builder, PAIR_TAG));
	emit_goto(step->code, next);
}

static int emit_end_step(const struct step *step)
{
	struct bpf_builder *builder = step->builder;
	struct bpf_code *code = step->code;
	bpf_label discarded = bpf_code_label(code), zero_length = bpf_code_label(code);
	bpf_label undecided = bpf_code_label(code), end = bpf_code_label(code);
	bpf_label faulted = builder->faulted;
	int ret;

	emit_get(step, BPF_REG_1, PAIR_PENDING);
	emit_jump_imm(code, BPF_JEQ, BPF_REG_1, 0, end);
	ret = emit_condition(step, step->steps->end_if, end);
	bpf_emit_take_start(builder, end);

	builder->faulted = undecided;
	ret = ret ?: emit_condition(step, step->steps->pair_if, discarded);
	builder->faulted = faulted;
	emit_get(step, BPF_REG_1, PAIR_DELAY);
	emit_jump_imm(code, BPF_JEQ, BPF_REG_1, 0, zero_length);
	if (step->steps->pair_if)
		ret = ret ?: emit_pair(step, end);

	emit_unpaired(step, undecided, offsetof(struct bpf_cache, discarded), faulted);
	emit_unpaired(step, zero_length, offsetof(struct bpf_cache, zero_length), end);
	emit_unpaired(step, discarded, offsetof(struct bpf_cache, discarded), end);
	bpf_code_bind(code, end);
	return ret;
}

static int emit_start_step(const struct step *step, bpf_label end)
{
	struct bpf_builder *builder = step->builder;
	struct bpf_code *code = step->code;
	bpf_label store = bpf_code_label(code);
	int ret = emit_condition(step, step->steps->start_if, end);

	if (step->steps->key && step->pairing->keys == PAIR_BY_THREAD &&
	    builder->setting->target->kind == TARGET_TASKS) {
		emit_get(step, BPF_REG_0, PAIR_KEY);
		bpf_emit_membership(builder);
		emit_jump_imm(code, BPF_JEQ, BPF_REG_1, 0, end);
	}
	if (step->steps->tag)
		ret = ret ?: emit_value(step, step->steps->tag);
	else
		emit_mov_imm(code, BPF_REG_0, 0);
	emit_store(code, 8, BPF_REG_10, builder->pair.start + START_AT(tag), BPF_REG_0);
	ret = ret ?: emit_own_stack(step, true);
	if (!step->keeps_hits) {
		bpf_emit_store_start(builder, BPF_REG_10, builder->pair.start);
		return ret;
	}
	emit_move_to_scratch(step);
	emit_load(code, 8, BPF_REG_1, BPF_REG_10, builder->pair.start + START_AT(tag));
	emit_jump_imm(code, BPF_JSLT, BPF_REG_1, 0, store);
	ret = ret ?: emit_keep_hit(step);
	bpf_code_bind(code, store);
	bpf_emit_store_start(builder, REG_SCRATCH, own_start_in_scratch(step));
	return ret;
}

static bool reads_pair(const struct expr *expr)
{
	return expr && expr_reads(expr, EXPR_PAIR);
}

static int emit_rule(const struct step *step)
{
	const struct pair_steps *steps = step->steps;
	struct bpf_builder *builder = step->builder;
	bpf_label end = bpf_code_label(step->code);
	int ret;

	builder->faulted = bpf_code_label(step->code);
	ret = emit_key(step);
	if (steps->end_if || reads_pair(steps->start_if) || reads_pair(steps->tag))
		emit_look_up(step);
	if (steps->end_if)
		ret = ret ?: emit_end_step(step);
	if (steps->start_if)
		ret = ret ?: emit_start_step(step, end);
	emit_goto(step->code, end);

	bpf_code_bind(step->code, builder->faulted);
	bpf_emit_count(builder, offsetof(struct bpf_cache, faulted));
	bpf_code_bind(step->code, end);
	return ret;
}

static void emit_begin(struct step *step, bpf_label no_scratch)
{
	struct bpf_builder *builder = step->builder;
	struct bpf_code *code = step->code;

	emit_call(code, BPF_FUNC_ktime_get_ns);
	emit_store(code, 8, BPF_REG_10, builder->pair.now, BPF_REG_0);
	emit_zero(code, BPF_REG_10, builder->pair.start + START_AT(tag),
		  START_AT(hit) - START_AT(tag));
	/* The verifier cannot tell that a pair is formed only where this was filled. */
	if (step->layout->plan->by_stack)
		emit_zero(code, BPF_REG_10, builder->key + step->layout->digest_offset,
			  sizeof(struct stack_digest));
	if (step->keeps_hits) {
		bpf_emit_routine(builder, "take_scratch");
		emit_jump_imm(code, BPF_JEQ, BPF_REG_0, 0, no_scratch);
		emit_mov(code, REG_SCRATCH, BPF_REG_0);
		builder->live |= 1U << REG_SCRATCH;
		emit_store(code, 8, BPF_REG_10, builder->pair.scratch, REG_SCRATCH);
	}
}

int bpf_emit_pairing(struct bpf_builder *builder, unsigned int first, struct error *err)
{
	const struct bpf_layout *layout = &builder->setting->maps->layout;
	const struct plan *plan = layout->plan;
	struct step step = { builder, &builder->code, layout, &plan->pairing, .err = err };
	bpf_label done = builder->done, faulted = builder->faulted;
	bpf_label no_scratch = bpf_code_label(step.code);
	unsigned int live = builder->live;
	int ret;

	builder->event = plan->rules.at[first]->event;
	step.keeps_hits = pairing_keeps_samples(step.pairing);
	ret = bpf_emit_filter(builder, err);
	emit_begin(&step, no_scratch);
	for (step.index = first; !ret && step.index < plan->rules.len; step.index++) {
		step.steps = plan->rules.at[step.index]->steps;
		if (plan->rules.at[step.index]->event == builder->event)
			ret = emit_rule(&step);
	}
	builder->live = live;
	builder->done = done;
	builder->faulted = faulted;
	if (step.keeps_hits) {
		emit_recall_scratch(builder);
		emit_store_imm(step.code, 8, REG_SCRATCH, offsetof(struct scratch, busy), 0);
	}
	emit_goto(step.code, done);
	bpf_code_bind(step.code, no_scratch);
	bpf_emit_loss(builder, offsetof(struct bpf_cache, missed));
	return ret;
}
