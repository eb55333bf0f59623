// SPDX-License-Identifier: GPL-2.0-only
/* A small BPF assembler. */
#include "expr/bpf_code.h"

#define OPCODE_GOTO (BPF_JMP | BPF_JA)
#define OPCODE_EXIT (BPF_JMP | BPF_EXIT)

void bpf_code_free(struct bpf_code *code)
{
	vec_free(&code->insns);
	vec_free(&code->targets);
	vec_free(&code->labels);
}

bpf_label bpf_code_label(struct bpf_code *code)
{
	vec_push(&code->labels, SIZE_MAX);
	return code->labels.len;
}

void bpf_code_bind(struct bpf_code *code, bpf_label label)
{
	code->labels.at[label - 1] = code->insns.len;
}

s16 bpf_code_stack(struct bpf_code *code, u32 size)
{
	code->stack_bytes += roundup(size, 8);
	code->peak_stack_bytes = MAX(code->peak_stack_bytes, code->stack_bytes);
	return -code->stack_bytes;
}

static size_t target_of(const struct bpf_code *code, size_t at)
{
	return code->labels.at[code->targets.at[at] - 1];
}

static void mark_reachable(const struct bpf_code *code, bool *keep)
{
	__autovec VEC(size_t) starts = {};

	vec_push(&starts, 0);
	while (starts.len) {
		for (size_t at = starts.at[--starts.len]; at < code->insns.len && !keep[at]; at++) {
			u8 opcode = code->insns.at[at].code;

			keep[at] = true;
			if (code->targets.at[at])
				vec_push(&starts, target_of(code, at));
			if (opcode == OPCODE_GOTO || opcode == OPCODE_EXIT)
				break;
		}
	}
}

static void unmark_gotos_to_next(const struct bpf_code *code, bool *keep)
{
	size_t next_kept = code->insns.len;

	for (size_t at = code->insns.len; at--;) {
		if (code->insns.at[at].code == OPCODE_GOTO && target_of(code, at) > at &&
		    target_of(code, at) <= next_kept)
			keep[at] = false;
		if (keep[at])
			next_kept = at;
	}
}

int bpf_code_finish(struct bpf_code *code, struct error *err)
{
	size_t len = code->insns.len;
	__autofree bool *keep = xcalloc(len, sizeof(*keep));
	__autofree s64 *moved_to = xcalloc(len + 1, sizeof(*moved_to));

	if (code->peak_stack_bytes > BPF_STACK_BYTES)
		return error_system(err, -EOPNOTSUPP, "it needs %u bytes of stack, and BPF has %u",
				    code->peak_stack_bytes, BPF_STACK_BYTES);
	mark_reachable(code, keep);
	unmark_gotos_to_next(code, keep);
	for (size_t at = 0; at < len; at++)
		moved_to[at + 1] = moved_to[at] + keep[at];

	for (size_t at = 0; at < len; at++) {
		struct bpf_insn insn = code->insns.at[at];

		if (!keep[at])
			continue;
		if (code->targets.at[at]) {
			s64 distance;

			if (target_of(code, at) >= len)
				return error_system(err, -EINVAL, "a jump leads nowhere");
			distance = moved_to[target_of(code, at)] - moved_to[at] - 1;
			if (distance != (s16)distance)
				return error_system(err, -EOPNOTSUPP, "the program is too long");
			insn.off = distance;
		}
		code->insns.at[moved_to[at]] = insn;
	}
	code->insns.len = moved_to[len];
	return 0;
}

void emit_insn(struct bpf_code *code, u8 opcode, u8 dst, u8 src, s16 offset, s32 imm)
{
	vec_push(&code->insns, { opcode, dst, src, offset, imm });
	vec_push(&code->targets, 0);
}

static void emit_wide(struct bpf_code *code, u8 dst, u8 kind, u64 value)
{
	/* The mode, BPF_IMM, is 0. */
	emit_insn(code, BPF_LD | BPF_DW, dst, kind, 0, value);
	emit_insn(code, 0, 0, 0, 0, value >> 32);
}

void emit_mov(struct bpf_code *code, u8 dst, u8 src)
{
	if (dst != src)
		emit_alu(code, BPF_MOV, dst, src);
}

void emit_mov_imm(struct bpf_code *code, u8 dst, u64 value)
{
	if ((s64)value == (s32)value)
		emit_alu_imm(code, BPF_MOV, dst, value);
	else
		emit_wide(code, dst, 0, value);
}

