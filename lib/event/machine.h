/* SPDX-License-Identifier: GPL-2.0-only */
/* What all devices know about the machine. Each part is read when it is first needed. */
#pragma once

#include "expr/expr.h"
#include "expr/shell.h"

struct bpf_members;
struct closer;
struct probe_definitions;
struct probe_guard;
struct target;
struct tep_handle;

struct machine {
	struct tep_handle *tep;
	struct comms *comms;
	struct kallsyms *kallsyms;
	struct shell shell;
	struct expr_env env;
	const struct target *target; /* whose files a probe's path means; may be NULL */
	const char *program;	     /* the target's command, or NULL */
	struct probe_definitions *probes;
	struct probe_guard *guard; /* from the first uprobe on */
	struct closer *closer;
	struct bpf_members *bpf_members; /* while it has users */

	/* After machine_want_stacks(). */
	struct spaces *spaces;
	struct stacks *stacks;
	struct unwinder *unwinder;
	struct script_stacks *scripts; /* with --python-callchain */
};

/* Expressions print to @out. */
struct machine *machine_new(struct writer *out);
/* Close every perf event first: this also removes the probes that were defined in tracefs. */
void machine_free(struct machine *machine);
DEFINE_CLEANUP(struct machine *, machine_free)

/* With @inlines, frames get source lines. Only the first call counts. */
void machine_want_stacks(struct machine *machine, bool inlines);
