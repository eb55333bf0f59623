// SPDX-License-Identifier: GPL-2.0-only
/*
 * Compiles the steps that pairing.h describes. A plan that keeps hits works in a draft, where the
 * hit stands as the end of a struct pair_message; from there it is sent, or stored as a start.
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
static void emit_recall_draft(struct bpf_builder *builder)
{
	emit_load(&builder->code, 8, REG_DRAFT, BPF_REG_10, builder->pair.draft);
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
		emit_recall_draft(builder);
		emit_copy(code, REG_DRAFT, PAIR_AT(starts), BPF_REG_0, 0, step->layout->start_size);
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

static s16 own_start_in_draft(const struct step *step)
{
	return PAIR_AT(starts) + step->layout->start_size;
}

static void emit_move_to_draft(const struct step *step)
{
	emit_recall_draft(step->builder);
	emit_copy(step->code, REG_DRAFT, own_start_in_draft(step), BPF_REG_10,
		  step->builder->pair.start, START_AT(hit));
}

static int emit_keep_hit(const struct step *step)
{
	return bpf_emit_keep_hit(step->builder, step->index,
				 own_start_in_draft(step) + START_AT(hit), step->err);
}

static int emit_send_outlier(const struct step *step, bpf_label end)
{
	struct bpf_builder *builder = step->builder;
	struct bpf_code *code = step->code;
	int ret;

	emit_outlier_test(step, end);
	ret = emit_own_stack(step, false);
	emit_move_to_draft(step);
	ret = ret ?: emit_keep_hit(step);
	emit_copy(code, REG_DRAFT, PAIR_AT(key), BPF_REG_10, pair_variable_at(builder, PAIR_KEY),
		  sizeof(u64));
	emit_call(code, BPF_FUNC_ktime_get_ns);
	emit_store(code, 8, REG_DRAFT, PAIR_AT(sent_ns), BPF_REG_0);
	emit_mov_imm(code, BPF_REG_5,
		     offsetof(struct pair_message, starts) + step->layout->start_size +
			     bpf_layout_hit_size(step->layout, builder->event));
	bpf_emit_send(builder, MESSAGE_PAIR, step->index);
	emit_jump_imm(code, BPF_JEQ, BPF_REG_0, 0, end);
	bpf_emit_count(builder, offsetof(struct bpf_cache, unshown));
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

static void emit_unpaired(const struct step *step, bpf_label label, enum unpaired why,
			  bpf_label next)
{
	bpf_code_bind(step->code, label);
	bpf_emit_unpaired(step->builder, why, BPF_REG_10,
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
	bpf_emit_take_start(builder, false, end);

	builder->faulted = undecided;
	ret = ret ?: emit_condition(step, step->steps->pair_if, discarded);
	builder->faulted = faulted;
	emit_get(step, BPF_REG_1, PAIR_DELAY);
	emit_jump_imm(code, BPF_JEQ, BPF_REG_1, 0, zero_length);
	if (step->steps->pair_if)
		ret = ret ?: emit_pair(step, end);

	emit_unpaired(step, undecided, UNPAIRED_DISCARDED, faulted);
	emit_unpaired(step, zero_length, UNPAIRED_ZERO_LENGTH, end);
	emit_unpaired(step, discarded, UNPAIRED_DISCARDED, end);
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
	emit_move_to_draft(step);
	emit_load(code, 8, BPF_REG_1, BPF_REG_10, builder->pair.start + START_AT(tag));
	emit_jump_imm(code, BPF_JSLT, BPF_REG_1, 0, store);
	ret = ret ?: emit_keep_hit(step);
	bpf_code_bind(code, store);
	bpf_emit_store_start(builder, REG_DRAFT, own_start_in_draft(step));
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

void bpf_reserve_pair_frame(struct bpf_builder *builder)
{
	struct pair_frame *frame = &builder->pair;
	struct bpf_code *code = &builder->code;

	frame->variables = bpf_code_stack(code, NR_PAIR_VARIABLES * sizeof(u64));
	frame->start = bpf_code_stack(code, START_AT(hit));
	frame->now = frame->start + START_AT(time_ns);
	frame->draft = bpf_code_stack(code, sizeof(u64));
}

static void emit_begin(struct step *step, bpf_label no_draft)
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
		bpf_emit_take_draft(builder, no_draft);
		emit_store(code, 8, BPF_REG_10, builder->pair.draft, REG_DRAFT);
	}
}

int bpf_emit_pairing(struct bpf_builder *builder, unsigned int first, struct error *err)
{
	const struct bpf_layout *layout = &builder->setting->maps->layout;
	const struct plan *plan = layout->plan;
	struct step step = { builder, &builder->code, layout, &plan->pairing, .err = err };
	bpf_label done = builder->done, faulted = builder->faulted;
	bpf_label no_draft = bpf_code_label(step.code);
	int ret;

	builder->event = plan->rules.at[first]->event;
	step.keeps_hits = pairing_keeps_samples(step.pairing);
	ret = bpf_emit_filter(builder, err);
	emit_begin(&step, no_draft);
	for (step.index = first; !ret && step.index < plan->rules.len; step.index++) {
		step.steps = plan->rules.at[step.index]->steps;
		if (plan->rules.at[step.index]->event == builder->event)
			ret = emit_rule(&step);
	}
	builder->done = done;
	builder->faulted = faulted;
	if (step.keeps_hits) {
		emit_recall_draft(builder);
		bpf_emit_return_draft(builder);
	}
	emit_goto(step.code, done);
	bpf_code_bind(step.code, no_draft);
	bpf_emit_loss(builder, offsetof(struct bpf_cache, missed));
	return ret;
}

int bpf_emit_thread_end(struct bpf_builder *builder, bool spares_marks)
{
	struct bpf_code *code = &builder->code;
	bpf_label none = bpf_code_label(code);
	int ret;

	emit_load(code, 8, BPF_REG_0, REG_CONTEXT, 0);
	ret = bpf_emit_member(builder, BPF_REG_0, KERNEL_TASK, "pid");
	emit_store(code, 8, BPF_REG_10, pair_variable_at(builder, PAIR_KEY), BPF_REG_0);
	bpf_emit_find_start(builder, none);
	if (spares_marks) {
		emit_load(code, 8, BPF_REG_1, BPF_REG_0, START_AT(tag));
		emit_jump_imm(code, BPF_JSLT, BPF_REG_1, 0, builder->done);
	}
	bpf_emit_unpaired(builder, UNPAIRED_THREAD_EXITED, BPF_REG_0, START_AT(tag));
	bpf_code_bind(code, none);
	bpf_emit_take_start(builder, true, builder->done);
	emit_goto(code, builder->done);
	return ret;
}
