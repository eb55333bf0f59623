// SPDX-License-Identifier: GPL-2.0-only
/* Compiles the steps that every message takes: claim a draft, send it, give it back. */
#include "aggregate/bpf/builder.h"

void bpf_emit_take_draft(struct bpf_builder *builder, bpf_label none)
{
	struct bpf_code *code = &builder->code;
	bpf_label taken = bpf_code_label(code);
	u32 stack_bytes = code->stack_bytes;
	s16 index = bpf_code_stack(code, sizeof(u64));

	/* Unrolled, since Linux 6.1 loses track of a count on the stack. */
	for (int i = 0; i < NR_DRAFTS; i++) {
		emit_store_imm(code, 8, BPF_REG_10, index, i);
		emit_map_fd(code, BPF_REG_1, builder->setting->maps->drafts);
		emit_address(code, BPF_REG_2, BPF_REG_10, index);
		emit_call(code, BPF_FUNC_map_lookup_elem);
		emit_jump_imm(code, BPF_JEQ, BPF_REG_0, 0, none);
		emit_mov(code, REG_DRAFT, BPF_REG_0);
		emit_mov_imm(code, BPF_REG_0, 0);
		emit_mov_imm(code, BPF_REG_1, 1);
		emit_compare_exchange(code, REG_DRAFT, offsetof(struct draft, busy), BPF_REG_1);
		emit_jump_imm(code, BPF_JEQ, BPF_REG_0, 0, taken);
	}
	emit_goto(code, none);
	bpf_code_bind(code, taken);
	code->stack_bytes = stack_bytes;
}

void bpf_emit_return_draft(struct bpf_builder *builder)
{
	emit_store_imm(&builder->code, 8, REG_DRAFT, offsetof(struct draft, busy), 0);
}

void bpf_emit_send(struct bpf_builder *builder, enum message_kind kind, unsigned int rule)
{
	const s16 head = offsetof(struct draft, head);
	struct bpf_code *code = &builder->code;

	emit_store_imm(code, 4, REG_DRAFT, head + offsetof(struct message_head, kind), kind);
	emit_store_imm(code, 4, REG_DRAFT, head + offsetof(struct message_head, rule), rule);
	emit_mov(code, BPF_REG_1, REG_CONTEXT);
	emit_map_fd(code, BPF_REG_2, builder->setting->maps->rings);
	emit_mov_imm(code, BPF_REG_3, BPF_F_CURRENT_CPU);
	emit_address(code, BPF_REG_4, REG_DRAFT, head);
	emit_call(code, BPF_FUNC_perf_event_output);
	emit_extend(code, BPF_REG_0, sizeof(int), true);
}
