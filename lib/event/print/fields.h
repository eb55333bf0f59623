/* SPDX-License-Identifier: GPL-2.0-only */
/* An event's own fields by their declared types, whatever its print format says. */
#pragma once

#include "event/print/record.h"

struct print_fields;

struct print_fields *print_fields_new(const struct tep_event *format);
void print_fields_free(struct print_fields *fields);

/* Whether @record holds every field, with the data of the dynamic ones. */
bool print_fields_complete(const struct print_fields *fields, struct print_bytes record);

/* name=value, with spaces between. What @record lacks is a question mark. */
void print_fields_text(const struct print_fields *fields, struct print_bytes record,
		       struct writer *out);

/* The members of an object, without its braces. What @record lacks is null. */
void print_fields_json(const struct print_fields *fields, struct print_bytes record,
		       struct writer *out);
