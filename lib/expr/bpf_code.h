/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A small BPF assembler. Operations and registers are <linux/bpf.h>'s (BPF_ADD, BPF_JEQ,
 * BPF_REG_0), all 64 bits wide; sizes are in bytes. Nothing fails before bpf_code_finish().
 */
#pragma once

#include <linux/bpf.h>

#include <kscope/base.h>

#define BPF_STACK_BYTES 512

typedef unsigned int bpf_label;

/* Starts as zeroes. */
struct bpf_code {
	VEC(struct bpf_insn) insns;
	VEC(bpf_label) targets; /* where each instruction jumps to; 0 for nowhere */
	VEC(size_t) labels;	/* the instruction that label N + 1 is bound to */
	/* Restoring an earlier value releases the slots that were reserved since. */
	u32 stack_bytes;
	u32 peak_stack_bytes;
};

void bpf_code_free(struct bpf_code *code);

/* A label may be used before it is bound, and must be bound once if it is used. Never 0. */
bpf_label bpf_code_label(struct bpf_code *code);
void bpf_code_bind(struct bpf_code *code, bpf_label label);

/* Reserves @size bytes of stack, 8-byte aligned, and returns their offset from r10. */
s16 bpf_code_stack(struct bpf_code *code, u32 size);

/*
 * Resolves the jumps, and drops the instructions that cannot be reached, which the verifier would
 * refuse. `insns` is then ready to load. -EOPNOTSUPP if the stack or a jump is too large.
 */
int bpf_code_finish(struct bpf_code *code, struct error *err);

/* Any instruction but a jump. */
void emit_insn(struct bpf_code *code, u8 opcode, u8 dst, u8 src, s16 offset, s32 imm);

void emit_mov(struct bpf_code *code, u8 dst, u8 src);
void emit_mov_imm(struct bpf_code *code, u8 dst, u64 value);
void emit_map_fd(struct bpf_code *code, u8 dst, int map_fd);
/* The address of byte @offset in the only value of an array map. */
void emit_map_value(struct bpf_code *code, u8 dst, int map_fd, u32 offset);
/* dst = base + offset */
void emit_address(struct bpf_code *code, u8 dst, u8 base, s32 offset);

void emit_alu(struct bpf_code *code, u8 op, u8 dst, u8 src);
void emit_alu_imm(struct bpf_code *code, u8 op, u8 dst, s32 imm);
/* Widens the low @size bytes of @reg to 64 bits. */
void emit_extend(struct bpf_code *code, u8 reg, u32 size, bool is_signed);

/* Loads fill the rest of the register with zeroes. */
void emit_load(struct bpf_code *code, u32 size, u8 dst, u8 base, s16 offset);
void emit_store(struct bpf_code *code, u32 size, u8 base, s16 offset, u8 src);
void emit_store_imm(struct bpf_code *code, u32 size, u8 base, s16 offset, s32 imm);
void emit_atomic_add(struct bpf_code *code, u32 size, u8 base, s16 offset, u8 src);
/* Stores @src at @base + @offset if that holds r0. Leaves in r0 what it held. */
void emit_compare_exchange(struct bpf_code *code, u8 base, s16 offset, u8 src);
/* The offsets and @size are multiples of 8. The copy goes through r1. */
void emit_zero(struct bpf_code *code, u8 base, s16 offset, u32 size);
void emit_copy(struct bpf_code *code, u8 dst, s16 dst_offset, u8 src, s16 src_offset, u32 size);

void emit_goto(struct bpf_code *code, bpf_label target);
void emit_jump(struct bpf_code *code, u8 op, u8 left, u8 right, bpf_label target);
void emit_jump_imm(struct bpf_code *code, u8 op, u8 left, s32 imm, bpf_label target);
/* Any jump; its offset is ignored. */
void emit_branch(struct bpf_code *code, struct bpf_insn jump, bpf_label target);
void emit_call(struct bpf_code *code, enum bpf_func_id helper);
void emit_exit(struct bpf_code *code);
