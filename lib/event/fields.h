/* SPDX-License-Identifier: GPL-2.0-only */
/* The fields of an event's format, as variables of expressions. */
#pragma once

#include "expr/expr.h"

struct tep_event;

void fields_add_to_scope(const struct tep_event *format, struct expr_scope *scope);
