// SPDX-License-Identifier: GPL-2.0-only
/* Turns a stack's message into what perf would have sampled, and interns that. */
#include "aggregate/bpf/digests.h"

#include <linux/perf_event.h>

#include "perf/callchain.h"
#include "taker/taker.h"

void bpf_digests_init(struct bpf_digests *digests)
{
	hash_init(&digests->young, sizeof(struct stack_digest), sizeof(struct known_stack));
	digests->old = digests->young;
	digests->max_frames = callchain_limit(PERF_MAX_STACK_DEPTH);
}

void bpf_digests_free(struct bpf_digests *digests)
{
	hash_free(&digests->young);
	hash_free(&digests->old);
}

static u64 *put_half(u64 *at, u64 marker, const __u64 *addresses, size_t count)
{
	*at++ = marker;
	return mempcpy(at, addresses, count * sizeof(u64));
}

void bpf_digests_add(struct bpf_digests *digests, struct machine *machine,
		     const struct stack_message *message, struct sample *sample)
{
	/* For perf, the limit covers both halves together. */
	size_t max_frames =
		MIN(sample->event->stack.max_frames ?: PERF_MAX_STACK_DEPTH, digests->max_frames);
	size_t nr_kernel = MIN(message->kernel_bytes / sizeof(u64), max_frames);
	size_t nr_user = MIN(message->user_bytes / sizeof(u64), max_frames - nr_kernel);
	struct known_stack *known = hash_insert(&digests->young, &message->digest);
	u64 addresses[PERF_MAX_STACK_DEPTH + 2], *end;
	struct sample_chain chain = { addresses, .max_frames = max_frames };

	if (sample->event->taken) {
		callchain_find_taken(machine, sample, &chain);
		chain.has_returned =
			nr_user && chain.taken && chain.taken->pc != *message->addresses;
		nr_user = 0;
	}
	end = put_half(addresses, PERF_CONTEXT_KERNEL, message->addresses, nr_kernel);
	end = put_half(end, PERF_CONTEXT_USER, message->addresses + nr_kernel, nr_user);
	chain.nr_addresses = end - addresses;
	sample->chain = &chain;
	digests->stacks = machine->stacks;
	known->id = callchain_resolve(machine, sample);
	sample->chain = NULL;
}

const struct known_stack *bpf_digests_find(const struct bpf_digests *digests, const void *digest)
{
	static const struct known_stack none = { NO_STACK };

	if (!memcmp(digest, &(struct stack_digest){}, sizeof(struct stack_digest)))
		return &none;
	return hash_find(&digests->young, digest) ?: hash_find(&digests->old, digest);
}

void bpf_digests_keep(struct bpf_digests *digests, const void *digest)
{
	const struct known_stack *known = hash_find(&digests->old, digest);

	if (known && !hash_find(&digests->young, digest))
		*(struct known_stack *)hash_insert(&digests->young, digest) = *known;
}

void bpf_digests_age(struct bpf_digests *digests)
{
	struct hash emptied = digests->old;

	hash_clear(&emptied);
	digests->old = digests->young;
	digests->young = emptied;
}

void bpf_digests_hold_stacks(const struct bpf_digests *digests, struct stacks *stacks)
{
	const struct known_stack *known;

	hash_for_each(known, &digests->young)
		stacks_hold(stacks, known->id);
	hash_for_each(known, &digests->old)
		stacks_hold(stacks, known->id);
}
