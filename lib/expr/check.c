// SPDX-License-Identifier: GPL-2.0-only
/* The type rules of the operators. */
#include "expr/build.h"

static struct node *unary(struct builder *b, enum node_kind kind, struct type type, struct node *a)
{
	return node_add(build_node(b, kind, type, a->span), a);
}

static bool is_constant(const struct node *node)
{
	return node->kind == NODE_NUMBER;
}

static struct type common_number_type(const struct node *left, const struct node *right)
{
	return type_is_signed(left->type) && type_is_signed(right->type) ? TYPE_LONG : TYPE_ULONG;
}

/* Whether two pointers lead to the same kind of thing. All text is alike. */
static bool same_pointers(struct type a, struct type b)
{
	return a.depth && a.depth == b.depth && a.size == b.size && a.is_char == b.is_char &&
	       (a.is_char || a.is_signed == b.is_signed);
}

struct node *build_cast(struct builder *b, struct type type, struct node *operand)
{
	if (!operand)
		return NULL;
	if (is_constant(operand) && !type.depth)
		return build_number(b, extend(operand->value, type.size, type.is_signed), type,
				    operand->span);
	return unary(b, NODE_CAST, type, operand);
}

/* Treats pointers as the numbers that they are. */
static struct node *arithmetic(struct builder *b, enum op op, struct node *left, struct node *right)
{
	struct type type = common_number_type(left, right);
	bool is_signed = type.is_signed;
	struct node *node;

	if (op_divides(op) && is_constant(right) && !right->value)
		return build_error(b, right->span, "division by zero");
	if (op_compares(op))
		type = TYPE_INT;
	if (is_constant(left) && is_constant(right))
		return build_number(b, operate(op, is_signed, left->value, right->value), type,
				    span_join(left->span, right->span));
	node = node_add(unary(b, NODE_BINARY, type, left), right);
	node->op = op;
	node->is_signed = is_signed;
	return node;
}

static struct node *with_constant(struct builder *b, enum op op, struct node *left, s64 value)
{
	return arithmetic(b, op, left, build_number(b, value, TYPE_LONG, left->span));
}

struct node *build_not(struct builder *b, struct node *operand)
{
	return operand ? with_constant(b, OP_EQ, operand, 0) : NULL;
}

static bool is_outside_array(const struct node *pointer, u32 size)
{
	const struct node *array = pointer->args[0], *offset = pointer->args[1];
	u32 bytes;

	if (pointer->kind != NODE_OFFSET || array->kind != NODE_ARRAY || !is_constant(offset))
		return false;
	bytes = var_fixed_bytes(&array->var);
	return bytes && offset->value > bytes - size;
}

struct node *build_load(struct builder *b, struct node *pointer)
{
	if (!pointer)
		return NULL;
	if (!pointer->type.depth)
		return build_error(b, pointer->span, "this is a number, not an array or a pointer");
	if (is_outside_array(pointer, type_size(type_target(pointer->type))))
		return build_error(b, pointer->args[1]->span, "the index of %s runs from 0 to %u",
				   pointer->args[0]->var.name, pointer->args[0]->var.count - 1);
	return unary(b, NODE_LOAD, type_target(pointer->type), pointer);
}

struct node *build_address(struct builder *b, struct node *operand)
{
	if (!operand || operand->kind == NODE_ARRAY)
		return operand;
	if (operand->kind == NODE_LOAD)
		return operand->args[0];
	if (operand->kind != NODE_VARIABLE || operand->var.source != EXPR_FIELD)
		return build_error(b, operand->span, "this is not a part of the record");
	operand->kind = NODE_ADDRESS;
	operand->type.depth = 1;
	return operand;
}

static struct node *modify(struct builder *b, enum node_kind kind, struct node *target)
{
	struct type type = target->type;

	if (target->kind != NODE_LOAD &&
	    (target->kind != NODE_VARIABLE || target->var.source != EXPR_FIELD))
		return build_error(b, target->span,
				   "only a number in the record can be assigned to%s",
				   kind == NODE_STORE ? "; to compare, use ==" : "");
	b->expr->assigns = true;
	return unary(b, kind, type, build_address(b, target));
}

/* A cast may be assigned to: what is under it gets the value, converted. */
struct node *build_store(struct builder *b, struct node *target, struct node *value)
{
	struct node *node;

	if (!target || !value)
		return NULL;
	if (target->kind == NODE_CAST)
		return build_cast(
			b, target->type,
			build_store(b, target->args[0], build_cast(b, target->type, value)));
	node = modify(b, NODE_STORE, target);
	return node ? node_add(node, value) : NULL;
}

