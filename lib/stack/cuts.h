/* SPDX-License-Identifier: GPL-2.0-only */
/* Why stacks end in [truncated], so that the advice can fit. */
#pragma once

#include <kscope/stack.h>

/* Starts as zeroes. */
struct cuts {
	u64 nr_stacks, nr_cut;
	u64 counts[NR_CUT_CAUSES];
	/* Boyer-Moore majority vote for the file that CUT_NO_CFI ended in. */
	char *path;
	u64 votes;
};

void cuts_free(struct cuts *cuts);
/* @path, which may be NULL, is the file of the outermost native frame. */
void cuts_count(struct cuts *cuts, enum cut_cause cause, const char *path, u64 count);
/*
 * Appends ": CAUSE (REMEDY); CAUSE..." for each cause of a tenth or more, the commonest first.
 * @copy_more is the remedy for a short copy, which depends on what took the stacks.
 */
void cuts_explain(const struct cuts *cuts, const char *copy_more, struct writer *out);
