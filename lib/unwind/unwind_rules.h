/* SPDX-License-Identifier: GPL-2.0-only */
/* How to get from an address to its caller, as the file that holds it says. */
#pragma once

#include "arch/unwind.h"
#include "unwind/unwind_cfi.h"

enum rule_kind {
	RULE_UNMAPPED,
	RULE_FROM_SP,	    /* the layout, based on sp */
	RULE_FROM_FP,	    /* the layout, based on the frame pointer */
	RULE_GENERAL,	    /* a row of CFI that no layout expresses */
	RULE_SIGNAL,	    /* the caller's registers are in a signal context */
	RULE_LIKELY,	    /* RULE_FROM_SP if that leads to code, else the next */
	RULE_FRAME_POINTER, /* nothing is known, so it is worth a try */
	RULE_OUTERMOST,
	RULE_CUT, /* the frame pointer is known to mislead */
};

struct unwind_rule {
	struct frame_layout layout;
	u8 kind;
	u8 cut; /* the enum cut_cause of RULE_CUT, or for when the rule fails; or 0 */
	bool has_row;
	bool signal; /* the code is returned to without a call, as a signal trampoline is */
};

struct unwind_rules {
	struct cfi_tables tables;
	struct hash known; /* by module and address, so that all processes share them */
};

void unwind_rules_init(struct unwind_rules *rules);
void unwind_rules_free(struct unwind_rules *rules);

/* @pc is the next instruction to run if @exact, and otherwise a return address. */
struct unwind_rule unwind_rules_find(struct unwind_rules *rules, struct space *space, u64 pc,
				     bool exact);
/* The row behind a rule that has one. The caller frees it. */
Dwarf_Frame *unwind_rules_row(struct unwind_rules *rules, struct space *space, u64 pc, bool exact);
