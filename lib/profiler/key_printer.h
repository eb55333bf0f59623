/* SPDX-License-Identifier: GPL-2.0-only */
/* printkey=: an expression that turns a row's key into text, when the row is reported. */
#pragma once

#include "core/prof_dev.h"

struct key_printer;

/* @text sees the variable `key`: a u64, or a string if @kind is EXPR_TEXT. */
int key_printer_new(struct prof_dev *dev, const char *text, enum expr_kind kind,
		    struct key_printer **printer, struct error *err);
void key_printer_free(struct key_printer *printer);

/*
 * What the expression printed or, if nothing, its value, for one part of the key of a row in the
 * device's table. Valid until the next call.
 */
const char *key_printer_format(struct key_printer *printer, const union table_value *row,
			       unsigned int part);
/* Likewise, for a key that is in no row. */
const char *key_printer_format_number(struct key_printer *printer, u64 key);
