/* SPDX-License-Identifier: GPL-2.0-only */
/* Why stacks end in [truncated], so that the advice can fit. */
#pragma once

#include "base/util.h"

struct module;
struct writer;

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
	NR_CUT_CAUSES
};

struct cut {
	enum cut_cause cause;
	const struct module *module; /* with CUT_NO_CFI */
};

struct cuts {
	u64 counts[NR_CUT_CAUSES];
	/* The file that most of CUT_NO_CFI ended in, if more than half did, and its lead. */
	const struct module *module;
	u64 lead;
};

void cuts_count(struct cuts *cuts, struct cut cut);
/* Appends ": CAUSE (REMEDY); CAUSE..." for each cause of a tenth or more, the commonest first. */
void cuts_explain(const struct cuts *cuts, struct writer *out);
