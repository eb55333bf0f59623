/* SPDX-License-Identifier: GPL-2.0-only */
/* The fields of an event's format, as variables of expressions and for a profiler to read. */
#pragma once

#include "event/sample.h"

void fields_add_to_scope(const struct tep_event *format, struct expr_scope *scope);

/* What an expression sees of @field. */
struct expr_var field_variable(const struct tep_format_field *field);

typedef const struct tep_format_field *event_field_ref;

/* Takes pairs of a name and an event_field_ref * to fill in, then NULL. */
__attribute__((sentinel)) int event_find_fields(const struct event *event, struct error *err, ...);

/* An integer field, without its sign extended. */
u64 sample_number(const struct sample *sample, event_field_ref field);

/* As a static probe's may be. Expressions have no such type, and have NAME_bits instead. */
bool field_is_floating(const struct tep_format_field *field);
