// SPDX-License-Identifier: GPL-2.0-only
/* Evaluates the tree for one hit. */
#include <arpa/inet.h>

#include "expr/functions.h"
#include "expr/glob.h"
#include "expr/format.h"
#include "expr/shell.h"

/*
 * As numbers, pointers are made up, and the same for every hit: the record has one range of
 * addresses, and the text that a node yields has another.
 */
#define RECORD_ADDRESS (UINT64_C(1) << 32)
#define TEXT_ADDRESS(node) ((UINT64_C(2) + (node)->span.start) << 32)

enum storage { STORAGE_RECORD, STORAGE_LITERAL, STORAGE_NAME };

/* A pointer knows the object that it came from, and cannot reach outside it. */
struct pointer {
	const char *object; /* NULL if there is none */
	u64 size;
	u64 address; /* of the object */
	u64 offset;
	enum storage storage;
};

static u64 eval(struct expr *expr, struct node *node);
static struct pointer eval_pointer(struct expr *expr, struct node *node);

static u64 fault(struct expr *expr, const char *reason)
{
	expr->fault = expr->fault ?: reason;
	return 0;
}

static inline u64 load(const char *at, u32 size, bool is_signed)
{
	union {
		u16 half;
		u32 word;
		u64 whole;
	} as;

	switch (size) {
	case 1:
		return extend(*at, 1, is_signed);
	case 2:
		memcpy(&as.half, at, 2);
		return extend(as.half, 2, is_signed);
	case 4:
		memcpy(&as.word, at, 4);
		return extend(as.word, 4, is_signed);
	default:
		memcpy(&as.whole, at, 8);
		return as.whole;
	}
}

static inline bool in_record(struct expr *expr, u64 offset, u64 size)
{
	if (likely(offset + size <= expr->input->record_size))
		return true;
	return fault(expr, "the record is shorter than its format");
}

static inline u64 load_field(struct expr *expr, u32 offset, u32 size, bool is_signed)
{
	return in_record(expr, offset, size) ? load(expr->record + offset, size, is_signed) : 0;
}

static inline u64 eval_variable(struct expr *expr, const struct expr_var *var)
{
	const struct expr_input *input = expr->input;

	if (likely(var->source == EXPR_FIELD))
		return load_field(expr, var->offset, var->size, var->is_signed);
	if (var->source == EXPR_PAIR)
		return input->pair[var->offset];
	if (var->source == EXPR_COMPAT)
		return input->compat;
	if (var->source != EXPR_REGISTER)
		return var->source == EXPR_CPU ? input->cpu :
		       var->source == EXPR_PID ? input->pid :
						 input->tid;
	if (!input->registers)
		return fault(expr, "the sample has no registers");
	return extend(input->registers[var->offset], var->size, var->is_signed);
}

static struct pointer record_part(struct expr *expr, u64 offset, u64 size)
{
	if (!in_record(expr, offset, size) || !expr->record)
		return (struct pointer){};
	return (struct pointer){ expr->record + offset, size, RECORD_ADDRESS + offset };
}

/* Only an address in the record can be dereferenced. */
static struct pointer pointer_at(struct expr *expr, u64 address)
{
	return (struct pointer){
		.object = expr->record,
		.size = expr->input->record_size,
		.address = RECORD_ADDRESS,
		.offset = address - RECORD_ADDRESS,
	};
}

static struct pointer name_pointer(const struct node *node, const char *name, size_t size)
{
	return (struct pointer){
		.object = name,
		.size = size,
		.address = TEXT_ADDRESS(node),
		.offset = 0,
		.storage = STORAGE_NAME,
	};
}

/* The table's own copy lasts only until the next look-up. */
static struct pointer task_name(struct expr *expr, struct node *node, u64 tid, int cpu)
{
	const char *name = comms_get(expr->env->comms, tid <= INT32_MAX ? (pid_t)tid : -1, cpu);

