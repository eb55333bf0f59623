// SPDX-License-Identifier: GPL-2.0-only
/* The objects that are live. */
#include "kmemleak.h"

/* A sweep looks at every object, so a large table waits for several execs. */
#define OBJECTS_PER_EXEC 4096

static void hold_stacks(struct prof_dev *dev)
{
	struct kmemleak *state = dev->state;
	const struct object *object;

	hash_for_each(object, &state->objects)
		stacks_hold(dev->machine->stacks, object->stack);
	if (state->family)
		malloc_family_hold_stacks(state->family, dev->machine->stacks);
}

void objects_init(struct prof_dev *dev)
{
	struct kmemleak *state = dev->state;

	dev->hold_stacks = hold_stacks;
	state->record_room = state->listed && !state->family ? KEPT_RECORD_BYTES : 0;
	hash_init(&state->execs, sizeof(pid_t), sizeof(u64));
	hash_init(&state->objects, sizeof(struct object_key),
		  sizeof(struct object) + state->record_room);
}

struct object object_of(struct prof_dev *dev, const struct sample *sample, u64 bytes)
{
	struct object object = {
		.bytes = bytes,
		.time_ns = sample->time_ns,
		.stack = sample->stack,
		.pid = sample->pid,
		.tid = sample->tid,
		.cpu = sample->cpu,
		.event = sample->event->index,
	};

	memcpy(object.comm, comms_get(dev->machine->comms, sample->tid, sample->cpu), COMM_BYTES);
	return object;
}

struct object *objects_add(struct kmemleak *state, struct object_key key,
			   const struct object *object)
{
	size_t before = state->objects.len;
	struct object *kept;

	/* Its free may be among the events that are being lost. */
	if (object->time_ns <= state->loss_ends_ns)
		return NULL;
	if (before >= (size_t)state->max_objects && !hash_find(&state->objects, &key)) {
		state->turned_away++;
		return NULL;
	}
	kept = hash_insert(&state->objects, &key);
	state->replaced += state->objects.len == before;
	*kept = *object;
	return kept;
}

bool objects_remove(struct kmemleak *state, struct object_key key, struct object *removed)
{
	const struct object *object = removed ? hash_find(&state->objects, &key) : NULL;

	if (object)
		*removed = *object;
	return hash_remove(&state->objects, &key);
}

void objects_count_free(struct kmemleak *state, pid_t tid, bool known)
{
	bool counts = known || objects_wants(state, tid);

	state->frees += counts;
	state->unknown_frees += counts && !known;
}

void objects_sweep(struct kmemleak *state)
{
	__autovec VEC(struct object_key) gone = {};
	const struct object *object;

	if (!state->execs.len)
		return;
	hash_for_each(object, &state->objects) {
		const u64 *until_ns = hash_find(&state->execs, &object->pid);

		if (until_ns && object->time_ns < *until_ns)
			vec_push(&gone,
				 *(const struct object_key *)hash_key(&state->objects, object));
	}
	vec_for_each(key, &gone)
		hash_remove(&state->objects, key);
	hash_clear(&state->execs);
}

void objects_forget_process(struct kmemleak *state, pid_t pid, u64 time_ns)
{
	*(u64 *)hash_insert(&state->execs, &pid) = time_ns;
	if (state->execs.len * OBJECTS_PER_EXEC >= state->objects.len)
		objects_sweep(state);
}
