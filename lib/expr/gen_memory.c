// SPDX-License-Identifier: GPL-2.0-only
/* BPF for variables, arrays and pointers. As in the evaluator, a pointer cannot leave its object. */
#include "expr/functions.h"
#include "expr/gen.h"

/* A dynamic field's length has 16 bits, and nothing else is as long. */
#define OBJECT_MAX_BYTES UINT16_MAX

struct pointer_slots {
	struct window object;
	s16 offset;
};

static struct bpf_place on_stack(s16 offset)
{
	return (struct bpf_place){ PLACE_MEMORY, FP, offset };
}

static struct bpf_place locate(struct gen *g, const struct expr_var *var, u32 index)
{
	struct bpf_place place = { PLACE_REGISTER, R0 };

	if (!g->failure)
		g->failure = MIN(g->engine->locate(g->engine, var, index, &place, g->err), 0);
	return place;
}

static struct bpf_place copy_to_stack(struct gen *g, struct bpf_place place, u32 size)
{
	s16 copy = bpf_code_stack(g->code, size);

	emit_address(g->code, R3, place.reg, place.offset);
	emit_address(g->code, R1, FP, copy);
	emit_mov_imm(g->code, R2, size);
	emit_call(g->code, BPF_FUNC_probe_read_kernel);
	emit_jump_imm(g->code, BPF_JNE, R0, 0, g->fault);
	return on_stack(copy);
}

struct bpf_place gen_loadable(struct gen *g, struct bpf_place place, u32 size)
{
	bool is_near = place.offset + (s64)size <= INT16_MAX;

	return place.kind == PLACE_MEMORY && is_near ? place : copy_to_stack(g, place, size);
}

static void load_place(struct gen *g, struct bpf_place place, u32 size, bool is_signed)
{
	bool is_aligned = !(place.offset & (size - 1));

	if (place.kind == PLACE_REGISTER) {
		emit_mov(g->code, R0, place.reg);
		emit_extend(g->code, R0, size, is_signed);
		return;
	}
	place = is_aligned ? gen_loadable(g, place, size) : copy_to_stack(g, place, size);
	emit_load(g->code, size, R0, place.reg, place.offset);
	if (is_signed)
		emit_extend(g->code, R0, size, true);
}

void gen_variable(struct gen *g, const struct expr_var *var)
{
	load_place(g, locate(g, var, 0), var->size, var->is_signed);
}

static bool is_scattered(const struct expr_var *var)
{
	return var->source == EXPR_ARRAY && !var->is_text && var->count <= EXPR_BPF_SCATTERED_MAX;
}

struct bpf_place gen_whole_array(struct gen *g, const struct expr_var *var)
{
	s16 copy;

	if (var->source != EXPR_COMM && !is_scattered(var))
		return locate(g, var, 0);
	copy = bpf_code_stack(g->code, var_fixed_bytes(var));
	emit_zero(g->code, FP, copy, roundup(var_fixed_bytes(var), 8));
	if (var->source == EXPR_COMM) {
		emit_address(g->code, R1, FP, copy);
		emit_mov_imm(g->code, R2, COMM_BYTES);
		emit_call(g->code, BPF_FUNC_get_current_comm);
		return on_stack(copy);
	}
	for (u32 i = 0; i < var->count; i++) {
		u32 stack_bytes = g->code->stack_bytes;

		load_place(g, locate(g, var, i), var->size, false);
		emit_store(g->code, var->size, FP, copy + i * var->size, R0);
		g->code->stack_bytes = stack_bytes;
	}
	return on_stack(copy);
}

static struct bpf_place stack_literal(struct gen *g, const struct node *string)
{
	s16 copy = bpf_code_stack(g->code, string->value + 1);

	for (u32 done = 0; done <= string->value; done += 8) {
		u64 word = 0;

		memcpy(&word, string->text + done, MIN(8, string->value - done));
		emit_mov_imm(g->code, R0, word);
		emit_store(g->code, 8, FP, copy + done, R0);
	}
	return on_stack(copy);
}

static void set_window(struct gen *g, struct window window, struct bpf_place place, u32 size)
{
	emit_address(g->code, R0, place.reg, place.offset);
	emit_store(g->code, 8, FP, window.address, R0);
	emit_store_imm(g->code, 8, FP, window.size, size);
}

static void set_dynamic_window(struct gen *g, struct window window, const struct expr_var *var)
{
	struct bpf_place place = locate(g, var, 0);
	s32 origin = var->source == EXPR_REL_LOC ? (s32)sizeof(u32) : -(s32)var->offset;
	u8 spare = place.reg == R1 ? R2 : R1;
	struct bpf_code *code = g->code;

	emit_address(code, spare, place.reg, place.offset + origin);
	emit_store(code, 8, FP, window.address, spare);
	load_place(g, place, sizeof(u32), false);
	emit_mov(code, R1, R0);
	emit_alu_imm(code, BPF_RSH, R1, 16);
	emit_store(code, 8, FP, window.size, R1);
	emit_alu_imm(code, BPF_AND, R0, 0xffff);
	emit_load(code, 8, R1, FP, window.address);
	emit_alu(code, BPF_ADD, R1, R0);
	emit_store(code, 8, FP, window.address, R1);
}

