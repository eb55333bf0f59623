/* SPDX-License-Identifier: GPL-2.0-only */
/* The engines' side of pairing rules. <kscope/pairs.h> says what those mean. */
#pragma once

#include <kscope/pairs.h>

/* The `offset` of _key, _pending, _tag and _delay_ns, whose source is EXPR_PAIR. All have 8 bytes. */
enum pair_variable { PAIR_KEY, PAIR_PENDING, PAIR_TAG, PAIR_DELAY, NR_PAIR_VARIABLES };

/* Call pair_steps_free() even if this fails. */
int pair_steps_compile(struct event *event, const struct pair_steps_text *text,
		       struct pair_steps *steps, struct error *err);
void pair_steps_free(struct pair_steps *steps);
