// SPDX-License-Identifier: GPL-2.0-only
/*
 * Compiles the ways to a key's start. A slot is written in place: its thread or CPU has one hit at
 * a time. Any key in the hash map may be in use on two CPUs at once, so there a start is only
 * added, swapped or deleted whole, and the helper's result says who won.
 */
#include "aggregate/bpf/pairing.h"

#define SLOT_START ((s16)offsetof(struct start_slot, start))

static const struct bpf_starts *starts_of(const struct bpf_builder *builder)
{
	return &builder->setting->maps->starts;
}

/* Points r0 at the key's slot, and leaves in r2 what its `owner` is if the key has it. */
static void emit_slot(struct bpf_builder *builder)
{
	const struct bpf_starts *starts = starts_of(builder);
	struct bpf_code *code = &builder->code;

	emit_load(code, 8, BPF_REG_2, BPF_REG_10, pair_variable_at(builder, PAIR_KEY));
	emit_mov(code, BPF_REG_1, BPF_REG_2);
	emit_alu_imm(code, BPF_AND, BPF_REG_1, starts->nr_slots - 1);
	emit_alu_imm(code, BPF_MUL, BPF_REG_1, starts->slot_size);
	emit_map_value(code, BPF_REG_0, starts->slots, 0);
	emit_alu(code, BPF_ADD, BPF_REG_0, BPF_REG_1);
	emit_alu_imm(code, BPF_LSH, BPF_REG_2, 1);
	emit_alu_imm(code, BPF_OR, BPF_REG_2, 1);
}

/* Goes to @owned, with the slot in r0, if the key has one. */
static void emit_try_slot(struct bpf_builder *builder, bpf_label owned)
{
	if (!starts_of(builder)->nr_slots)
		return;
	emit_slot(builder);
	emit_load(&builder->code, 8, BPF_REG_1, BPF_REG_0, offsetof(struct start_slot, owner));
	emit_jump(&builder->code, BPF_JEQ, BPF_REG_1, BPF_REG_2, owned);
}

static void emit_hash_call(struct bpf_builder *builder, enum bpf_func_id helper)
{
	struct bpf_code *code = &builder->code;

	emit_map_fd(code, BPF_REG_1, starts_of(builder)->hash);
	emit_address(code, BPF_REG_2, BPF_REG_10, pair_variable_at(builder, PAIR_KEY));
	emit_call(code, helper);
	if (helper != BPF_FUNC_map_lookup_elem)
		emit_extend(code, BPF_REG_0, sizeof(int), true);
}

void bpf_emit_unpaired(struct bpf_builder *builder, enum unpaired why, u8 base, s16 offset)
{
	struct bpf_code *code = &builder->code;
	bpf_label mark = bpf_code_label(code);

	emit_load(code, 8, BPF_REG_1, base, offset);
	emit_jump_imm(code, BPF_JSLT, BPF_REG_1, 0, mark);
	bpf_emit_count(builder, offsetof(struct bpf_cache, unpaired) + why * sizeof(u64));
	bpf_code_bind(code, mark);
}

void bpf_emit_find_start(struct bpf_builder *builder, bpf_label none)
{
	struct bpf_code *code = &builder->code;
	bpf_label owned = bpf_code_label(code), found = bpf_code_label(code);

	emit_try_slot(builder, owned);
	emit_hash_call(builder, BPF_FUNC_map_lookup_elem);
	emit_jump_imm(code, BPF_JEQ, BPF_REG_0, 0, none);
	emit_goto(code, found);

	bpf_code_bind(code, owned);
	emit_alu_imm(code, BPF_ADD, BPF_REG_0, SLOT_START);
	emit_load(code, 8, BPF_REG_1, BPF_REG_0, START_AT(time_ns));
	emit_jump_imm(code, BPF_JEQ, BPF_REG_1, 0, none);
	bpf_code_bind(code, found);
}

void bpf_emit_take_start(struct bpf_builder *builder, bool for_good, bpf_label gone)
{
	struct bpf_code *code = &builder->code;
	bpf_label owned = bpf_code_label(code), end = bpf_code_label(code);

	emit_try_slot(builder, owned);
	emit_hash_call(builder, BPF_FUNC_map_delete_elem);
	emit_jump_imm(code, BPF_JNE, BPF_REG_0, 0, gone);
	emit_goto(code, end);

	bpf_code_bind(code, owned);
	emit_store_imm(code, 8, BPF_REG_0, SLOT_START + START_AT(time_ns), 0);
	if (for_good)
		emit_store_imm(code, 8, BPF_REG_0, offsetof(struct start_slot, owner), 0);
	bpf_code_bind(code, end);
}

