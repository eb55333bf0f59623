/* SPDX-License-Identifier: GPL-2.0-only */
/* The fields of an event's format, as variables of expressions. */
#pragma once

#include <kscope/expr.h>

struct tep_event;
struct tep_format_field;

void fields_add_to_scope(const struct tep_event *format, struct expr_scope *scope);

/* What an expression sees of @field. */
struct expr_var field_variable(const struct tep_format_field *field);
/* As a static probe's may be. Expressions have no such type, and have NAME_bits instead. */
bool field_is_floating(const struct tep_format_field *field);
