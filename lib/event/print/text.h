/* SPDX-License-Identifier: GPL-2.0-only */
/* The arguments of %s: strings, __print_flags(), __print_symbolic(), and choices between them. */
#pragma once

#include "event/print/conversion.h"
#include "event/print/pool.h"

struct print_text;

const struct print_text *print_text_compile(struct print_pool *pool,
					    const struct tep_print_arg *arg);

/* Writes it escaped. @record must hold every field of the format. */
void print_text(struct writer *out, const struct print_conversion *conversion,
		const struct print_text *text, struct print_bytes record);
