/* SPDX-License-Identifier: GPL-2.0-only */
/* Every field of an event, as a number, a text or bytes. */
#pragma once

#include "event/sample.h"

enum field_type { FIELD_ABSENT, FIELD_NUMBER, FIELD_TEXT, FIELD_BYTES };

struct field {
	enum field_type type;
	struct expr_var var; /* its name lives as long as the event */
};

typedef VEC(struct field) field_vec;

struct field_value {
	enum field_type type; /* FIELD_ABSENT if the record is too short for it */
	u64 number;	      /* with its sign extended */
	const char *bytes;    /* in the record; not NUL-terminated */
	size_t len;
};

/* Before the event is opened: makes a probe record its arguments, or its result. */
int event_want_registers(struct event *event, struct error *err);
/* Appends the common fields, the event's own, and the registers that it records. */
void event_list_fields(const struct event *event, field_vec *fields);

struct field_value field_read(const struct field *field, const struct expr_input *input);
