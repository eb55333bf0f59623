/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The numeric arguments of a print format. They follow libtraceevent, not C: every value is
 * unsigned and 64 bits wide, a cast only masks, and a name that is not a field counts as 0.
 */
#pragma once

#include "event/print/pool.h"

enum print_op {
	VALUE_CONSTANT,
	VALUE_FIELD,
	VALUE_RECORD_SIZE,
	VALUE_CHOICE,
	VALUE_ADD,
	VALUE_SUBTRACT,
	VALUE_MULTIPLY,
	VALUE_DIVIDE,
	VALUE_REMAINDER,
	VALUE_SHIFT_LEFT,
	VALUE_SHIFT_RIGHT,
	VALUE_BIT_AND,
	VALUE_BIT_OR,
	VALUE_BIT_XOR,
	VALUE_COMPLEMENT,
	VALUE_AND,
	VALUE_OR,
	VALUE_NOT,
	VALUE_EQUAL,
	VALUE_UNEQUAL,
	VALUE_LESS,
	VALUE_AT_MOST,
	VALUE_GREATER,
	VALUE_AT_LEAST,
};

struct print_value {
	enum print_op op;
	union {
		u64 constant;
		struct {
			u32 offset, size;
		};
		/* A unary operator takes `right`; a choice takes `left` if its condition holds. */
		struct {
			const struct print_value *left, *right, *condition;
		};
	};
};

const struct print_value *print_value_compile(struct print_pool *pool,
					      const struct tep_print_arg *arg);

/* These fold what is constant. */
const struct print_value *print_value_constant(struct print_pool *pool, u64 constant);
const struct print_value *print_value_binary(struct print_pool *pool, enum print_op op,
					     const struct print_value *left,
					     const struct print_value *right);
const struct print_value *print_value_choice(struct print_pool *pool,
					     const struct print_value *condition,
					     const struct print_value *left,
					     const struct print_value *right);

u64 print_value_compute(const struct print_value *value, struct print_bytes record);

/* @record must hold every field of the format. */
static inline u64 print_value(const struct print_value *value, struct print_bytes record)
{
	if (likely(value->op == VALUE_FIELD))
		return print_load(record.at + value->offset, value->size);
	if (value->op == VALUE_CONSTANT)
		return value->constant;
	return print_value_compute(value, record);
}
