// SPDX-License-Identifier: GPL-2.0-only
/* Compiles the step that adds the cell on the stack to the CPU's cache or to the shared map. */
#include "aggregate/bpf/builder.h"

/* 2^64 over the golden ratio: consecutive keys, such as system calls, land far apart. */
#define HASH_MULTIPLIER UINT64_C(0x9e3779b97f4a7c15)

#define SLOT_KEY ((s16)offsetof(struct bpf_cache, slots))

/* Negates @reg if the number is negative. */
static void emit_apply_sign(struct bpf_builder *builder, u8 reg)
{
	if (!builder->setting->maps->layout.has_negatives)
		return;
	emit_load(&builder->code, 8, BPF_REG_2, BPF_REG_10, builder->sign);
	emit_alu(&builder->code, BPF_XOR, reg, BPF_REG_2);
	emit_alu(&builder->code, BPF_SUB, reg, BPF_REG_2);
}

static void emit_bucket(struct bpf_builder *builder)
{
	struct bpf_code *code = &builder->code;

	emit_load(code, 8, BPF_REG_1, BPF_REG_10, builder->number);
	emit_apply_sign(builder, BPF_REG_1);
	bpf_emit_routine(builder, "bucket_of");
	emit_apply_sign(builder, BPF_REG_0);
	/* The whole id, since a load that spans two stores has to wait for both. */
	emit_alu_imm(code, BPF_LSH, BPF_REG_0, 8 * offsetof(struct cell_id, bucket));
	emit_load(code, 8, BPF_REG_1, BPF_REG_10, builder->key);
	emit_alu(code, BPF_OR, BPF_REG_0, BPF_REG_1);
	emit_store(code, 8, BPF_REG_10, builder->key, BPF_REG_0);
}

static void emit_find_slot(struct bpf_builder *builder, bpf_label other_key)
{
	const struct bpf_maps *maps = builder->setting->maps;
	struct bpf_code *code = &builder->code;

	emit_mov_imm(code, BPF_REG_2, HASH_MULTIPLIER);
	emit_load(code, 8, REG_SLOT, BPF_REG_10, builder->key);
	emit_alu(code, BPF_MUL, REG_SLOT, BPF_REG_2);
	for (u32 at = sizeof(u64); at < maps->layout.key_size; at += sizeof(u64)) {
		emit_load(code, 8, BPF_REG_1, BPF_REG_10, builder->key + at);
		emit_alu(code, BPF_ADD, REG_SLOT, BPF_REG_1);
		emit_alu(code, BPF_MUL, REG_SLOT, BPF_REG_2);
	}
	/*
	 * The verifier checks the rest again for each rule whose constants lead to a pointer, but
	 * it loses track of what passes through a map. If that is overwritten, any slot will do.
	 */
	if (builder->many_rules) {
		emit_store(code, 8, REG_CACHE, offsetof(struct bpf_cache, hash), REG_SLOT);
		emit_load(code, 8, REG_SLOT, REG_CACHE, offsetof(struct bpf_cache, hash));
	}
	emit_alu_imm(code, BPF_RSH, REG_SLOT, 64 - maps->slot_bits);
	emit_alu_imm(code, BPF_MUL, REG_SLOT, maps->slot_size);
	emit_alu(code, BPF_ADD, REG_SLOT, REG_CACHE);

	for (u32 at = 0; at < maps->layout.key_size; at += sizeof(u64)) {
		emit_load(code, 8, BPF_REG_1, BPF_REG_10, builder->key + at);
		emit_load(code, 8, BPF_REG_2, REG_SLOT, SLOT_KEY + at);
		emit_jump(code, BPF_JNE, BPF_REG_1, BPF_REG_2, other_key);
	}
}

static void emit_add_to_slot(struct bpf_builder *builder)
{
	const struct bpf_layout *layout = &builder->setting->maps->layout;
	struct bpf_code *code = &builder->code;
	s16 cell = SLOT_KEY + layout->key_size;

	emit_load(code, 8, BPF_REG_1, REG_SLOT, cell);
	emit_alu_imm(code, BPF_ADD, BPF_REG_1, 1);
	emit_store(code, 8, REG_SLOT, cell, BPF_REG_1);
	for (u32 at = sizeof(u64); at < layout->labels_offset; at += sizeof(u64)) {
		bpf_label next = bpf_code_label(code);

		emit_load(code, 8, BPF_REG_1, BPF_REG_10, builder->value + at);
		emit_load(code, 8, BPF_REG_2, REG_SLOT, cell + at);
		if (at < layout->maxima_offset)
			emit_alu(code, BPF_ADD, BPF_REG_1, BPF_REG_2);
		else
			emit_jump(code, BPF_JLE, BPF_REG_1, BPF_REG_2, next);
		emit_store(code, 8, REG_SLOT, cell + at, BPF_REG_1);
		bpf_code_bind(code, next);
	}
}