static struct node *step_by(struct builder *b, struct node *target, s64 bytes, bool is_postfix)
{
	struct node *node;

	if (target->kind == NODE_CAST)
		return build_cast(b, target->type, step_by(b, target->args[0], bytes, is_postfix));
	node = modify(b, NODE_STEP, target);
	if (!node)
		return NULL;
	node->value = bytes;
	node->is_postfix = is_postfix;
	return node;
}

struct node *build_step(struct builder *b, struct node *target, int step, bool is_postfix)
{
	if (!target)
		return NULL;
	return step_by(b, target,
		       (s64)step * (target->type.depth ? type_size(type_target(target->type)) : 1),
		       is_postfix);
}

static struct node *move_pointer(struct builder *b, struct node *pointer, struct node *count,
				 s64 direction)
{
	s64 scale = direction * type_size(type_target(pointer->type));

	return node_add(unary(b, NODE_OFFSET, pointer->type, pointer),
			scale == 1 ? count : with_constant(b, OP_MUL, count, scale));
}

static struct node *add_or_subtract(struct builder *b, enum op op, struct node *left,
				    struct node *right)
{
	struct span both = span_join(left->span, right->span);

	if (!right->type.depth)
		return move_pointer(b, left, right, op == OP_ADD ? 1 : -1);
	if (op == OP_ADD && !left->type.depth)
		return move_pointer(b, right, left, 1);
	if (op == OP_ADD)
		return build_error(b, both, "two pointers or texts cannot be added");
	if (!same_pointers(left->type, right->type))
		return build_error(b, both,
				   "a pointer can be subtracted only from one of its type");
	return with_constant(b, OP_DIV, build_cast(b, TYPE_LONG, arithmetic(b, op, left, right)),
			     type_size(type_target(left->type)));
}

static struct node *compare_texts(struct builder *b, enum op op, struct node *left,
				  struct node *right)
{
	struct node *order;

	left = build_text(b, left, "a comparison with text");
	right = build_text(b, right, "a comparison with text");
	order = build_strncmp(b, left, right, UINT64_MAX);
	return order ? with_constant(b, op, order, 0) : NULL;
}

struct node *build_binary(struct builder *b, enum op op, struct node *left, struct node *right)
{
	if (!left || !right)
		return NULL;
	if ((op == OP_ADD || op == OP_SUB) && (left->type.depth || right->type.depth))
		return add_or_subtract(b, op, left, right);
	if ((op == OP_EQ || op == OP_NE) && (type_is_text(left->type) || type_is_text(right->type)))
		return compare_texts(b, op, left, right);
	if (left->kind == NODE_STRING || right->kind == NODE_STRING)
		return build_error(b, span_join(left->span, right->span),
				   "text can only be compared, with ==, !=, ~ or strncmp()");
	return arithmetic(b, op, left, right);
}

struct node *build_logical(struct builder *b, enum node_kind kind, struct node *left,
			   struct node *right)
{
	struct type type;

	if (!left || !right)
		return NULL;
	type = same_pointers(left->type, right->type) ? left->type :
							common_number_type(left, right);
	return node_add(unary(b, kind, type, left), right);
}

struct node *build_choice(struct builder *b, struct node *test, struct node *yes, struct node *no)
{
	struct type type;

	if (yes && no && (type_is_text(yes->type) || type_is_text(no->type))) {
		yes = build_text(b, yes, "a choice with text on one side");
		no = build_text(b, no, "a choice with text on one side");
	}
	if (!test || !yes || !no)
		return NULL;
	type = same_pointers(yes->type, no->type) ? yes->type : common_number_type(yes, no);
	return node_add(node_add(unary(b, NODE_CHOICE, type, test), yes), no);
}

struct node *build_comma(struct builder *b, struct node *left, struct node *right)
{
	return left && right ? node_add(unary(b, NODE_COMMA, right->type, left), right) : NULL;
}

struct node *build_match(struct builder *b, struct node *text, struct node *pattern,
			 bool caret_negates)
{
	struct node *node;

	text = build_text(b, text, "~");
	pattern = build_text(b, pattern, "~");
	if (!text || !pattern)
		return NULL;
	node = node_add(unary(b, NODE_MATCH, TYPE_INT, text), pattern);
	node->caret_negates = caret_negates;
	return node;
}

struct node *build_variable(struct builder *b, const struct expr_var *var, struct span at)
{
	struct node *node = build_unbiased(b, var, at);

	if (!var->bias)
		return node;
	return build_binary(b, OP_ADD, node, build_number(b, var->bias, TYPE_LONG, at));
}
