/* SPDX-License-Identifier: GPL-2.0-only */
/* Printing through libtraceevent, which trusts its records, and so is given only safe ones. */
#pragma once

#include "event/print/record.h"

struct event;
struct machine;
struct print_fallback;

/* NULL if there is no telling which records are safe, or if the text of its format is gone. */
struct print_fallback *print_fallback_new(const struct event *event, struct machine *machine);
void print_fallback_free(struct print_fallback *fallback);

/*
 * Writes the fields, escaped. @record must hold every field of the format. Returns false, and
 * writes nothing, if it has a divisor of 0, or a length or an index beyond its own size.
 */
bool print_fallback_run(struct print_fallback *fallback, struct print_bytes record,
			struct writer *out);
