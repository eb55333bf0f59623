/* SPDX-License-Identifier: GPL-2.0-only */
/* Where a file's functions begin and end, by its symbols or, if it is stripped, by .eh_frame. */
#pragma once

#include "probe/code_file.h"

/* False if nothing describes the code at @address. */
bool code_range_find(struct code_file *file, u64 address, struct code_range *range);
/* Whether a function starts inside @range, after its first byte. */
bool code_range_has_inner_entry(struct code_file *file, const struct code_range *range);

/* Whether @range was split from a function. */
bool code_range_is_part(struct code_file *file, const struct code_range *range);
/* Appends the parts that are named after the function @name. */
void code_range_find_parts(struct code_file *file, const char *name, code_range_vec *parts);

enum code_frame code_frame_at(struct code_file *file, u64 address);
