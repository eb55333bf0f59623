// SPDX-License-Identifier: GPL-2.0-only
/* Compiles the step that adds the cell on the stack to the CPU's cache or to the shared map. */
#include "aggregate/bpf/builder.h"

/* 2^64 over the golden ratio: consecutive keys, such as system calls, land far apart. */
#define HASH_MULTIPLIER UINT64_C(0x9e3779b97f4a7c15)
/* An attempt fails only if another CPU raised the maximum meanwhile, and yet not far enough. */
#define RAISE_ATTEMPTS 32

#define SLOT_KEY ((s16)offsetof(struct bpf_cache, slots))

/* Negates r0 if the number is negative. */
static void emit_apply_sign(struct bpf_builder *builder)
{
	if (!builder->setting->maps->layout.has_negatives)
		return;
	emit_load(&builder->code, 8, BPF_REG_1, BPF_REG_10, builder->sign);
	emit_alu(&builder->code, BPF_XOR, BPF_REG_0, BPF_REG_1);
	emit_alu(&builder->code, BPF_SUB, BPF_REG_0, BPF_REG_1);
}

/* Leaves floor(log2(r1)) in r2, or 0 for 0. More branches would multiply the verifier's paths. */
static void emit_log2(struct bpf_builder *builder)
{
	const u8 rest = BPF_REG_1, log = BPF_REG_2, step = BPF_REG_3;
	struct bpf_code *code = &builder->code;
	bpf_label one_byte = bpf_code_label(code);

	emit_mov_imm(code, log, 0);
	emit_jump_imm(code, BPF_JLE, rest, UINT8_MAX, one_byte);
	for (int bits = 32; bits >= 8; bits /= 2) {
		/* step = rest >> bits ? bits : 0 */
		emit_mov_imm(code, step, (UINT64_C(1) << bits) - 1);
		emit_alu(code, BPF_SUB, step, rest);
		emit_alu_imm(code, BPF_ARSH, step, 63);
		emit_alu_imm(code, BPF_AND, step, bits);
		emit_alu(code, BPF_RSH, rest, step);
		emit_alu(code, BPF_ADD, log, step);
	}
	emit_alu_imm(code, BPF_AND, rest, UINT8_MAX);
	bpf_code_bind(code, one_byte);
	emit_map_value(code, step, builder->setting->maps->arena_fd,
		       offsetof(struct bpf_arena, log2));
	emit_alu(code, BPF_ADD, step, rest);
	emit_load(code, 1, step, step, 0);
	emit_alu(code, BPF_ADD, log, step);
}

