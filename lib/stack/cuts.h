/* SPDX-License-Identifier: GPL-2.0-only */
/* Why stacks end in [truncated], so that the advice can fit. */
#pragma once

#include "base/util.h"

struct writer;

/* Recordings hold these numbers, so add new ones at the end. */
enum cut_cause {
	CUT_NONE,
	CUT_COPY,	  /* deeper than the copy */
	CUT_LARGEST_COPY, /* deeper than any copy */
	CUT_UNCOPIED,	  /* the kernel could not copy as much as was asked */
	CUT_SWITCHED,
	CUT_NO_CFI,
	CUT_STALLED,
	CUT_GENERATED,
	CUT_JAVA,
	CUT_JAVA_UNREAD,
	CUT_UNMAPPED,
	CUT_COMPAT,
	CUT_FRAMES, /* more than kscope holds */
	CUT_SYSCTL, /* more than the kernel walks */
	CUT_BPF,
	CUT_SCRIPT,
	CUT_OTHER, /* from a recording by a later version */
	NR_CUT_CAUSES
};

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
/* Appends ": CAUSE (REMEDY); CAUSE..." for each cause of a tenth or more, the commonest first. */
void cuts_explain(const struct cuts *cuts, struct writer *out);
