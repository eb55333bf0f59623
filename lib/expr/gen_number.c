// SPDX-License-Identifier: GPL-2.0-only
/* BPF for arithmetic, comparisons and control flow. */
#include "expr/functions.h"
#include "expr/gen.h"

static bool is_immediate(const struct node *node)
{
	return node->kind == NODE_NUMBER && (s64)node->value == (s32)node->value;
}

/* The left operand to r0, and the right one to r1. */
static void gen_operands(struct gen *g, const struct node *node)
{
	s16 left;

	gen_number(g, node->args[0]);
	if (node->args[1]->kind == NODE_NUMBER) {
		emit_mov_imm(g->code, R1, node->args[1]->value);
		return;
	}
	left = bpf_code_stack(g->code, 8);
	emit_store(g->code, 8, FP, left, R0);
	gen_number(g, node->args[1]);
	emit_mov(g->code, R1, R0);
	emit_load(g->code, 8, R0, FP, left);
}

static u8 alu_code(const struct node *node)
{
	static const u8 codes[] = {
		[OP_MUL] = BPF_MUL, [OP_DIV] = BPF_DIV, [OP_MOD] = BPF_MOD, [OP_ADD] = BPF_ADD,
		[OP_SUB] = BPF_SUB, [OP_SHL] = BPF_LSH, [OP_SHR] = BPF_RSH, [OP_AND] = BPF_AND,
		[OP_XOR] = BPF_XOR, [OP_OR] = BPF_OR,
	};

	return node->op == OP_SHR && node->is_signed ? BPF_ARSH : codes[node->op];
}

/* Negates @reg if @sign is -1, and leaves it if @sign is 0. */
static void apply_sign(struct bpf_code *code, u8 reg, u8 sign)
{
	emit_alu(code, BPF_XOR, reg, sign);
	emit_alu(code, BPF_SUB, reg, sign);
}

static void split_sign(struct bpf_code *code, u8 reg, u8 sign)
{
	emit_mov(code, sign, reg);
	emit_alu_imm(code, BPF_ARSH, sign, 63);
	apply_sign(code, reg, sign);
}

/* BPF has no signed division before Linux 6.6. */
static void divide(struct gen *g, const struct node *node)
{
	struct bpf_code *code = g->code;

	emit_jump_imm(code, BPF_JEQ, R1, 0, g->fault);
	if (node->is_signed) {
		split_sign(code, R0, R2);
		split_sign(code, R1, R3);
	}
	emit_alu(code, alu_code(node), R0, R1);
	if (node->is_signed && node->op == OP_DIV)
		emit_alu(code, BPF_XOR, R2, R3);
	if (node->is_signed)
		apply_sign(code, R0, R2);
}

/* BPF itself takes the count modulo 64. */
static void shift(struct gen *g, const struct node *node)
{
	bpf_label in_range = bpf_code_label(g->code);

	emit_jump_imm(g->code, BPF_JLT, R1, 64, in_range);
	emit_mov_imm(g->code, R1, 63);
	if (alu_code(node) != BPF_ARSH)
		emit_mov_imm(g->code, R0, 0);
	bpf_code_bind(g->code, in_range);
	emit_alu(g->code, alu_code(node), R0, R1);
}

static void gen_arithmetic(struct gen *g, const struct node *node)
{
	const struct node *right = node->args[1];
	bool shifts = node->op == OP_SHL || node->op == OP_SHR;

	if (is_immediate(right) && !(shifts && right->value >= 64) &&
	    !(op_divides(node->op) && node->is_signed)) {
		gen_number(g, node->args[0]);
		emit_alu_imm(g->code, alu_code(node), R0, right->value);
		return;
	}
	gen_operands(g, node);
	if (op_divides(node->op))
		divide(g, node);
	else if (shifts)
		shift(g, node);
	else
		emit_alu(g->code, alu_code(node), R0, R1);
}

static void gen_truth(struct gen *g, const struct node *node)
{
	bpf_label no = bpf_code_label(g->code), done = bpf_code_label(g->code);

	gen_branch(g, node, false, no);
	emit_mov_imm(g->code, R0, 1);
	emit_goto(g->code, done);
	bpf_code_bind(g->code, no);
	emit_mov_imm(g->code, R0, 0);
	bpf_code_bind(g->code, done);
}

static void gen_logical(struct gen *g, const struct node *node)
{
	bpf_label done = bpf_code_label(g->code);

	gen_number(g, node->args[0]);
	emit_jump_imm(g->code, node->kind == NODE_AND ? BPF_JEQ : BPF_JNE, R0, 0, done);
	gen_number(g, node->args[1]);
	bpf_code_bind(g->code, done);
}

static void gen_choice(struct gen *g, const struct node *node)
{
	bpf_label no = bpf_code_label(g->code), done = bpf_code_label(g->code);

	gen_branch(g, node->args[0], false, no);
	gen_number(g, node->args[1]);
	emit_goto(g->code, done);
	bpf_code_bind(g->code, no);
	gen_number(g, node->args[2]);
	bpf_code_bind(g->code, done);
}

static void gen_call(struct gen *g, const struct node *node)
{
	if (node->function == FN_STRNCMP) {
		gen_strncmp(g, node);
	} else if (node->function == FN_NTOHL || node->function == FN_NTOHS) {
		gen_number(g, node->args[0]);
		emit_insn(g->code, BPF_ALU | BPF_END | BPF_TO_BE, R0, 0, 0, 8 * node->type.size);
	} else {
		gen_refuse(g, "%s() runs only in user space", function_specs[node->function].name);
	}
}

