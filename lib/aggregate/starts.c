// SPDX-License-Identifier: GPL-2.0-only
/* A hash of pointers into a list of slots, whose tail is the free ones. */
#include "aggregate/starts.h"

struct slot {
	struct pair_start start;
	size_t index;
	struct sample sample;
	char *bytes; /* the sample's registers, then its record */
	size_t room;
};

struct starts {
	struct hash by_key;
	VEC(struct slot *) slots;
	size_t count, max_starts;
};

struct starts *starts_new(size_t max_starts)
{
	struct starts *starts = NEW(struct starts);

	hash_init(&starts->by_key, sizeof(u64), sizeof(struct slot *));
	starts->max_starts = max_starts;
	return starts;
}

void starts_free(struct starts *starts)
{
	if (!starts)
		return;
	vec_for_each(slot, &starts->slots) {
		free((*slot)->bytes);
		free(*slot);
	}
	vec_free(&starts->slots);
	hash_free(&starts->by_key);
	free(starts);
}

size_t starts_count(const struct starts *starts)
{
	return starts->count;
}

struct pair_start *starts_at(const struct starts *starts, size_t index)
{
	return &starts->slots.at[index]->start;
}

struct pair_start *starts_find(const struct starts *starts, u64 key)
{
	struct slot **slot = hash_find(&starts->by_key, &key);

	return slot ? &(*slot)->start : NULL;
}

struct pair_start *starts_add(struct starts *starts, u64 key)
{
	size_t index = starts_count(starts);
	struct slot *slot, **innermost;

	if (unlikely(index >= starts->max_starts))
		return NULL;
	if (unlikely(index == starts->slots.len))
		vec_push(&starts->slots, NEW(struct slot));
	slot = starts->slots.at[index];
	slot->index = index;
	slot->start.key = key;
	innermost = hash_insert(&starts->by_key, &key);
	slot->start.outer = *innermost ? &(*innermost)->start : NULL;
	*innermost = slot;
	starts->count++;
	return &slot->start;
}

static const struct sample *copy_sample(struct slot *slot, const struct sample *sample)
{
	size_t nr_registers =
		sample->registers ? __builtin_popcountll(sample->event->registers) : 0;
	size_t offset = nr_registers * sizeof(u64), size = offset + sample->record_size;

	if (unlikely(size > slot->room)) {
		slot->bytes = xreallocarray(slot->bytes, size, 1);
		slot->room = size;
	}
	slot->sample = *sample;
	slot->sample.chain = NULL;
	slot->sample.input.pair = NULL;
	if (nr_registers)
		slot->sample.registers = memcpy(slot->bytes, sample->registers, offset);
	if (sample->record_size)
		slot->sample.record =
			memcpy(slot->bytes + offset, sample->record, sample->record_size);
	return &slot->sample;
}

void starts_set(struct pair_start *start, s64 tag, const struct sample *sample, bool keep)
{
	start->tag = tag;
	start->time_ns = sample->time_ns;
	start->stack = sample->stack;
	start->sample = keep ? copy_sample(container_of(start, struct slot, start), sample) : NULL;
}

static void unlink_start(struct starts *starts, struct pair_start *start)
{
	struct slot **innermost = hash_find(&starts->by_key, &start->key);
	struct pair_start *inner = &(*innermost)->start;

	if (unlikely(inner != start)) {
		while (inner->outer != start)
			inner = inner->outer;
		inner->outer = start->outer;
	} else if (unlikely(start->outer)) {
		*innermost = container_of(start->outer, struct slot, start);
	} else {
		hash_remove(&starts->by_key, &start->key);
	}
}

void starts_remove(struct starts *starts, struct pair_start *start)
{
	struct slot *slot = container_of(start, struct slot, start), *last;

	unlink_start(starts, start);
	last = starts->slots.at[--starts->count];
	starts->slots.at[last->index] = slot;
	starts->slots.at[slot->index] = last;
	last->index = slot->index;
}

u64 starts_oldest_ns(const struct starts *starts)
{
	u64 oldest_ns = UINT64_MAX;

	for (size_t i = 0; i < starts_count(starts); i++)
		if (!pair_is_mark(starts_at(starts, i)))
			oldest_ns = MIN(oldest_ns, starts_at(starts, i)->time_ns);
	return oldest_ns;
}