	return name_pointer(node, memcpy(node->comm, name, COMM_BYTES), COMM_BYTES);
}

static struct pointer eval_array(struct expr *expr, struct node *node)
{
	const struct expr_var *var = &node->var;
	u32 size = expr->input->record_size, location, origin;

	if (var->source == EXPR_COMM && expr->input->comm)
		return name_pointer(node, expr->input->comm, COMM_BYTES);
	if (var->source == EXPR_COMM)
		return task_name(expr, node, expr->input->tid, expr->input->cpu);
	if (var->source == EXPR_ARRAY)
		return record_part(expr, var->offset,
				   var_fixed_bytes(var) ?: size - MIN(size, var->offset));
	location = load_field(expr, var->offset, sizeof(location), false);
	origin = var->source == EXPR_REL_LOC ? var->offset + sizeof(location) : 0;
	return record_part(expr, origin + (location & 0xffff), location >> 16);
}

/* The @size bytes that @pointer leads to, or NULL after a fault. */
static const char *reach(struct expr *expr, const struct pointer *pointer, u64 size)
{
	if (pointer->object && size <= pointer->size && pointer->offset <= pointer->size - size)
		return pointer->object + pointer->offset;
	fault(expr, "an index or a pointer is out of range");
	return NULL;
}

/* Text ends at a NUL, or else with its object. */
static struct format_arg eval_text(struct expr *expr, struct node *node)
{
	struct pointer pointer = eval_pointer(expr, node);
	const char *text = reach(expr, &pointer, 0);

	return (struct format_arg){
		.number = pointer.address + pointer.offset,
		.text = text ?: "",
		.len = text ? strnlen(text, pointer.size - pointer.offset) : 0,
		.is_literal = pointer.storage == STORAGE_LITERAL,
	};
}

static struct pointer eval_text_call(struct expr *expr, struct node *node)
{
	const struct expr_input *input = expr->input;
	u64 numbers[CALL_MAX_ARGS] = {};
	const char *name;

	for (unsigned int i = 0; i < node->nr_args; i++)
		numbers[i] = eval(expr, node->args[i]);
	if (node->function == FN_COMM_GET && !input->remote)
		return task_name(expr, node, numbers[0], -1);
	if (node->function == FN_COMM_GET && numbers[0] == (u64)input->tid)
		return name_pointer(node, input->comm, COMM_BYTES);
	if (node->function == FN_COMM_GET)
		name = "<...>";
	else if (node->function == FN_KSYMBOL && input->remote)
		name = "Unknown";
	else
		name = function_lookup(expr, node, numbers);
	return name_pointer(node, name, strlen(name) + 1);
}

static u64 compute(struct expr *expr, struct node *node);

static struct pointer compute_pointer(struct expr *expr, struct node *node)
{
	struct node **args = node->args;
	struct pointer pointer;

	switch (node->kind) {
	case NODE_STRING:
		return (struct pointer){
			.object = node->text,
			.size = node->value + 1,
			.address = TEXT_ADDRESS(node),
			.offset = 0,
			.storage = STORAGE_LITERAL,
		};
	case NODE_ARRAY:
		return eval_array(expr, node);
	case NODE_ADDRESS:
		return pointer_at(expr, RECORD_ADDRESS + node->var.offset);
	case NODE_OFFSET:
		pointer = eval_pointer(expr, args[0]);
		pointer.offset += eval(expr, args[1]);
		return pointer;
	case NODE_CAST:
		return args[0]->type.depth ? eval_pointer(expr, args[0]) :
					     pointer_at(expr, eval(expr, args[0]));
	case NODE_AND:
	case NODE_OR:
		pointer = eval_pointer(expr, args[0]);
		if ((pointer.address + pointer.offset != 0) == (node->kind == NODE_OR))
			return pointer;
		return eval_pointer(expr, args[1]);
	case NODE_CHOICE:
		return eval_pointer(expr, args[eval(expr, args[0]) ? 1 : 2]);
	case NODE_COMMA:
		eval(expr, args[0]);
		return eval_pointer(expr, args[1]);
	case NODE_CALL:
		return eval_text_call(expr, node);
	default:
		return pointer_at(expr, compute(expr, node));
	}
}