void emit_map_fd(struct bpf_code *code, u8 dst, int map_fd)
{
	emit_wide(code, dst, BPF_PSEUDO_MAP_FD, map_fd);
}

void emit_map_value(struct bpf_code *code, u8 dst, int map_fd, u32 offset)
{
	emit_wide(code, dst, BPF_PSEUDO_MAP_VALUE, (u64)offset << 32 | map_fd);
}

void emit_address(struct bpf_code *code, u8 dst, u8 base, s32 offset)
{
	emit_mov(code, dst, base);
	if (offset)
		emit_alu_imm(code, BPF_ADD, dst, offset);
}

void emit_alu(struct bpf_code *code, u8 op, u8 dst, u8 src)
{
	emit_insn(code, BPF_ALU64 | op | BPF_X, dst, src, 0, 0);
}

void emit_alu_imm(struct bpf_code *code, u8 op, u8 dst, s32 imm)
{
	emit_insn(code, BPF_ALU64 | op | BPF_K, dst, 0, 0, imm);
}

void emit_extend(struct bpf_code *code, u8 reg, u32 size, bool is_signed)
{
	if (size == 8)
		return;
	if (is_signed) {
		emit_alu_imm(code, BPF_LSH, reg, 64 - 8 * size);
		emit_alu_imm(code, BPF_ARSH, reg, 64 - 8 * size);
	} else if (size == 4) {
		emit_insn(code, BPF_ALU | BPF_MOV | BPF_X, reg, reg, 0, 0);
	} else {
		emit_alu_imm(code, BPF_AND, reg, (1 << 8 * size) - 1);
	}
}

static u8 size_code(u32 size)
{
	return size == 8 ? BPF_DW : size == 4 ? BPF_W : size == 2 ? BPF_H : BPF_B;
}

void emit_load(struct bpf_code *code, u32 size, u8 dst, u8 base, s16 offset)
{
	emit_insn(code, BPF_LDX | BPF_MEM | size_code(size), dst, base, offset, 0);
}

void emit_store(struct bpf_code *code, u32 size, u8 base, s16 offset, u8 src)
{
	emit_insn(code, BPF_STX | BPF_MEM | size_code(size), base, src, offset, 0);
}

void emit_store_imm(struct bpf_code *code, u32 size, u8 base, s16 offset, s32 imm)
{
	emit_insn(code, BPF_ST | BPF_MEM | size_code(size), base, 0, offset, imm);
}

void emit_atomic_add(struct bpf_code *code, u32 size, u8 base, s16 offset, u8 src)
{
	emit_insn(code, BPF_STX | BPF_ATOMIC | size_code(size), base, src, offset, BPF_ADD);
}

void emit_compare_exchange(struct bpf_code *code, u8 base, s16 offset, u8 src)
{
	emit_insn(code, BPF_STX | BPF_ATOMIC | BPF_DW, base, src, offset, BPF_CMPXCHG);
}

void emit_zero(struct bpf_code *code, u8 base, s16 offset, u32 size)
{
	for (u32 done = 0; done < size; done += 8)
		emit_store_imm(code, 8, base, offset + done, 0);
}

void emit_copy(struct bpf_code *code, u8 dst, s16 dst_offset, u8 src, s16 src_offset, u32 size)
{
	for (u32 done = 0; done < size; done += 8) {
		emit_load(code, 8, BPF_REG_1, src, src_offset + done);
		emit_store(code, 8, dst, dst_offset + done, BPF_REG_1);
	}
}

void emit_branch(struct bpf_code *code, struct bpf_insn jump, bpf_label target)
{
	vec_push(&code->insns, jump);
	vec_push(&code->targets, target);
}

void emit_goto(struct bpf_code *code, bpf_label target)
{
	emit_branch(code, (struct bpf_insn){ OPCODE_GOTO }, target);
}

void emit_jump(struct bpf_code *code, u8 op, u8 left, u8 right, bpf_label target)
{
	emit_branch(code, (struct bpf_insn){ BPF_JMP | op | BPF_X, left, right }, target);
}

void emit_jump_imm(struct bpf_code *code, u8 op, u8 left, s32 imm, bpf_label target)
{
	emit_branch(code, (struct bpf_insn){ BPF_JMP | op | BPF_K, left, .imm = imm }, target);
}

void emit_call(struct bpf_code *code, enum bpf_func_id helper)
{
	emit_insn(code, BPF_JMP | BPF_CALL, 0, 0, 0, helper);
}

void emit_exit(struct bpf_code *code)
{
	emit_insn(code, OPCODE_EXIT, 0, 0, 0, 0);
}
