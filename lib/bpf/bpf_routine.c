// SPDX-License-Identifier: GPL-2.0-only
/* Moves a routine's frame below the caller's, fills in its constants, and turns its exits into jumps. */
#include "bpf/bpf_routine.h"

#include <assert.h>
#include <bpf/libbpf.h>

#include "bpf/routine.h"

#define OPCODE_WIDE (BPF_LD | BPF_DW)
#define OPCODE_CALL (BPF_JMP | BPF_CALL)
#define OPCODE_EXIT (BPF_JMP | BPF_EXIT)

/* Returns whether the two instructions were a constant. */
static bool emit_constant(struct bpf_code *code, const struct bpf_insn *wide, const void *constants)
{
	u64 tagged = (u64)wide[1].imm << 32 | (u32)wide[0].imm;
	u16 kind = (u16)tagged >> ROUTINE_KIND_SHIFT, offset = tagged % (1 << ROUTINE_KIND_SHIFT);
	s64 value;

	if ((tagged & ROUTINE_TAG_MASK) != ROUTINE_TAG)
		return false;
	memcpy(&value, constants + offset, sizeof(value));
	/* bpf_routine_link() replaces the offset. */
	if (kind == ROUTINE_CALLBACK) {
		emit_insn(code, OPCODE_WIDE, wide->dst_reg, BPF_PSEUDO_FUNC, 0, offset);
		emit_insn(code, 0, 0, 0, 0, 0);
		return true;
	}
	/* The verifier looks up every map, even in code that it never reaches. */
	if (kind == ROUTINE_NUMBER || value < 0)
		emit_mov_imm(code, wide->dst_reg, value);
	else if (kind == ROUTINE_MAP)
		emit_map_fd(code, wide->dst_reg, value);
	else
		emit_map_value(code, wide->dst_reg, value, 0);
	return true;
}

/*
 * Returns how deep @insn reaches into the routine's frame. clang takes a local's address with a copy
 * of r10, and then at once an addition.
 */
static u32 move_frame(struct bpf_insn *insn, const struct bpf_insn *before, u32 by_bytes)
{
	u8 class = BPF_CLASS(insn->code);

	if (before && before->code == (BPF_ALU64 | BPF_MOV | BPF_X) &&
	    before->src_reg == BPF_REG_10) {
		assert(insn->code == (BPF_ALU64 | BPF_K) && insn->dst_reg == before->dst_reg);
		return -(insn->imm -= by_bytes);
	}
	if ((class == BPF_LDX ? insn->src_reg : insn->dst_reg) == BPF_REG_10)
		return -(insn->off -= by_bytes);
	return 0;
}

static void emit_body(struct bpf_code *code, const struct bpf_insn *insns, size_t len,
		      const void *constants)
{
	__autofree bpf_label *labels = xcalloc(len + 1, sizeof(*labels));

	for (size_t at = 0; at <= len; at++)
		labels[at] = bpf_code_label(code);
	for (size_t at = 0; at < len; at++) {
		struct bpf_insn insn = insns[at];
		u8 class = BPF_CLASS(insn.code);
		u32 depth = move_frame(&insn, at ? &insns[at - 1] : NULL, code->stack_bytes);

		code->peak_stack_bytes = MAX(code->peak_stack_bytes, depth);
		bpf_code_bind(code, labels[at]);
		assert(insn.code != OPCODE_CALL || insn.src_reg != BPF_PSEUDO_CALL);
		if (insn.code == OPCODE_WIDE && emit_constant(code, &insns[at], constants))
			at++;
		else if (insn.code == OPCODE_EXIT)
			emit_goto(code, labels[len]);
		else if ((class == BPF_JMP || class == BPF_JMP32) && insn.code != OPCODE_CALL)
			emit_branch(code, insn, labels[at + 1 + insn.off]);
		else
			emit_insn(code, insn.code, insn.dst_reg, insn.src_reg, insn.off, insn.imm);
	}
	bpf_code_bind(code, labels[len]);
}

void bpf_routine_emit(struct bpf_code *code, const struct bpf_object *object, const char *name,
		      const void *constants, unsigned int live)
{
	const struct bpf_program *routine = bpf_object__find_program_by_name(object, name);
	const struct bpf_insn *insns = bpf_program__insns(routine);
	size_t len = bpf_program__insn_cnt(routine);
	u32 stack_bytes = code->stack_bytes;
	s16 saved[BPF_REG_10] = {};
	unsigned int used = 0;

	for (size_t at = 0; at < len; at++)
		used |= 1U << insns[at].dst_reg;
	for (int reg = BPF_REG_6; reg <= BPF_REG_9; reg++) {
		if (!(used & live & 1U << reg))
			continue;
		saved[reg] = bpf_code_stack(code, sizeof(u64));
		emit_store(code, 8, BPF_REG_10, saved[reg], reg);
	}
	emit_body(code, insns, len, constants);
	for (int reg = BPF_REG_6; reg <= BPF_REG_9; reg++)
		if (saved[reg])
			emit_load(code, 8, reg, BPF_REG_10, saved[reg]);
	code->stack_bytes = stack_bytes;
}

static int append_callback(struct bpf_code *code, const struct bpf_object *object, const char *name,
			   const void *constants, struct error *err)
{
	__cleanup(bpf_code_free) struct bpf_code function = {};
	int ret;

	bpf_routine_emit(&function, object, name, constants, 0);
	emit_exit(&function);
	ret = bpf_code_finish(&function, err);
	if (!ret)
		vec_append(&code->insns, function.insns.at, function.insns.len);
	return ret;
}

int bpf_routine_link(struct bpf_code *code, const struct bpf_object *object, const void *constants,
		     struct error *err)
{
	u32 starts[(1 << ROUTINE_KIND_SHIFT) / sizeof(u64)] = {};

	for (size_t at = 0; at < code->insns.len; at++) {
		struct bpf_insn insn = code->insns.at[at];
		u32 *start;

		if (insn.code != OPCODE_WIDE || insn.src_reg != BPF_PSEUDO_FUNC)
			continue;
		start = &starts[insn.imm / sizeof(u64)];
		if (!*start) {
			const char *name;
			int ret;

			memcpy(&name, constants + insn.imm, sizeof(name));
			*start = code->insns.len;
			ret = append_callback(code, object, name, constants, err);
			if (ret)
				return ret;
		}
		code->insns.at[at].imm = *start - at - 1;
	}
	return 0;
}
