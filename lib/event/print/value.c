// SPDX-License-Identifier: GPL-2.0-only
/* Compiles and evaluates the numeric arguments of a print format. */
#include "event/print/value.h"

static const char *const operators[] = {
	[VALUE_ADD] = "+",	    [VALUE_SUBTRACT] = "-",   [VALUE_MULTIPLY] = "*",
	[VALUE_DIVIDE] = "/",	    [VALUE_REMAINDER] = "%",  [VALUE_SHIFT_LEFT] = "<<",
	[VALUE_SHIFT_RIGHT] = ">>", [VALUE_BIT_AND] = "&",    [VALUE_BIT_OR] = "|",
	[VALUE_BIT_XOR] = "^",	    [VALUE_COMPLEMENT] = "~", [VALUE_AND] = "&&",
	[VALUE_OR] = "||",	    [VALUE_NOT] = "!",	      [VALUE_EQUAL] = "==",
	[VALUE_UNEQUAL] = "!=",	    [VALUE_LESS] = "<",	      [VALUE_AT_MOST] = "<=",
	[VALUE_GREATER] = ">",	    [VALUE_AT_LEAST] = ">=",
};

static u64 apply(enum print_op op, u64 left, u64 right)
{
	switch (op) {
	case VALUE_ADD:
		return left + right;
	case VALUE_SUBTRACT:
		return left - right;
	case VALUE_MULTIPLY:
		return left * right;
	case VALUE_DIVIDE:
		return right ? left / right : 0;
	case VALUE_REMAINDER:
		return right ? left % right : 0;
	case VALUE_SHIFT_LEFT:
		return left << (right & 63);
	case VALUE_SHIFT_RIGHT:
		return left >> (right & 63);
	case VALUE_BIT_AND:
		return left & right;
	case VALUE_BIT_OR:
		return left | right;
	case VALUE_BIT_XOR:
		return left ^ right;
	case VALUE_COMPLEMENT:
		return ~right;
	case VALUE_AND:
		return left && right;
	case VALUE_OR:
		return left || right;
	case VALUE_NOT:
		return !right;
	case VALUE_EQUAL:
		return left == right;
	case VALUE_UNEQUAL:
		return left != right;
	case VALUE_LESS:
		return left < right;
	case VALUE_AT_MOST:
		return left <= right;
	case VALUE_GREATER:
		return left > right;
	case VALUE_AT_LEAST:
		return left >= right;
	default:
		abort();
	}
}

u64 print_value_compute(const struct print_value *value, struct print_bytes record)
{
	if (value->op == VALUE_RECORD_SIZE)
		return record.len;
	if (value->op == VALUE_CHOICE)
		return print_value(
			print_value(value->condition, record) ? value->left : value->right, record);
	return apply(value->op, print_value(value->left, record),
		     print_value(value->right, record));
}

static const struct print_value *add(struct print_pool *pool, struct print_value value)
{
	return memcpy(POOL_NEW(pool, struct print_value, 1), &value, sizeof(value));
}

const struct print_value *print_value_constant(struct print_pool *pool, u64 constant)
{
	return add(pool, (struct print_value){ VALUE_CONSTANT, .constant = constant });
}

const struct print_value *print_value_binary(struct print_pool *pool, enum print_op op,
					     const struct print_value *left,
					     const struct print_value *right)
{
	if (left->op == VALUE_CONSTANT && right->op == VALUE_CONSTANT)
		return print_value_constant(pool, apply(op, left->constant, right->constant));
	return add(pool, (struct print_value){ op, .left = left, .right = right });
}

const struct print_value *print_value_choice(struct print_pool *pool,
					     const struct print_value *condition,
					     const struct print_value *left,
					     const struct print_value *right)
{
	if (condition->op == VALUE_CONSTANT)
		return condition->constant ? left : right;
	return add(pool, (struct print_value){ VALUE_CHOICE, .left = left, .right = right,
					       .condition = condition });
}

static const struct print_value *give_up(struct print_pool *pool)
{
	pool->failed = true;
	return print_value_constant(pool, 0);
}

static const struct print_value *load(struct print_pool *pool, u32 offset, u32 size)
{
	if (!is_integer_size(size))
		return print_value_constant(pool, 0);
	return add(pool, (struct print_value){ VALUE_FIELD, .offset = offset, .size = size });
}

/* 0 for a type that libtraceevent does not narrow. */
static u32 cast_mask(const char *type)
{
	const char *plain = skip_prefix(type, "unsigned ") ?: type;

	if (streq(type, "u8") || streq(type, "s8") || streq(plain, "char"))
		return UINT8_MAX;
	if (streq(type, "u16") || streq(type, "s16") || streq(plain, "short"))
		return UINT16_MAX;
	if (streq(type, "u32") || streq(type, "s32") || streq(plain, "int"))
		return UINT32_MAX;
	return 0;
}

static const struct print_value *compile_cast(struct print_pool *pool,
					      const struct tep_print_arg_typecast *cast)
{
	const struct print_value *value = print_value_compile(pool, cast->item);
	u32 mask = cast_mask(cast->type);

	if (!mask)
		return value;
	return print_value_binary(pool, VALUE_BIT_AND, value, print_value_constant(pool, mask));
}

/* Only a fixed element of a fixed array, which needs no check when it is read. */
static const struct print_value *compile_element(struct print_pool *pool,
						 const struct tep_print_arg_op *op)
{
	const struct print_value *index = print_value_compile(pool, op->right);
	const struct tep_format_field *field;

	if (op->left->type != TEP_PRINT_FIELD || index->op != VALUE_CONSTANT)
		return give_up(pool);
	field = print_pool_field(pool, op->left->field.name);
	if (!field || !field->elementsize || index->constant >= field->size / field->elementsize)
		return give_up(pool);
	return load(pool, field->offset + index->constant * field->elementsize, field->elementsize);
}

static const struct print_value *compile_operator(struct print_pool *pool,
						  const struct tep_print_arg_op *op)
{
	if (streq(op->op, "["))
		return compile_element(pool, op);
	if (streq(op->op, "?") && op->right->type == TEP_PRINT_OP)
		return print_value_choice(pool, print_value_compile(pool, op->left),
					  print_value_compile(pool, op->right->op.left),
					  print_value_compile(pool, op->right->op.right));
	for (size_t i = 0; i < ARRAY_SIZE(operators); i++)
		if (operators[i] && streq(operators[i], op->op))
			return print_value_binary(pool, i, print_value_compile(pool, op->left),
						  print_value_compile(pool, op->right));
	return give_up(pool);
}

const struct print_value *print_value_compile(struct print_pool *pool,
					      const struct tep_print_arg *arg)
{
	const struct tep_format_field *field;

	switch (arg->type) {
	case TEP_PRINT_NULL:
		return print_value_constant(pool, 0);
	case TEP_PRINT_ATOM:
		return print_value_constant(pool, strtoull(arg->atom.atom, NULL, 0));
	case TEP_PRINT_FIELD:
		field = print_pool_field(pool, arg->field.name);
		return field ? load(pool, field->offset, field->size) : give_up(pool);
	case TEP_PRINT_DYNAMIC_ARRAY_LEN:
		field = arg->dynarray.field;
		return print_value_binary(pool, VALUE_SHIFT_RIGHT,
					  load(pool, field->offset, field->size),
					  print_value_constant(pool, 16));
	case TEP_PRINT_TYPE:
		return compile_cast(pool, &arg->typecast);
	case TEP_PRINT_OP:
		return compile_operator(pool, &arg->op);
	default:
		return give_up(pool);
	}
}