/* With the slot's owner in r1. A key with a start in the hash map must not, as that would hide it. */
static void emit_claim_slot(struct bpf_builder *builder, bpf_label owned)
{
	struct bpf_code *code = &builder->code;
	bpf_label cannot = bpf_code_label(code);

	if (!starts_of(builder)->nr_slots)
		return;
	emit_jump_imm(code, BPF_JNE, BPF_REG_1, 0, cannot);
	emit_hash_call(builder, BPF_FUNC_map_lookup_elem);
	emit_jump_imm(code, BPF_JNE, BPF_REG_0, 0, cannot);
	emit_slot(builder);
	emit_mov(code, BPF_REG_3, BPF_REG_0);
	emit_mov_imm(code, BPF_REG_0, 0);
	emit_compare_exchange(code, BPF_REG_3, offsetof(struct start_slot, owner), BPF_REG_2);
	emit_mov(code, BPF_REG_1, BPF_REG_0);
	emit_mov(code, BPF_REG_0, BPF_REG_3);
	emit_jump_imm(code, BPF_JEQ, BPF_REG_1, 0, owned);
	bpf_code_bind(code, cannot);
}

static void emit_hash_update(struct bpf_builder *builder, u8 base, s16 offset, u64 flags)
{
	emit_address(&builder->code, BPF_REG_3, base, offset);
	emit_mov_imm(&builder->code, BPF_REG_4, flags);
	emit_hash_call(builder, BPF_FUNC_map_update_elem);
}

static void emit_store_in_hash(struct bpf_builder *builder, u8 base, s16 offset, bpf_label end)
{
	struct bpf_code *code = &builder->code;
	bpf_label full = bpf_code_label(code), vanished = bpf_code_label(code);
	bpf_label locked = bpf_code_label(code);
	u32 stack_bytes = code->stack_bytes;
	s16 old_tag = bpf_code_stack(code, sizeof(u64));

	emit_hash_update(builder, base, offset, BPF_NOEXIST);
	emit_jump_imm(code, BPF_JEQ, BPF_REG_0, 0, end);
	emit_jump_imm(code, BPF_JEQ, BPF_REG_0, -E2BIG, full);

	emit_hash_call(builder, BPF_FUNC_map_lookup_elem);
	emit_jump_imm(code, BPF_JEQ, BPF_REG_0, 0, vanished);
	emit_copy(code, BPF_REG_10, old_tag, BPF_REG_0, START_AT(tag), sizeof(u64));
	emit_hash_update(builder, base, offset, BPF_EXIST);
	emit_jump_imm(code, BPF_JNE, BPF_REG_0, 0, vanished);
	bpf_emit_unpaired(builder, UNPAIRED_REPLACED, BPF_REG_10, old_tag);
	emit_goto(code, end);

	/* If yet another CPU has stored one since, either of the two may be called the later. */
	bpf_code_bind(code, vanished);
	emit_hash_update(builder, base, offset, BPF_NOEXIST);
	emit_jump_imm(code, BPF_JEQ, BPF_REG_0, 0, end);
	emit_jump_imm(code, BPF_JEQ, BPF_REG_0, -E2BIG, full);
	emit_jump_imm(code, BPF_JNE, BPF_REG_0, -EEXIST, locked);
	bpf_emit_unpaired(builder, UNPAIRED_REPLACED, base, offset + START_AT(tag));
	emit_goto(code, end);

	/* This program interrupted the holder of the bucket's lock. */
	bpf_code_bind(code, locked);
	bpf_emit_count(builder, offsetof(struct bpf_cache, missed));
	emit_goto(code, end);

	bpf_code_bind(code, full);
	bpf_emit_unpaired(builder, UNPAIRED_REFUSED, base, offset + START_AT(tag));
	emit_goto(code, end);
	code->stack_bytes = stack_bytes;
}

void bpf_emit_store_start(struct bpf_builder *builder, u8 base, s16 offset)
{
	struct bpf_code *code = &builder->code;
	bpf_label owned = bpf_code_label(code), vacant = bpf_code_label(code);
	bpf_label end = bpf_code_label(code);

	emit_try_slot(builder, owned);
	emit_claim_slot(builder, vacant);
	emit_store_in_hash(builder, base, offset, end);

	bpf_code_bind(code, owned);
	emit_load(code, 8, BPF_REG_1, BPF_REG_0, SLOT_START + START_AT(time_ns));
	emit_jump_imm(code, BPF_JEQ, BPF_REG_1, 0, vacant);
	bpf_emit_unpaired(builder, UNPAIRED_REPLACED, BPF_REG_0, SLOT_START + START_AT(tag));
	bpf_code_bind(code, vacant);
	emit_copy(code, BPF_REG_0, SLOT_START, base, offset, starts_of(builder)->start_size);
	bpf_code_bind(code, end);
}
