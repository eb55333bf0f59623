/* SPDX-License-Identifier: GPL-2.0-only */
/* Books each moment of each thread to one cause. */
#pragma once

#include <kscope/monitor.h>

#include "causes.h"

/* Later threads share an account with others of their name, and then one for all. */
#define LEDGER_MAX_ACCOUNTS 4096
#define LEDGER_MAX_NAMES 1024
/* Later entries keep their thread and cause, and lose the rest. */
#define LEDGER_MAX_ENTRIES (1 << 18)
#define LEDGER_MAX_LANES 1024

#define LANE_STEPS 512
#define LENGTH_BITS 44
/* At these, evenly spread over the run, it is noted what each thread was doing. */
#define NR_INSTANTS 1024

struct durations {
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

	u64 total_ns;
	struct durations by_cause[NR_CAUSES];
	struct lane *lane; /* may be NULL */
	u32 *instants;	   /* for each, 1 more than the index of an entry, or 0; may be NULL */
	struct account *same_tid; /* an earlier one */

	/* Set by findings_make(). */
	u64 left_out_ns[NR_CAUSES];
	u64 for_children_ns; /* of that */
	bool got_work;	     /* a wait that was left out ended with some */
	bool idle;
};

struct entry_key {
	struct account *account;
	stack_id stack;
	pid_t other; /* the waker or, for a runnable thread, who had the CPU */
	s16 call;
	u8 cause, object, waking;
	u8 padding; /* keys are compared as bytes */
	bool timed;
	bool in_kernel; /* of a tick */
};

/* What shows that a wait holds nothing up, or leaves that open. */
enum rest {
	REST_NONE,
	REST_UNTOLD,
	REST_FOR_CHILDREN,
	REST_FOR_CLIENTS,
	REST_IN_POOL,
	REST_IN_RUNTIME, /* and the next, one for each of `runtimes` */
	REST_AWAITED =
		REST_IN_RUNTIME +
		NR_RUNTIMES, /* it does hold others up, and is told as the reason for their waits */
	NR_RESTS,
};

struct entry {
	struct entry_key key;
	u64 amount; /* nanoseconds; for CAUSE_RUNNING, ticks */
	u32 index;
	stack_id exported;
	char other_name[COMM_BYTES];

	/* Set by findings_make(). */
	u8 rest;
	bool queued; /* those who wait here also wake each other, as at a lock */
	bool left_out;

	struct durations durations[]; /* one, if the cause is a blocked one */
};

struct ledger {
	struct prof_dev *dev;
	struct causes causes;
	bool knows_causes; /* else every blocked wait has CAUSE_OTHER, or CAUSE_STOPPED */
	bool exports;
	u64 start_ns;
	u64 first_ns, last_ns; /* of what has been booked to the target */
	u64 tick_ns;	       /* 0 if there are none */

	VEC(struct account *) accounts;
	struct hash living;	    /* by tid */
	struct live_thread *latest; /* the last of those that was found, or NULL */
	struct hash by_name;	    /* the shared accounts */
	struct hash by_tid;	    /* the latest of the others */
	VEC(struct entry *) entries;
	struct hash by_key;
	struct hash wakers; /* the depth of each that is followed, if the producer follows none */
	u64 nr_overflowed;  /* waits and ticks that found `entries` full */

	size_t lanes_left;
	u64 step_ns, instant_ns;

	/* Filled in at the end. */
	u64 nr_reclaims; /* at a cgroup's memory limit */
};

void ledger_init(struct ledger *ledger, struct prof_dev *dev);
void ledger_free(struct ledger *ledger);
void ledger_start(struct ledger *ledger);

void ledger_add_interval(struct ledger *ledger, const struct interval *interval);
void ledger_add_tick(struct ledger *ledger, const struct sample *sample);

/* NULL if the thread was not followed. */
const struct account *ledger_account(const struct ledger *ledger, pid_t tid);
/* What the thread was doing at an instant; NULL if that is not known. */
const struct entry *ledger_at(const struct ledger *ledger, pid_t tid, size_t instant);

static inline struct entry *account_at(const struct ledger *ledger, const struct account *account,
				       size_t instant)
{
	u32 number = account->instants ? account->instants[instant] : 0;

	return number ? ledger->entries.at[number - 1] : NULL;
}
