// SPDX-License-Identifier: GPL-2.0-only
/* BPF that compares and copies text. */
#include "expr/gen.h"

/* What fits on the stack beside the engine's own slots. */
#define BUFFERED_MAX_BYTES 264

s16 gen_text_buffer(struct gen *g, u32 len)
{
	u32 size = roundup(len + 1, 8);
	s16 buffer = bpf_code_stack(g->code, size);

	emit_zero(g->code, FP, buffer, size);
	return buffer;
}

static void call_read_text(struct gen *g, u8 base, s16 offset)
{
	emit_address(g->code, R1, base, offset);
	emit_call(g->code, BPF_FUNC_probe_read_kernel_str);
	emit_jump_imm(g->code, BPF_JSLE, R0, 0, g->fault);
}

void gen_read_text(struct gen *g, struct window window, u8 base, s16 offset, u32 len)
{
	struct bpf_code *code = g->code;

	/* r2 = MIN(size, len), without a branch for the verifier to follow both ways. */
	emit_load(code, 8, R2, FP, window.size);
	emit_alu_imm(code, BPF_SUB, R2, len);
	emit_mov(code, R1, R2);
	emit_alu_imm(code, BPF_RSH, R1, 63);
	emit_alu(code, BPF_MUL, R2, R1);
	emit_alu_imm(code, BPF_ADD, R2, len);
	emit_jump_imm(code, BPF_JGT, R2, len, g->fault);

	emit_alu_imm(code, BPF_ADD, R2, 1);
	emit_load(code, 8, R3, FP, window.address);
	call_read_text(g, base, offset);
}

static s16 buffered_text(struct gen *g, const struct node *text, u32 len)
{
	s16 buffer = gen_text_buffer(g, len);
	u32 stack_bytes = g->code->stack_bytes;

	gen_read_text(g, gen_window(g, text, 0), FP, buffer, len);
	g->code->stack_bytes = stack_bytes;
	return buffer;
}

static u32 fixed_array_bytes(const struct node *node)
{
	return node->kind == NODE_ARRAY ? var_fixed_bytes(&node->var) : 0;
}

static void require_bytes(struct gen *g, struct bpf_place place, const char *bytes, u32 len,
			  bpf_label otherwise)
{
	u8 base = place.reg > R1 ? place.reg : R2;

	emit_mov(g->code, base, place.reg);
	for (u32 done = 0, size; done < len; done += size) {
		u64 wanted = 0;

		for (size = 8; size > len - done || (place.offset + done) % size;)
			size /= 2;
		memcpy(&wanted, bytes + done, size);
		emit_load(g->code, size, R0, base, place.offset + done);
		if (wanted <= INT32_MAX) {
			emit_jump_imm(g->code, BPF_JNE, R0, wanted, otherwise);
		} else {
			emit_mov_imm(g->code, R1, wanted);
			emit_jump(g->code, BPF_JNE, R0, R1, otherwise);
		}
	}
}

void gen_require_start(struct gen *g, const struct node *text, const char *start, size_t len,
		       bpf_label otherwise)
{
	struct bpf_place place = { PLACE_MEMORY, FP };

	if (len > BUFFERED_MAX_BYTES) {
		gen_refuse(g, "it compares more than %d bytes of text", BUFFERED_MAX_BYTES);
		return;
	}
	if (len && len <= fixed_array_bytes(text))
		place = gen_loadable(g, gen_whole_array(g, &text->var), len);
	else
		place.offset = buffered_text(g, text, len);
	require_bytes(g, place, start, len, otherwise);
}

/* Texts padded with NULs are in the order of their big-endian words. */
static void compare_buffers(struct bpf_code *code, s16 left, s16 right, u32 len)
{
	bpf_label differ = bpf_code_label(code), done = bpf_code_label(code);

	for (u32 at = 0; at < len; at += 8) {
		emit_load(code, 8, R1, FP, left + at);
		emit_load(code, 8, R2, FP, right + at);
		emit_jump(code, BPF_JNE, R1, R2, differ);
	}
	emit_mov_imm(code, R0, 0);
	emit_goto(code, done);
	bpf_code_bind(code, differ);
	emit_insn(code, BPF_ALU | BPF_END | BPF_TO_BE, R1, 0, 0, 64);
	emit_insn(code, BPF_ALU | BPF_END | BPF_TO_BE, R2, 0, 0, 64);
	emit_mov_imm(code, R0, 1);
	emit_jump(code, BPF_JGT, R1, R2, done);
	emit_mov_imm(code, R0, -1);
	bpf_code_bind(code, done);
}

void gen_strncmp(struct gen *g, const struct node *call)
{
	const struct node *left = call->args[0], *right = call->args[1], *limit = call->args[2];
	size_t shorter = MIN(node_max_text_len(left), node_max_text_len(right));
	/* The byte after the shorter text is the last that can matter. */
	u64 len = shorter < limit->value ? shorter + 1 : limit->value;
	s16 left_copy;

	if (limit->kind != NODE_NUMBER) {
		gen_refuse(g, "the length given to strncmp() is not a constant");
	} else if (len > BUFFERED_MAX_BYTES / 2) {
		gen_refuse(g, "it compares two texts that may both be longer than %d bytes",
			   BUFFERED_MAX_BYTES / 2 - 1);
	} else {
		left_copy = buffered_text(g, left, len);
		compare_buffers(g->code, left_copy, buffered_text(g, right, len), len);
	}
}

/* The helper always ends what it writes with a NUL, so the last byte takes a second read. */
static void finish_long_text(struct gen *g, struct window window, u8 base, s16 offset, u32 size)
{
	bpf_label done = bpf_code_label(g->code);
	bool keeps_last = size <= EXPR_BPF_TEXT_MAX;
	struct bpf_code *code = g->code;
	s16 tail;

	emit_mov(code, R1, R0);
	emit_mov_imm(code, R0, 0);
	emit_jump_imm(code, BPF_JNE, R1, size, done);
	tail = gen_text_buffer(g, 2);
	gen_advance(g, window, size - 1);
	gen_read_text(g, window, FP, tail, 2);
	if (keeps_last) {
		emit_load(code, 1, R0, FP, tail);
		emit_store(code, 1, base, offset + size - 1, R0);
	}
	emit_load(code, 1, R0, FP, tail + keeps_last);
	emit_jump_imm(code, BPF_JEQ, R0, 0, done);
	emit_mov_imm(code, R0, 1);
	bpf_code_bind(code, done);
}

void gen_text(struct gen *g, const struct node *text, u8 base, s16 offset, u32 size)
{
	bool fits = node_max_text_len(text) < size;
	struct bpf_code *code = g->code;

	emit_zero(code, base, offset, size);
	if (fits && text->kind == NODE_ARRAY && text->var.source == EXPR_COMM) {
		emit_address(code, R1, base, offset);
		emit_mov_imm(code, R2, COMM_BYTES);
		emit_call(code, BPF_FUNC_get_current_comm);
	} else if (fits && fixed_array_bytes(text)) {
		struct bpf_place place = gen_whole_array(g, &text->var);

		emit_address(code, R3, place.reg, place.offset);
		emit_mov_imm(code, R2, fixed_array_bytes(text) + 1);
		call_read_text(g, base, offset);
	} else {
		struct window window = gen_window(g, text, 0);

		gen_read_text(g, window, base, offset, size - 1);
		if (!fits)
			finish_long_text(g, window, base, offset, size);
	}
	if (fits)
		emit_mov_imm(code, R0, 0);
}
