/* SPDX-License-Identifier: GPL-2.0-only */
/* What the core needs of expressions, beyond <kscope/expr.h>. */
#pragma once

#include <kscope/base.h>

#define EXPR_MAX_BYTES 4096
#define EXPR_MAX_NESTING 64

struct expr;

/* What to give the kernel for an ftrace filter: its text, steered around a fault of some kernels. */
const char *expr_kernel_text(const struct expr *expr);
/* For EXPR_TEXT: the most bytes that it can yield, or SIZE_MAX. */
size_t expr_max_text_len(const struct expr *expr);
