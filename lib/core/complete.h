/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Answers completion/kscope, which passes the words up to the cursor, without their quotes, and two
 * variables: COMP_TYPE is bash's, and COMP_SKIPLEN the number of bytes to leave off each answer.
 */
#pragma once

#include "core/option.h"

bool complete_requested(void);
/* Writes what the last of @words could become, one a line. */
void complete(const word_vec *words, struct writer *out);