/* Starts the line for one step, unless it is too plain to show. */
static bool trace_step(struct expr *expr, const struct node *node)
{
	if (expr->fault || node->kind == NODE_NUMBER || node->kind == NODE_STRING)
		return false;
	writer_string(expr->trace, "  ");
	write_escaped(expr->trace, expr->text + node->span.start,
		      node->span.end - node->span.start);
	writer_string(expr->trace, " => ");
	return true;
}

static struct pointer eval_pointer(struct expr *expr, struct node *node)
{
	struct pointer pointer = compute_pointer(expr, node);

	if (likely(!expr->trace) || !trace_step(expr, node))
		return pointer;
	if (type_is_text(node->type) && pointer.object && pointer.offset <= pointer.size) {
		const char *text = pointer.object + pointer.offset;

		writer_char(expr->trace, '"');
		write_escaped(expr->trace, text, strnlen(text, pointer.size - pointer.offset));
		writer_string(expr->trace, "\"\n");
	} else {
		writer_printf(expr->trace, "%#lx\n", pointer.address + pointer.offset);
	}
	return pointer;
}

static u64 eval_load(struct expr *expr, struct node *node)
{
	struct pointer pointer = eval_pointer(expr, node->args[0]);
	const char *at = reach(expr, &pointer, type_size(node->type));

	return at ? load(at, type_size(node->type), type_is_signed(node->type)) : 0;
}

static u64 eval_assignment(struct expr *expr, struct node *node)
{
	struct pointer pointer = eval_pointer(expr, node->args[0]);
	bool is_signed = type_is_signed(node->type);
	u32 size = type_size(node->type);
	char *at = (char *)reach(expr, &pointer, size);
	u64 old, value;

	if (!at || pointer.storage != STORAGE_RECORD)
		return fault(expr, "only the record can be assigned to");
	old = load(at, size, is_signed);
	value = node->kind == NODE_STEP ? old + node->value : eval(expr, node->args[1]);
	memcpy(at, &value, size);
	return node->kind == NODE_STEP && node->is_postfix ? old : extend(value, size, is_signed);
}

static u64 eval_match(struct expr *expr, struct node *node)
{
	struct format_arg text = eval_text(expr, node->args[0]);
	struct format_arg pattern = eval_text(expr, node->args[1]);
	struct glob glob = { pattern.text, pattern.text + pattern.len, node->caret_negates };

	return glob_match(glob, text.text, text.len);
}

static s64 eval_strncmp(struct expr *expr, struct node *node)
{
	struct format_arg a = eval_text(expr, node->args[0]);
	struct format_arg b = eval_text(expr, node->args[1]);
	u64 limit = eval(expr, node->args[2]);
	size_t a_len = MIN(a.len, limit), b_len = MIN(b.len, limit);
	int order = memcmp(a.text, b.text, MIN(a_len, b_len));

	return order ? COMPARE(order, 0) : COMPARE(a_len, b_len);
}

static s64 print(struct writer *out, struct format *format, bool is_literal)
{
	struct format_piece piece;
	size_t start = out->len;

	while (format_next(format, &piece)) {
		if (is_literal)
			writer_bytes(out, piece.plain, piece.plain_len);
		else
			write_escaped(out, piece.plain, piece.plain_len);
		format_convert(out, &piece, true);
	}
	if (format->problem)
		out->len = start;
	return out->len - start;
}

