// SPDX-License-Identifier: GPL-2.0-only
/*
 * The parts of a plan's programs that are the same for every plan, as routines (routine.h).
 * lib/aggregate/bpf generates the rest around them.
 */
#include <linux/bpf.h>
#include <linux/errno.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>

#include "plan.h"
#include "routine.h"
#include "task_flags.h"
#include "uplink.h"

#define ROUTINE_CONSTANTS struct plan_constants
#define MAP_OF_SET(member, set) ((set) ? MAP(member[1]) : MAP(member[0]))

#define TAKER(member) NUMBER(taker.member)
#define TAKER_ARENA MAP_VALUE(taker_arena)
#define TAKER_SCRATCH MAP(taker_scratch)
#define TAKER_STEP ROUTINE
#define TAKER_STEP_OF(name) CALLBACK(name)

#include "taker_code.h"

static __always_inline void count(__u64 *counter)
{
	__sync_fetch_and_add(counter, 1);
}

/* Before Linux 6.4 a map helper's result is an int, with anything in the upper half. */
static __always_inline int map_update(void *map, const void *key, const void *value, __u64 flags)
{
	return bpf_map_update_elem(map, key, value, flags);
}

static __always_inline struct scratch *claim_scratch(void)
{
	/*
	 * Unrolled, since Linux 6.1 loses track of a count on the stack. The key fills a whole slot of
	 * the stack, so that newer verifiers know its value and end all the look-ups in one state.
	 */
#pragma unroll
	for (__u64 i = 0; i < NR_SCRATCH; i++) {
		struct scratch *scratch = bpf_map_lookup_elem(MAP(scratch), &(__u64){ i });

		if (!scratch || !__sync_val_compare_and_swap(&scratch->busy, 0, 1))
			return scratch;
	}
	return NULL;
}

static __always_inline int send(void *ctx, struct scratch *scratch, enum message_kind kind,
				__u64 size)
{
	scratch->head = (struct message_head){ kind, NUMBER(rule) };
	return uplink_send(ctx, MAP(rings), &scratch->head, size);
}

#include "plan_cell.h"
#include "plan_pair.h"
#include "plan_stack.h"

ROUTINE __u64 switch_state(__u64 preempt, __u64 state, __u64 exit_state)
{
	return reported_state(preempt != 0, state, exit_state);
}

char LICENSE[] SEC("license") = "GPL";
