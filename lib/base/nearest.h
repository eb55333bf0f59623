/* SPDX-License-Identifier: GPL-2.0-only */
/* "Did you mean": offer every valid word in turn, then read `best`. */
#pragma once

#include "base/error.h"

/* Start with { .word = what_was_typed }. */
struct nearest {
	const char *word;
	const char *best; /* borrowed from the caller; NULL if nothing came close */
	size_t distance;
};

void nearest_offer(struct nearest *nearest, const char *candidate);

/* Appends "; did you mean PREFIXBEST?" to the message, if anything came close. */
void nearest_suggest(const struct nearest *nearest, const char *prefix, struct error *err);