/* Not inlined, so that its frame is not a part of every level of recursion. */
static __attribute__((noinline)) u64 eval_formatted(struct expr *expr, struct node *node)
{
	struct format_arg args[CALL_MAX_ARGS] = { eval_text(expr, node->args[0]) };
	struct format format = {
		.at = args[0].text,
		.end = args[0].text + args[0].len,
		.arg = args + 1,
		.args_end = args + node->nr_args,
	};
	s64 result;

	for (unsigned int i = 1; i < node->nr_args; i++) {
		struct node *arg = node->args[i];

		if (type_is_text(arg->type))
			args[i] = eval_text(expr, arg);
		else
			args[i] = (struct format_arg){ eval(expr, arg),
						       .is_literal = arg->kind == NODE_NUMBER };
	}
	if (expr->fault)
		return 0;
	result = node->function == FN_SYSTEM ?
			 shell_run(expr->env->shell, &format, expr->env->out) :
			 print(expr->env->out, &format, args[0].is_literal);
	return format.problem ? fault(expr, format.problem) : (u64)result;
}

static u64 eval_call(struct expr *expr, struct node *node)
{
	switch (node->function) {
	case FN_STRNCMP:
		return eval_strncmp(expr, node);
	case FN_NTOHL:
		return ntohl(eval(expr, node->args[0]));
	case FN_NTOHS:
		return ntohs(eval(expr, node->args[0]));
	default:
		return eval_formatted(expr, node);
	}
}

static u64 compute(struct expr *expr, struct node *node)
{
	struct node **args = node->args;
	u64 left, right;

	switch (node->kind) {
	case NODE_NUMBER:
		return node->value;
	case NODE_VARIABLE:
		return eval_variable(expr, &node->var);
	case NODE_LOAD:
		return eval_load(expr, node);
	case NODE_STORE:
	case NODE_STEP:
		return eval_assignment(expr, node);
	case NODE_CAST:
		return extend(eval(expr, args[0]), node->type.size, node->type.is_signed);
	case NODE_BINARY:
		left = eval(expr, args[0]);
		right = eval(expr, args[1]);
		if (unlikely(!right && op_divides(node->op)))
			return fault(expr, "division by zero");
		return operate(node->op, node->is_signed, left, right);
	case NODE_AND:
		return eval(expr, args[0]) ? eval(expr, args[1]) : 0;
	case NODE_OR:
		return eval(expr, args[0]) ?: eval(expr, args[1]);
	case NODE_CHOICE:
		return eval(expr, args[eval(expr, args[0]) ? 1 : 2]);
	case NODE_COMMA:
		eval(expr, args[0]);
		return eval(expr, args[1]);
	case NODE_MATCH:
		return eval_match(expr, node);
	default:
		return eval_call(expr, node);
	}
}

static __attribute__((noinline)) u64 eval_slowly(struct expr *expr, struct node *node)
{
	struct pointer pointer;
	u64 value;

	if (node->type.depth) {
		pointer = eval_pointer(expr, node);
		return pointer.address + pointer.offset;
	}
	value = compute(expr, node);
	if (trace_step(expr, node))
		writer_printf(expr->trace, node->type.is_signed ? "%ld\n" : "%lu\n", value);
	return value;
}

static inline u64 eval(struct expr *expr, struct node *node)
{
	if (unlikely(node->type.depth || expr->trace))
		return eval_slowly(expr, node);
	if (node->kind == NODE_NUMBER)
		return node->value;
	return node->kind == NODE_VARIABLE ? eval_variable(expr, &node->var) : compute(expr, node);
}

int expr_eval(struct expr *expr, const struct expr_input *input, struct expr_value *value)
{
	expr->input = input;
	expr->record = input->record;
	expr->fault = NULL;
	if (unlikely(expr->assigns) && input->record_size)
		expr->record = memcpy(writer_reserve(&expr->copy, input->record_size),
				      input->record, input->record_size);

	if (type_is_text(expr->root->type)) {
		struct format_arg text = eval_text(expr, expr->root);

		*value = (struct expr_value){ text.number, text.text, text.len };
	} else {
		*value = (struct expr_value){ eval(expr, expr->root) };
	}
	return unlikely(expr->fault) ? -EDOM : 0;
}
