// SPDX-License-Identifier: GPL-2.0-only
#include <kscope/sampling.h>

const struct sample empty_sample;

static size_t registers_bytes(const struct sample *sample)
{
	return sample->registers ? __builtin_popcountll(sample->event->registers) * sizeof(u64) : 0;
}

/* An event with a format has nothing there but its stack, unless it reads its count. */
static bool keeps_chain(const struct sample *sample)
{
	return sample->chain && (!sample->record || sample->event->reads_count);
}

static size_t user_registers_bytes(const struct sample_chain *chain)
{
	return chain->user_registers ? __builtin_popcountll(unwind_register_mask()) * sizeof(u64) :
				       0;
}

size_t sample_copy_bytes(const struct sample *sample)
{
	size_t bytes = sizeof(*sample) + COMM_BYTES + registers_bytes(sample) +
		       roundup(sample->record_size, sizeof(u64));

	if (unlikely(keeps_chain(sample)))
		bytes += sizeof(*sample->chain) + user_registers_bytes(sample->chain);
	return bytes;
}

/* NULL for no bytes. */
static void *put(char **at, const void *bytes, size_t size)
{
	*at += size;
	return size ? memcpy(*at - size, bytes, size) : NULL;
}

struct sample *sample_copy(void *room, const struct sample *sample, const char *comm)
{
	char *at = room;
	struct sample *copy = put(&at, sample, sizeof(*sample));

	copy->input.pair = NULL;
	copy->chain = NULL;
	copy->comm = put(&at, comm, COMM_BYTES);
	copy->registers = put(&at, sample->registers, registers_bytes(sample));
	if (unlikely(keeps_chain(sample))) {
		struct sample_chain *chain = put(&at, sample->chain, sizeof(*chain));

		chain->addresses = chain->user_stack = NULL;
		chain->nr_addresses = chain->user_stack_bytes = 0;
		chain->taken = NULL;
		chain->reading = NULL;
		chain->user_registers = put(&at, sample->chain->user_registers,
					    user_registers_bytes(sample->chain));
		copy->chain = chain;
	}
	copy->record = put(&at, sample->record, sample->record_size);
	return copy;
}

bool samples_alike(const struct sample *a, const struct sample *b)
{
	size_t size = registers_bytes(a);

	return a->record && a->record_size == b->record_size && a->cpu == b->cpu &&
	       a->tid == b->tid && a->origin == b->origin &&
	       a->event->registers == b->event->registers && size == registers_bytes(b) &&
	       !memcmp(a->record, b->record, a->record_size) &&
	       (!size || !memcmp(a->registers, b->registers, size)) &&
	       streq(a->event->source, b->event->source);
}
