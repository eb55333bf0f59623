/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Answers completion/kscope, which passes the words up to the cursor, without their quotes, and three
 * variables: COMP_TYPE is bash's, COMP_SKIPLEN the number of bytes to leave off each answer, and
 * COMP_PROGRAM the word that follows a "--" after the cursor.
 */
#pragma once

#include <kscope/options.h>

bool complete_requested(void);
/* Writes what the last of @words could become, one a line. */
void complete(const word_vec *words, struct writer *out);
