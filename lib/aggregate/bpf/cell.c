// SPDX-License-Identifier: GPL-2.0-only
/* Compiles a rule's filter and cell. That only writes to the stack, so a fault at any point changes nothing. */
#include "aggregate/bpf/builder.h"
#include "expr/expr.h"

static const struct bpf_layout *layout_of(const struct bpf_builder *builder)
{
	return &builder->setting->maps->layout;
}

static void emit_save(struct bpf_builder *builder, s16 offset, u8 reg)
{
	emit_store(&builder->code, 8, BPF_REG_10, offset, reg);
}

static int emit_number(struct bpf_builder *builder, const struct expr *expr, s16 offset,
		       struct error *err)
{
	struct expr_bpf gen = bpf_generator(builder);
	int ret = expr_bpf_number(&gen, expr, err);

	emit_save(builder, offset, BPF_REG_0);
	return ret;
}

/* Fills bpf_layout_size() bytes, and leaves in r0 whether the text was cut. */
static int emit_text(struct bpf_builder *builder, const struct expr *expr, s16 offset,
		     struct error *err)
{
	unsigned int nr_arguments = expr_deferred_arguments(expr);
	struct expr_bpf gen = bpf_generator(builder);

	if (!nr_arguments)
		return expr_bpf_text(&gen, expr, BPF_REG_10, offset, bpf_layout_size(expr), err);
	for (unsigned int i = 0; i < nr_arguments; i++) {
		int ret = expr_bpf_argument(&gen, expr, i, err);

		if (ret)
			return ret;
		emit_save(builder, offset + i * sizeof(u64), BPF_REG_0);
	}
	emit_mov_imm(&builder->code, BPF_REG_0, 0);
	return 0;
}

static int emit_key_part(struct bpf_builder *builder, const struct plan_key *part,
			 const struct expr *expr, struct error *err)
{
	struct bpf_code *code = &builder->code;
	s16 offset = builder->key + part->offset;
	u32 size = bpf_layout_size(expr);
	int ret;

	if (part->kind != EXPR_TEXT)
		return emit_number(builder, expr, offset, err);
	ret = emit_text(builder, expr, offset, err);
	if (expr_max_text_len(expr) > PLAN_MAX_TEXT) {
		s16 cut = builder->key + offsetof(struct cell_id, cut);

		emit_load(code, 2, BPF_REG_1, BPF_REG_10, cut);
		emit_alu(code, BPF_OR, BPF_REG_1, BPF_REG_0);
		emit_store(code, 2, BPF_REG_10, cut, BPF_REG_1);
	}
	emit_zero(code, BPF_REG_10, offset + size, part->size - size);
	return ret;
}

/* For the value in r0. */
static void emit_distribution(struct bpf_builder *builder, enum expr_kind kind)
{
	struct bpf_code *code = &builder->code;
	s16 maxima = builder->value + layout_of(builder)->maxima_offset;

	emit_mov_imm(code, BPF_REG_1, cell_rank_mask(kind));
	emit_alu(code, BPF_XOR, BPF_REG_1, BPF_REG_0);
	emit_save(builder, maxima + CELL_HIGHEST * sizeof(u64), BPF_REG_1);
	emit_alu_imm(code, BPF_XOR, BPF_REG_1, -1);
	emit_save(builder, maxima + CELL_LOWEST * sizeof(u64), BPF_REG_1);
	if (kind == EXPR_SIGNED) {
		emit_mov(code, BPF_REG_1, BPF_REG_0);
		emit_alu_imm(code, BPF_ARSH, BPF_REG_1, 63);
		emit_save(builder, builder->sign, BPF_REG_1);
	}
	emit_save(builder, builder->number, BPF_REG_0);
}

static int emit_numbers(struct bpf_builder *builder, const struct plan_rule *rule,
			struct error *err)
{
	const struct bpf_layout *layout = layout_of(builder);

	/* Zero is neutral in the sums and maxima that only other rules use. */
	emit_zero(&builder->code, BPF_REG_10, builder->value + sizeof(u64),
		  layout->labels_offset - sizeof(u64));
	if (layout->has_buckets) {
		emit_zero(&builder->code, BPF_REG_10, builder->number, sizeof(u64));
		emit_zero(&builder->code, BPF_REG_10, builder->sign, sizeof(u64));
	}
	vec_for_each(update, &rule->updates) {
		const struct plan_value *value = &layout->plan->values.at[update->value];
		int ret;

		if (value->op != PLAN_SUM && value->op != PLAN_DISTRIBUTION)
			continue;
		ret = emit_number(builder, update->expr,
				  builder->value + bpf_layout_offset(layout, rule, update), err);
		if (ret)
			return ret;
		if (value->op == PLAN_DISTRIBUTION)
			emit_distribution(builder, value->kind);
	}
	return 0;
}

int bpf_emit_labels(struct bpf_builder *builder, unsigned int index, struct error *err)
{
	const struct bpf_layout *layout = layout_of(builder);
	const struct plan_rule *rule = layout->plan->rules.at[index];
	u32 end = layout->labels_offset;

	builder->event = rule->event;
	vec_for_each(update, &rule->updates) {
		int ret;

		if (bpf_layout_op(layout, update) != PLAN_LABEL)
			continue;
		ret = emit_text(builder, update->expr, builder->value + end, err);
		if (ret)
			return ret;
		end += bpf_layout_size(update->expr);
	}
	emit_zero(&builder->code, BPF_REG_10, builder->value + end, layout->value_size - end);
	return 0;
}

bool bpf_labels_can_wait(const struct bpf_builder *builder, unsigned int index)
{
	__cleanup(bpf_builder_free) struct bpf_builder trial;
	__autoerror struct error ignored = {};

	bpf_builder_init(&trial, builder->setting, builder->raw, NULL);
	if (bpf_emit_labels(&trial, index, &ignored))
		return false;
	vec_for_each(target, &trial.code.targets)
		if (*target == trial.faulted)
			return false;
	return true;
}

int bpf_emit_filter(struct bpf_builder *builder, struct error *err)
{
	const struct event *event = builder->event;
	struct expr_bpf gen = bpf_generator(builder);

	if (event->cpus)
		bpf_emit_cpu_test(builder, event->cpus);
	if (event->filter)
		return expr_bpf_condition(&gen, event->filter, builder->done, err);
	if (event->filter_text)
		return error_system(err, -EOPNOTSUPP, "only ftrace can evaluate the filter '%s'",
				    event->filter_text);
	return 0;
}

int bpf_emit_cell(struct bpf_builder *builder, unsigned int index, bool with_labels,
		  struct error *err)
{
	const struct bpf_layout *layout = layout_of(builder);
	const struct plan_rule *rule = layout->plan->rules.at[index];
	int ret = 0;

	/* The whole id in one little-endian store, which the load that follows need not wait for. */
	emit_store_imm(&builder->code, 8, BPF_REG_10, builder->key, index + 1);
	for (size_t i = 0; !ret && i < rule->keys.len; i++)
		ret = emit_key_part(builder, &layout->keys[i], rule->keys.at[i], err);
	if (!ret)
		ret = emit_numbers(builder, rule, err);
	if (!ret && with_labels)
		ret = bpf_emit_labels(builder, index, err);
	return ret;
}
