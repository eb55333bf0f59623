// SPDX-License-Identifier: GPL-2.0-only
/* Compiles the ways to a key's start. Those that are seldom taken are in bpf/plan_pair.h. */
#include "aggregate/bpf/pairing.h"

#define SLOT_START ((s16)offsetof(struct start_slot, start))

static const struct bpf_starts *starts_of(const struct bpf_builder *builder)
{
	return &builder->setting->maps->starts;
}

/* Goes to @owned, with the slot in r0, if the key has one. It is slot_of() and start_slot_owner(). */
static void emit_try_slot(struct bpf_builder *builder, bpf_label owned)
{
	const struct bpf_starts *starts = starts_of(builder);
	struct bpf_code *code = &builder->code;

	if (!starts->nr_slots)
		return;
	emit_load(code, 8, BPF_REG_2, BPF_REG_10, pair_variable_at(builder, PAIR_KEY));
	emit_mov(code, BPF_REG_1, BPF_REG_2);
	emit_alu_imm(code, BPF_AND, BPF_REG_1, starts->nr_slots - 1);
	emit_alu_imm(code, BPF_MUL, BPF_REG_1, starts->slot_size);
	emit_map_value(code, BPF_REG_0, starts->slots, 0);
	emit_alu(code, BPF_ADD, BPF_REG_0, BPF_REG_1);
	emit_alu_imm(code, BPF_LSH, BPF_REG_2, 1);
	emit_alu_imm(code, BPF_OR, BPF_REG_2, 1);
	emit_load(code, 8, BPF_REG_1, BPF_REG_0, offsetof(struct start_slot, owner));
	emit_jump(code, BPF_JEQ, BPF_REG_1, BPF_REG_2, owned);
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

void bpf_emit_unpaired(struct bpf_builder *builder, s16 counter, u8 base, s16 offset)
{
	struct bpf_code *code = &builder->code;
	bpf_label mark = bpf_code_label(code);

	emit_load(code, 8, BPF_REG_1, base, offset);
	emit_jump_imm(code, BPF_JSLT, BPF_REG_1, 0, mark);
	bpf_emit_count(builder, counter);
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

void bpf_emit_take_start(struct bpf_builder *builder, bpf_label gone)
{
	struct bpf_code *code = &builder->code;
	bpf_label owned = bpf_code_label(code), end = bpf_code_label(code);

	emit_try_slot(builder, owned);
	emit_hash_call(builder, BPF_FUNC_map_delete_elem);
	emit_jump_imm(code, BPF_JNE, BPF_REG_0, 0, gone);
	emit_goto(code, end);

	bpf_code_bind(code, owned);
	emit_store_imm(code, 8, BPF_REG_0, SLOT_START + START_AT(time_ns), 0);
	bpf_code_bind(code, end);
}

void bpf_emit_store_start(struct bpf_builder *builder, u8 base, s16 offset)
{
	struct bpf_code *code = &builder->code;
	bpf_label owned = bpf_code_label(code), vacant = bpf_code_label(code);
	bpf_label end = bpf_code_label(code);

	emit_try_slot(builder, owned);
	emit_address(code, BPF_REG_1, BPF_REG_10, pair_variable_at(builder, PAIR_KEY));
	emit_address(code, BPF_REG_2, base, offset);
	emit_mov(code, BPF_REG_3, REG_CACHE);
	bpf_emit_routine(builder, "place_start");
	if (starts_of(builder)->nr_slots)
		emit_jump_imm(code, BPF_JNE, BPF_REG_0, 0, vacant);
	emit_goto(code, end);

	bpf_code_bind(code, owned);
	emit_load(code, 8, BPF_REG_1, BPF_REG_0, SLOT_START + START_AT(time_ns));
	emit_jump_imm(code, BPF_JEQ, BPF_REG_1, 0, vacant);
	bpf_emit_unpaired(builder, offsetof(struct bpf_cache, replaced), BPF_REG_0,
			  SLOT_START + START_AT(tag));
	bpf_code_bind(code, vacant);
	emit_copy(code, BPF_REG_0, SLOT_START, base, offset, starts_of(builder)->start_size);
	bpf_code_bind(code, end);
}

int bpf_emit_thread_end(struct bpf_builder *builder, bool spares_marks)
{
	struct bpf_code *code = &builder->code;
	int ret;

	emit_load(code, 8, BPF_REG_1, REG_CONTEXT, 0);
	ret = bpf_emit_member(builder, BPF_REG_1, KERNEL_TASK, "pid");
	emit_mov(code, BPF_REG_2, REG_CACHE);
	emit_mov_imm(code, BPF_REG_3, spares_marks);
	bpf_emit_routine(builder, "end_thread");
	emit_goto(code, builder->done);
	return ret;
}
