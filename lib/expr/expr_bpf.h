/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Compiles an expression to BPF that gives what expr_eval() gives.
 *
 * The code uses r0 to r5, and stack slots that are released again when each function here returns.
 * r6 to r9 and the slots reserved before are the caller's. It calls bpf_probe_read_kernel(), its
 * _str() form and bpf_get_current_comm(), so the program must be GPL.
 *
 * What BPF cannot express gives -EOPNOTSUPP, with a reason such as "printf() runs only in user
 * space". The code is then of no use.
 */
#pragma once

#include <kscope/expr.h>
#include "expr/bpf_code.h"

/* A fixed array of up to this many numbers is located one element at a time. */
#define EXPR_BPF_SCATTERED_MAX 8
#define EXPR_BPF_TEXT_MAX 255
/* A pattern other than "text" and "text*" faults on longer text, unless this much decides. */
#define EXPR_BPF_SCAN_MAX 1023

enum bpf_place_kind {
	PLACE_REGISTER, /* an integer, in the low var->size bytes of `reg` */
	PLACE_MEMORY,	/* at `reg` + `offset`, where the verifier allows aligned loads */
	PLACE_KERNEL,	/* at `reg` + `offset`, for bpf_probe_read_kernel() only */
};

/* Where a variable is. The generator widens integers, and copes with misaligned ones. */
struct bpf_place {
	enum bpf_place_kind kind;
	u8 reg;
	s32 offset;
};

struct expr_bpf {
	struct bpf_code *code;
	/* Where to go when expr_eval() would fail. r0 to r5 are then undefined. */
	bpf_label fault;
	/*
	 * Says where @var is, or fails with -EOPNOTSUPP and a reason. It is called at each use, and
	 * may emit code that overwrites r0 to r5 and reserves stack. It is never asked for
	 * EXPR_COMM, which is also what comm_get(common_pid) and comm_get(_tid) become.
	 *
	 * @index is the wanted element of an EXPR_ARRAY that is not text and has from 1 to
	 * EXPR_BPF_SCATTERED_MAX elements. Otherwise it is 0, and an array must be whole in memory.
	 * For EXPR_DATA_LOC and EXPR_REL_LOC, the place is that of the u32, in a whole record.
	 */
	int (*locate)(const struct expr_bpf *gen, const struct expr_var *var, u32 index,
		      struct bpf_place *place, struct error *err);
	void *context; /* for locate() */
};

/* Leaves the value in r0. */
int expr_bpf_number(const struct expr_bpf *gen, const struct expr *expr, struct error *err);

/* Falls through if the value is not 0. */
int expr_bpf_condition(const struct expr_bpf *gen, const struct expr *expr, bpf_label if_false,
		       struct error *err);

/*
 * Fills the @size bytes at @base + @offset with an EXPR_TEXT value and then NULs. @base is one of
 * r6 to r10; @offset and @size are multiples of 8, and @size is at most 256. The text is cut to
 * MIN(@size, EXPR_BPF_TEXT_MAX) bytes; r0 is then 1, and otherwise 0.
 */
int expr_bpf_text(const struct expr_bpf *gen, const struct expr *expr, u8 base, s16 offset,
		  u32 size, struct error *err);

/*
 * When the whole of @expr is a call of ksymbol(), syscall_name() or exit_reason_str(), the kernel
 * can compute the arguments and leave the call for later. Returns their number, or else 0.
 * Different arguments may give the same text.
 */
unsigned int expr_deferred_arguments(const struct expr *expr);
/* Leaves argument @index in r0. */
int expr_bpf_argument(const struct expr_bpf *gen, const struct expr *expr, unsigned int index,
		      struct error *err);
/* Makes the call. The text lives as long as the expression's environment. */
void expr_apply_deferred(const struct expr *expr, const u64 *arguments, struct expr_value *value);
