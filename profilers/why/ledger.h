/* SPDX-License-Identifier: GPL-2.0-only */
/* Books each moment of each thread to one cause. Times are CLOCK_MONOTONIC. */
#pragma once

#include <kscope/machine.h>
#include <kscope/monitor.h>
#include <kscope/plan.h>

#include "cause.h"

/* Later threads share an account with others of their name, and then one for all. */
#define LEDGER_MAX_ACCOUNTS 4096
#define LEDGER_MAX_NAMES 1024
/* Later entries keep their thread and cause, and lose the rest. */
#define LEDGER_MAX_ENTRIES (1 << 18)
#define LEDGER_MAX_LANES 1024

#define LANE_STEPS 512
#define LENGTH_BITS 44

struct stays {
	u64 total_ns, count, max_ns;
	u64 lengths[LENGTH_BITS]; /* counts, by the number of bits in the length */
};

struct lane {
	float ns[LANE_STEPS][NR_CAUSES];
};

struct account {
	struct thread thread; /* zeroes if it is shared */
	char name[COMM_BYTES];
	u64 nr_threads;
	bool outside; /* not the target's; it woke one that is, or woke such a waker */
	bool idle;    /* set by findings_make() */

	u64 total_ns;
	u64 rest_ns; /* blocked as if for want of work */
	struct stays by_cause[NR_CAUSES];
	struct lane *lane; /* may be NULL */
};

struct entry_key {
	struct account *account;
	stack_id stack;
	pid_t other; /* the waker or, for a runnable thread, who had the CPU */
	s16 call;
	u8 cause, object;
	u32 in_kernel; /* of a tick */
};

struct entry {
	u64 amount; /* nanoseconds; for CAUSE_RUNNING, ticks */
	stack_id exported;
	char other_name[COMM_BYTES];
};

struct ledger {
	struct prof_dev *dev;
	struct calls calls;
	u64 start_ns, end_ns;  /* the end is UINT64_MAX until it has come */
	u64 first_ns, last_ns; /* of what has been booked to the target */
	u64 to_sample_clock_ns, tick_ns;

	VEC(struct account *) accounts;
	struct hash living;  /* by tid */
	struct hash by_name; /* the shared accounts */
	struct hash entries;
	u64 nr_blurred; /* stays that found `entries` full */

	size_t lanes_left;
	u64 step_ns;
};

void ledger_init(struct ledger *ledger, struct prof_dev *dev, u64 tick_ns);
void ledger_free(struct ledger *ledger);
void ledger_start(struct ledger *ledger);

/* A waits_batch_fn, whose @arg is the ledger. */
void ledger_add_batch(void *arg, const struct waits_batch *batch, stack_id stack);
void ledger_add_tick(struct ledger *ledger, const struct sample *sample);

static inline const struct entry_key *entry_key(const struct ledger *ledger,
						const struct entry *entry)
{
	return hash_key(&ledger->entries, entry);
}
