/* SPDX-License-Identifier: GPL-2.0-only */
/* The names that an event's print format gives to the values of its fields. */
#pragma once

#include "event/fields.h"

struct tep_print_flag_sym;

/* One __print_symbolic(). */
struct value_names {
	const char *field;
	u64 mask;
	const struct tep_print_flag_sym *names;
	/* It may apply only while another field has, or lacks, some value: kvm_exit's isa. */
	event_field_ref guard;
	u64 guard_value;
	bool guard_equal;
};

typedef VEC(struct value_names) value_names_vec;

void event_list_value_names(const struct event *event, value_names_vec *lists);
/* NULL if @value has no name, or if the list does not apply to @input, which may be NULL. */
const char *value_names_find(const struct value_names *list, const struct expr_input *input,
			     u64 value);
bool value_names_alike(const struct value_names *a, const struct value_names *b);