static void gen_object(struct gen *g, const struct node *node, struct window window)
{
	const struct expr_var *var = &node->var;

	if (node->kind == NODE_STRING)
		set_window(g, window, stack_literal(g, node), node->value + 1);
	else if (var_is_dynamic(var))
		set_dynamic_window(g, window, var);
	else if (var->count)
		set_window(g, window, gen_whole_array(g, var), var_fixed_bytes(var));
	else
		gen_refuse(g, "the length of %s is known only in user space", var->name);
}

static void gen_pointer(struct gen *g, const struct node *node, const struct pointer_slots *slots);

static void gen_pointer_choice(struct gen *g, const struct node *node,
			       const struct pointer_slots *slots)
{
	bpf_label no = bpf_code_label(g->code), done = bpf_code_label(g->code);
	u32 before = g->code->stack_bytes, after_yes;

	gen_branch(g, node->args[0], false, no);
	gen_pointer(g, node->args[1], slots);
	emit_goto(g->code, done);
	/* Only one side runs, so the two can keep their objects in the same slots. */
	after_yes = g->code->stack_bytes;
	g->code->stack_bytes = before;
	bpf_code_bind(g->code, no);
	gen_pointer(g, node->args[2], slots);
	bpf_code_bind(g->code, done);
	g->code->stack_bytes = MAX(g->code->stack_bytes, after_yes);
}

static void gen_pointer(struct gen *g, const struct node *node, const struct pointer_slots *slots)
{
	if (node->kind == NODE_STRING || node->kind == NODE_ARRAY) {
		gen_object(g, node, slots->object);
	} else if (node->kind == NODE_OFFSET) {
		gen_pointer(g, node->args[0], slots);
		gen_number(g, node->args[1]);
		emit_load(g->code, 8, R1, FP, slots->offset);
		emit_alu(g->code, BPF_ADD, R0, R1);
		emit_store(g->code, 8, FP, slots->offset, R0);
	} else if (node->kind == NODE_CAST && node->args[0]->type.depth) {
		gen_pointer(g, node->args[0], slots);
	} else if (node->kind == NODE_CHOICE) {
		gen_pointer_choice(g, node, slots);
	} else if (node->kind == NODE_COMMA) {
		gen_number(g, node->args[0]);
		gen_pointer(g, node->args[1], slots);
	} else if (node->kind == NODE_CALL) {
		gen_refuse(g, "%s() runs only in user space", function_specs[node->function].name);
	} else {
		gen_refuse(g, "it has a pointer that does not come straight from an array");
	}
}

/* Moves the window's start by r1, within the size in r2. */
static void shrink(struct bpf_code *code, struct window window)
{
	emit_alu(code, BPF_SUB, R2, R1);
	emit_store(code, 8, FP, window.size, R2);
	emit_load(code, 8, R3, FP, window.address);
	emit_alu(code, BPF_ADD, R3, R1);
	emit_store(code, 8, FP, window.address, R3);
}

void gen_advance(struct gen *g, struct window window, u32 bytes)
{
	emit_mov_imm(g->code, R1, bytes);
	emit_load(g->code, 8, R2, FP, window.size);
	shrink(g->code, window);
}

struct window gen_window(struct gen *g, const struct node *pointer, u32 least)
{
	struct bpf_code *code = g->code;
	s16 first = bpf_code_stack(code, 3 * 8);
	struct pointer_slots slots = { { first, first + 8 }, first + 16 };

	if (!least && (pointer->kind == NODE_STRING || pointer->kind == NODE_ARRAY)) {
		gen_object(g, pointer, slots.object);
		return slots.object;
	}
	emit_store_imm(code, 8, FP, slots.offset, 0);
	gen_pointer(g, pointer, &slots);
	emit_load(code, 8, R1, FP, slots.offset);
	emit_load(code, 8, R2, FP, slots.object.size);
	emit_jump_imm(code, BPF_JGT, R1, OBJECT_MAX_BYTES, g->fault);
	emit_address(code, R3, R1, least);
	emit_jump(code, BPF_JGT, R3, R2, g->fault);
	shrink(code, slots.object);
	return slots.object;
}

/* The array that @pointer is a constant distance into, or NULL. */
static const struct expr_var *fixed_target(const struct node *pointer, u64 *offset)
{
	for (*offset = 0; pointer->kind != NODE_ARRAY; pointer = pointer->args[0]) {
		if (pointer->kind == NODE_OFFSET && pointer->args[1]->kind == NODE_NUMBER)
			*offset += pointer->args[1]->value;
		else if (pointer->kind != NODE_CAST || !pointer->args[0]->type.depth)
			return NULL;
	}
	return &pointer->var;
}

void gen_load(struct gen *g, const struct node *node)
{
	u32 size = node->type.size;
	struct bpf_place place;
	u64 offset;
	const struct expr_var *var = fixed_target(node->args[0], &offset);

	if (!var || size > var_fixed_bytes(var) || offset > var_fixed_bytes(var) - size) {
		struct window window = gen_window(g, node->args[0], size);

		emit_load(g->code, 8, R3, FP, window.address);
		place = (struct bpf_place){ PLACE_KERNEL, R3 };
	} else if (is_scattered(var) && size == var->size && offset % size == 0) {
		place = locate(g, var, offset / size);
	} else {
		place = gen_whole_array(g, var);
		place.offset += offset;
	}
	load_place(g, place, size, node->type.is_signed);
}