/* As histogram.h defines it. */
static void emit_bucket(struct bpf_builder *builder)
{
	const u8 shift = BPF_REG_2;
	struct bpf_code *code = &builder->code;

	emit_load(code, 8, BPF_REG_0, BPF_REG_10, builder->number);
	emit_apply_sign(builder);
	emit_mov(code, BPF_REG_1, BPF_REG_0);
	emit_alu_imm(code, BPF_RSH, BPF_REG_1, HISTOGRAM_SUB_BITS);
	emit_log2(builder);
	emit_alu(code, BPF_RSH, BPF_REG_0, shift);
	emit_alu_imm(code, BPF_LSH, shift, HISTOGRAM_SUB_BITS);
	emit_alu(code, BPF_ADD, BPF_REG_0, shift);
	emit_apply_sign(builder);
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
		emit_store(code, 8, REG_CACHE, offsetof(struct bpf_cache, scratch), REG_SLOT);
		emit_load(code, 8, REG_SLOT, REG_CACHE, offsetof(struct bpf_cache, scratch));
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

/* Raises the word at @cell + @offset to r1. */
static void emit_atomic_max(struct bpf_code *code, u8 cell, s16 offset)
{
	bpf_label again = bpf_code_label(code), end = bpf_code_label(code);

	emit_mov_imm(code, BPF_REG_2, RAISE_ATTEMPTS);
	bpf_code_bind(code, again);
	emit_load(code, 8, BPF_REG_0, cell, offset);
	emit_jump(code, BPF_JGE, BPF_REG_0, BPF_REG_1, end);
	emit_compare_exchange(code, cell, offset, BPF_REG_1);
	emit_alu_imm(code, BPF_SUB, BPF_REG_2, 1);
	emit_jump_imm(code, BPF_JNE, BPF_REG_2, 0, again);
	bpf_code_bind(code, end);
}

/* To the cell that r0 points to. */
static void emit_add_to_shared(struct bpf_builder *builder)
{
	const struct bpf_layout *layout = &builder->setting->maps->layout;
	struct bpf_code *code = &builder->code;
	const u8 cell = BPF_REG_5;

	emit_mov(code, cell, BPF_REG_0);
	emit_mov_imm(code, BPF_REG_1, 1);
	emit_atomic_add(code, 8, cell, 0, BPF_REG_1);
	for (u32 at = sizeof(u64); at < layout->labels_offset; at += sizeof(u64)) {
		emit_load(code, 8, BPF_REG_1, BPF_REG_10, builder->value + at);
		if (at < layout->maxima_offset)
			emit_atomic_add(code, 8, cell, at, BPF_REG_1);
		else
			emit_atomic_max(code, cell, at);
	}
}

void bpf_emit_choose_map(struct bpf_builder *builder, const int maps[BPF_NR_SETS])
{
	struct bpf_code *code = &builder->code;
	bpf_label chosen = bpf_code_label(code);

	emit_map_fd(code, BPF_REG_1, maps[0]);
	emit_jump_imm(code, BPF_JEQ, REG_SET, 0, chosen);
	emit_map_fd(code, BPF_REG_1, maps[1]);
	bpf_code_bind(code, chosen);
}

/* The first two arguments of the map helpers. */
static void emit_map_and_key(struct bpf_builder *builder)
{
	bpf_emit_choose_map(builder, builder->setting->maps->cells);
	emit_address(&builder->code, BPF_REG_2, BPF_REG_10, builder->key);
}

static void emit_lookup(struct bpf_builder *builder)
{
	emit_map_and_key(builder);
	emit_call(&builder->code, BPF_FUNC_map_lookup_elem);
}

/* Falls through if there is no cell with its key yet. */
static void emit_update(struct bpf_builder *builder, bool cached, bpf_label found)
{
	struct bpf_code *code = &builder->code;
	bpf_label shared = bpf_code_label(code), absent = bpf_code_label(code);

	if (builder->setting->maps->layout.has_buckets)
		emit_bucket(builder);
	if (cached) {
		emit_find_slot(builder, shared);
		emit_add_to_slot(builder);
		emit_goto(code, builder->done);
	}
	bpf_code_bind(code, shared);
	emit_lookup(builder);
	emit_jump_imm(code, BPF_JEQ, BPF_REG_0, 0, absent);

	/* Only a cell that is in the map gets a slot, so the map alone bounds them and has the labels. */
	bpf_code_bind(code, found);
	emit_add_to_shared(builder);
	if (cached)
		emit_claim_slot(builder);
	emit_goto(code, builder->done);
	bpf_code_bind(code, absent);
}

void bpf_emit_add_to_known_cell(struct bpf_builder *builder)
{
	const struct bpf_layout *layout = &builder->setting->maps->layout;
	struct bpf_code *code = &builder->code;
	bpf_label absent = bpf_code_label(code);

	if (layout->plan->pairs || layout->has_buckets)
		return;
	emit_lookup(builder);
	emit_jump_imm(code, BPF_JEQ, BPF_REG_0, 0, absent);
	emit_add_to_shared(builder);
	emit_goto(code, builder->done);
	bpf_code_bind(code, absent);
}

static void emit_insert(struct bpf_builder *builder, bpf_label found)
{
	struct bpf_code *code = &builder->code;
	bpf_label full = bpf_code_label(code);

	emit_store_imm(code, 8, BPF_REG_10, builder->value, 1);
	emit_map_and_key(builder);
	emit_address(code, BPF_REG_3, BPF_REG_10, builder->value);
	emit_mov_imm(code, BPF_REG_4, BPF_NOEXIST);
	emit_call(code, BPF_FUNC_map_update_elem);
	/* Before Linux 6.4 the result is an int, with anything in the upper half. */
	emit_extend(code, BPF_REG_0, sizeof(int), true);
	emit_jump_imm(code, BPF_JEQ, BPF_REG_0, 0, builder->done);
	emit_jump_imm(code, BPF_JEQ, BPF_REG_0, -E2BIG, full);

	/* Another CPU was first, or else this program interrupted the holder of the bucket's lock. */
	emit_lookup(builder);
	emit_jump_imm(code, BPF_JNE, BPF_REG_0, 0, found);
	bpf_emit_loss(builder, offsetof(struct bpf_cache, missed));

	bpf_code_bind(code, full);
	bpf_emit_loss(builder, offsetof(struct bpf_cache, overflowed));
}

int bpf_emit_add_cell(struct bpf_builder *builder, unsigned int index, bool late_labels,
		      struct error *err)
{
	bpf_label found = bpf_code_label(&builder->code);
	int ret;

	/* The cache relies on no two runs of a program overlapping on a CPU, as a uprobe's can. */
	emit_update(builder, !event_is_uprobe(builder->event), found);
	ret = late_labels ? bpf_emit_labels(builder, index, err) : 0;
	emit_insert(builder, found);
	return ret;
}

void bpf_emit_count(struct bpf_builder *builder, s16 counter)
{
	emit_mov_imm(&builder->code, BPF_REG_1, 1);
	emit_atomic_add(&builder->code, 8, REG_CACHE, counter, BPF_REG_1);
}

void bpf_emit_loss(struct bpf_builder *builder, s16 counter)
{
	bpf_emit_count(builder, counter);
	emit_goto(&builder->code, builder->done);
}