/* For the routines that start with these two arguments. */
static void emit_key_and_set(struct bpf_builder *builder)
{
	emit_address(&builder->code, BPF_REG_1, BPF_REG_10, builder->key);
	emit_mov(&builder->code, BPF_REG_2, REG_SET);
}

/* Falls through with the map's cell in r0. */
static void emit_find_cell(struct bpf_builder *builder, bpf_label absent)
{
	emit_key_and_set(builder);
	bpf_emit_routine(builder, "find_cell");
	emit_jump_imm(&builder->code, BPF_JEQ, BPF_REG_0, 0, absent);
}

/* Another program can interrupt this one, and want the same slot for a rule of its own. */
static void emit_claim_slot(struct bpf_builder *builder)
{
	struct bpf_code *code = &builder->code;

	emit_load(code, 8, BPF_REG_0, REG_SLOT, SLOT_KEY);
	emit_jump_imm(code, BPF_JNE, BPF_REG_0, 0, builder->done);
	emit_load(code, 8, BPF_REG_1, BPF_REG_10, builder->key);
	emit_compare_exchange(code, REG_SLOT, SLOT_KEY, BPF_REG_1);
	emit_jump_imm(code, BPF_JNE, BPF_REG_0, 0, builder->done);
	emit_copy(code, REG_SLOT, SLOT_KEY + sizeof(u64), BPF_REG_10, builder->key + sizeof(u64),
		  builder->setting->maps->layout.key_size - sizeof(u64));
}

/* To the cell that r0 points to, and goes to `done`. */
static void emit_add_to_cell(struct bpf_builder *builder, bool cached)
{
	const struct bpf_layout *layout = &builder->setting->maps->layout;
	struct bpf_code *code = &builder->code;
	s16 maxima = builder->value + layout->maxima_offset;

	emit_mov_imm(code, BPF_REG_1, 1);
	emit_atomic_add(code, 8, BPF_REG_0, 0, BPF_REG_1);
	for (u32 at = sizeof(u64); at < layout->maxima_offset; at += sizeof(u64)) {
		emit_load(code, 8, BPF_REG_1, BPF_REG_10, builder->value + at);
		emit_atomic_add(code, 8, BPF_REG_0, at, BPF_REG_1);
	}
	if (layout->has_buckets) {
		emit_address(code, BPF_REG_1, BPF_REG_0, layout->maxima_offset);
		emit_load(code, 8, BPF_REG_2, BPF_REG_10, maxima);
		emit_load(code, 8, BPF_REG_3, BPF_REG_10, maxima + sizeof(u64));
		bpf_emit_routine(builder, "raise_maxima");
	}
	/* Only a cell that is in the map gets a slot, so the map alone bounds them and has the labels. */
	if (cached)
		emit_claim_slot(builder);
	emit_goto(code, builder->done);
}

void bpf_emit_add_to_known_cell(struct bpf_builder *builder)
{
	const struct bpf_layout *layout = &builder->setting->maps->layout;
	bpf_label absent = bpf_code_label(&builder->code);

	if (layout->plan->pairs || layout->has_buckets)
		return;
	emit_find_cell(builder, absent);
	emit_add_to_cell(builder, false);
	bpf_code_bind(&builder->code, absent);
}

int bpf_emit_add_cell(struct bpf_builder *builder, unsigned int index, bool late_labels,
		      struct error *err)
{
	struct bpf_code *code = &builder->code;
	bpf_label shared = bpf_code_label(code), found = bpf_code_label(code);
	bpf_label absent = bpf_code_label(code);
	/* The cache relies on no two runs of a program overlapping on a CPU, as a uprobe's can. */
	bool cached = !event_is_uprobe(builder->event);
	unsigned int live = builder->live;
	int ret;

	if (builder->setting->maps->layout.has_buckets)
		emit_bucket(builder);
	if (cached) {
		emit_find_slot(builder, shared);
		emit_add_to_slot(builder);
		emit_goto(code, builder->done);
		builder->live |= 1U << REG_SLOT;
	}
	bpf_code_bind(code, shared);
	emit_find_cell(builder, absent);
	bpf_code_bind(code, found);
	emit_add_to_cell(builder, cached);

	bpf_code_bind(code, absent);
	ret = late_labels ? bpf_emit_labels(builder, index, err) : 0;
	emit_key_and_set(builder);
	emit_address(code, BPF_REG_3, BPF_REG_10, builder->value);
	emit_mov(code, BPF_REG_4, REG_CACHE);
	bpf_emit_routine(builder, "insert_cell");
	emit_jump_imm(code, BPF_JNE, BPF_REG_0, 0, found);
	emit_goto(code, builder->done);
	builder->live = live;
	return ret;
}
