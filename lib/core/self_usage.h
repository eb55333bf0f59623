/* SPDX-License-Identifier: GPL-2.0-only */
/* kscope's own cost. */
#pragma once

#include <kscope/base.h>

/* A reading, to measure the next one from. */
struct self_usage {
	u64 at_ns, user_ns, system_ns;
};

struct self_usage self_usage_now(void);

/* A line with the time, %usr and %sys since @last, and the peak RSS. Updates @last. */
void self_usage_write(struct self_usage *last, struct writer *out);
/* A line with the allocator's figures. */
void self_usage_write_heap(struct writer *out);
/* While it is on, what is freed goes back to the kernel at once. */
void self_usage_set_frugal(bool on);