static void gen_integer(struct gen *g, const struct node *node)
{
	switch (node->kind) {
	case NODE_NUMBER:
		emit_mov_imm(g->code, R0, node->value);
		break;
	case NODE_VARIABLE:
		gen_variable(g, &node->var);
		break;
	case NODE_LOAD:
		gen_load(g, node);
		break;
	case NODE_CAST:
		gen_number(g, node->args[0]);
		emit_extend(g->code, R0, node->type.size, node->type.is_signed);
		break;
	case NODE_BINARY:
		if (op_compares(node->op))
			gen_truth(g, node);
		else
			gen_arithmetic(g, node);
		break;
	case NODE_MATCH:
		gen_truth(g, node);
		break;
	case NODE_AND:
	case NODE_OR:
		gen_logical(g, node);
		break;
	case NODE_CHOICE:
		gen_choice(g, node);
		break;
	case NODE_COMMA:
		gen_number(g, node->args[0]);
		gen_number(g, node->args[1]);
		break;
	case NODE_CALL:
		gen_call(g, node);
		break;
	default:
		gen_refuse(g, "assignments work only in user space");
	}
}

void gen_number(struct gen *g, const struct node *node)
{
	u32 stack_bytes = g->code->stack_bytes;

	if (node->type.depth)
		gen_refuse(g, "text or a pointer is used as a number");
	else
		gen_integer(g, node);
	g->code->stack_bytes = stack_bytes;
}

static u8 jump_code(const struct node *node, bool when)
{
	static const enum op opposite[] = {
		[OP_LT] = OP_GE, [OP_LE] = OP_GT, [OP_GT] = OP_LE,
		[OP_GE] = OP_LT, [OP_EQ] = OP_NE, [OP_NE] = OP_EQ,
	};
	static const u8 codes[][2] = {
		[OP_LT] = { BPF_JLT, BPF_JSLT }, [OP_LE] = { BPF_JLE, BPF_JSLE },
		[OP_GT] = { BPF_JGT, BPF_JSGT }, [OP_GE] = { BPF_JGE, BPF_JSGE },
		[OP_EQ] = { BPF_JEQ, BPF_JEQ },	 [OP_NE] = { BPF_JNE, BPF_JNE },
	};

	return codes[when ? node->op : opposite[node->op]][node->is_signed];
}

static void branch_on_comparison(struct gen *g, const struct node *node, bool when,
				 bpf_label target)
{
	const struct node *left = node->args[0], *right = node->args[1];

	if (!is_immediate(right)) {
		gen_operands(g, node);
		emit_jump(g->code, jump_code(node, when), R0, R1, target);
	} else if (!right->value && (node->op == OP_EQ || node->op == OP_NE)) {
		gen_branch(g, left, when == (node->op == OP_NE), target);
	} else {
		gen_number(g, left);
		emit_jump_imm(g->code, jump_code(node, when), R0, right->value, target);
	}
}

static void branch_on_logical(struct gen *g, const struct node *node, bool when, bpf_label target)
{
	bool decisive = node->kind == NODE_OR;
	bpf_label onwards = bpf_code_label(g->code);

	gen_branch(g, node->args[0], decisive, when == decisive ? target : onwards);
	gen_branch(g, node->args[1], when, target);
	bpf_code_bind(g->code, onwards);
}

static bool compares_with_literal(const struct node *node)
{
	return node->kind == NODE_CALL && node->function == FN_STRNCMP &&
	       node->args[2]->kind == NODE_NUMBER &&
	       (node->args[0]->kind == NODE_STRING || node->args[1]->kind == NODE_STRING);
}

static void require_equal(struct gen *g, const struct node *call, bpf_label otherwise)
{
	bool literal_first = call->args[1]->kind != NODE_STRING;
	const char *literal = call->args[!literal_first]->text;

	gen_require_start(g, call->args[literal_first], literal,
			  MIN(strlen(literal) + 1, call->args[2]->value), otherwise);
}

/* A match is true when the texts agree, and strncmp() when they differ. */
static void branch_on_text(struct gen *g, const struct node *node, bool when, bpf_label target)
{
	bool on_agreement = when == (node->kind == NODE_MATCH);
	bpf_label onwards = bpf_code_label(g->code);

	if (node->kind == NODE_MATCH)
		gen_require_match(g, node, on_agreement ? onwards : target);
	else
		require_equal(g, node, on_agreement ? onwards : target);
	if (on_agreement)
		emit_goto(g->code, target);
	bpf_code_bind(g->code, onwards);
}

void gen_branch(struct gen *g, const struct node *node, bool when, bpf_label target)
{
	u32 stack_bytes = g->code->stack_bytes;

	if (node->kind == NODE_BINARY && op_compares(node->op)) {
		branch_on_comparison(g, node, when, target);
	} else if (node->kind == NODE_AND || node->kind == NODE_OR) {
		branch_on_logical(g, node, when, target);
	} else if (node->kind == NODE_MATCH || compares_with_literal(node)) {
		branch_on_text(g, node, when, target);
	} else {
		gen_number(g, node);
		emit_jump_imm(g->code, when ? BPF_JNE : BPF_JEQ, R0, 0, target);
	}
	g->code->stack_bytes = stack_bytes;
}
