/* SPDX-License-Identifier: GPL-2.0-only */
/* What a machine and a user may or may not have, each found out by trying it. */
#pragma once

#include "base/error.h"

enum facility_bit {
	NEEDS_SAMPLING = 1 << 0,
	NEEDS_KERNEL_MODE = 1 << 1,
	NEEDS_WHOLE_CPUS = 1 << 2,
	NEEDS_TRACEPOINTS = 1 << 3,
	NEEDS_UPROBES = 1 << 4,
	NEEDS_KPROBES = 1 << 5,
	NEEDS_BREAKPOINTS = 1 << 6,
	NEEDS_COUNTERS = 1 << 7,
	NEEDS_KVM = 1 << 8,
	NEEDS_KCORE = 1 << 9,
	NEEDS_BPF = 1 << 10, /* with BTF and the host's ids: it has programs of its own */
	NEEDS_KERNEL_ADDRESSES = 1 << 11,
};

struct facility {
	const char *name;
	unsigned int bit;    /* 0 if no profiler is lost without it */
	const char *affects; /* what else is lost; may be NULL */
	/* Changes nothing, except that it may mount tracefs. A failure names the remedy. */
	int (*try)(struct error *err);
};

/* Ended by {}. */
extern const struct facility facilities[];
