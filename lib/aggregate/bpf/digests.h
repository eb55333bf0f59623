/* SPDX-License-Identifier: GPL-2.0-only */
/* The stacks that the programs have sent up, by digest. */
#pragma once

#include <kscope/event.h>
#include "bpf/plan.h"

#define DIGESTS_PER_GENERATION 16384

struct known_stack {
	stack_id id;
};

/* Programs send a stack again in each interval that takes it, so two generations are enough. */
struct bpf_digests {
	struct stacks *stacks; /* from the first stack on */
	struct hash young, old;
	u16 max_frames; /* at which the programs or the kernel stop */
};

void bpf_digests_init(struct bpf_digests *digests);
void bpf_digests_free(struct bpf_digests *digests);

/* Ties the addresses to their modules, as they are now. @sample has the event and the process. */
void bpf_digests_add(struct bpf_digests *digests, struct machine *machine,
		     const struct stack_message *message, struct sample *sample);
/* NULL if it never came. A digest of zeroes stands for NO_STACK. */
const struct known_stack *bpf_digests_find(const struct bpf_digests *digests, const void *digest);

/* For a digest that is still in use, but may not be sent again. */
void bpf_digests_keep(struct bpf_digests *digests, const void *digest);
/* Forgets those that have been neither added nor kept since the last call. */
void bpf_digests_age(struct bpf_digests *digests);
/* During a sweep. */
void bpf_digests_hold_stacks(const struct bpf_digests *digests, struct stacks *stacks);
