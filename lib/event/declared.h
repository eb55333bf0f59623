/* SPDX-License-Identifier: GPL-2.0-only */
/* The fields that a format file declares, read without libtraceevent, which trusts its input. */
#pragma once

#include "event/print/record.h"

#define DECLARED_FIELDS_MAX 512
#define RECORD_MAX_BYTES UINT16_MAX

enum shape {
	SHAPE_INTEGER,
	SHAPE_ARRAY,
	SHAPE_TAIL, /* an array that lasts to the end of the record */
	SHAPE_DATA_LOC,
	SHAPE_REL_LOC,
};

struct declared_field {
	char name[64], element[64]; /* the type, without __data_loc and brackets */
	enum shape shape;
	u32 offset, size;
	bool is_signed, is_common;
	struct print_bytes text; /* such as "char comm[16]", inside the format's text */
};

typedef VEC(struct declared_field) declared_fields;

/* Appends the fields of @text, and raises @fixed_bytes to the size that a record needs for them. */
int declared_fields_parse(const char *text, declared_fields *fields, size_t *fixed_bytes,
			  struct error *err);
/* The first of that name, or NULL. */
const struct declared_field *declared_fields_find(const declared_fields *fields, const char *name);
