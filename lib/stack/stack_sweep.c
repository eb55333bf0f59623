// SPDX-License-Identifier: GPL-2.0-only
/* Frees the stacks that nobody holds. Those that stay keep their ids. */
#include "stack/stacks.h"
#include "stack/stacks_private.h"

#define MIN_STACKS 1024
/* Frames cost more to make again, since they are named. */
#define MIN_FRAMES 8192
#define MIN_MODULES 1024
/* Making a stack costs about as much as looking at this many holds. */
#define HOLDS_PER_STACK 16

/* Once a table has doubled, or is half way from there to full. */
static bool has_grown(size_t now, size_t kept, size_t least, size_t bound)
{
	size_t room = bound - MIN(kept, bound);

	return now > kept + MAX(MIN(MAX(kept, least), room / 2), MIN_STACKS);
}

static size_t nr_closed(const struct modules *modules)
{
	return modules->all.len - modules->nr_open;
}

/* A full table cannot grow, so it is swept every second in case stacks were released. */
static bool has_overflowed(const struct stacks *stacks)
{
	return stacks->overflowed != stacks->overflowed_before &&
	       monotonic_ns() - stacks->swept_ns > NSEC_PER_SEC;
}

static bool frames_have_grown(const struct stacks *stacks)
{
	const struct frames *frames = &stacks->frames;

	return has_overflowed(stacks) ||
	       has_grown(frames->by_id.len, stacks->kept_frames, MIN_FRAMES, MAX_FRAMES) ||
	       has_grown(nr_closed(frames->modules), stacks->kept_modules, MIN_MODULES,
			 MAX_MODULES - MAX_OPEN_MODULES);
}

bool stacks_want_sweep(const struct stacks *stacks)
{
	size_t least = MAX(MIN_STACKS, stacks->nr_holds / HOLDS_PER_STACK);

	return has_grown(MAX(stacks->by_frames.len, stacks->cache.len), stacks->kept_stacks, least,
			 MAX_STACKS) ||
	       has_grown(stacks->frame_ids.len, stacks->kept_depth, MAX_TOTAL_DEPTH,
			 MAX_TOTAL_DEPTH) ||
	       frames_have_grown(stacks);
}

void stacks_begin_sweep(struct stacks *stacks)
{
	stacks->nr_holds = 0;
	stacks_hold(stacks, stacks->full_stack);
	for (int cause = CUT_NONE + 1; cause < NR_CUT_CAUSES; cause++)
		stacks_hold_frame(stacks, &stacks->cut_frames[cause]);
	stacks_hold_frame(stacks, &stacks->full_frame);
	spaces_hold_frames(stacks->spaces, stacks);
}

void stacks_hold(struct stacks *stacks, stack_id stack)
{
	struct stack_slot *slot = &stacks->slots.at[stack & SLOT_MASK];

	slot->held |= slot->id == stack;
	stacks->nr_holds++;
}

void stacks_hold_frame(struct stacks *stacks, u32 *frame)
{
	vec_push(&stacks->held_frames, frame);
}

static void sweep_slots(struct stacks *stacks)
{
	typeof(stacks->frame_ids) kept = {};

	vec_for_each(slot, &stacks->slots) {
		const u32 *ids = stacks->frame_ids.at + slot->start;

		if (slot->len && !slot->held) {
			*slot = (struct stack_slot){ slot->id + (1U << SLOT_BITS) };
			vec_push(&stacks->free_slots, slot->id & SLOT_MASK);
		}
		slot->held = false;
		slot->start = kept.len;
		for (size_t i = 0; i < slot->len; i++)
			vec_push(&kept, ids[i]);
	}
	vec_free(&stacks->frame_ids);
	stacks->frame_ids = kept;
}

static void keep_shortcomings(struct stacks *stacks)
{
	string_vec *lines = &stacks->shortcomings;

	frames_shortcomings(&stacks->frames, stacks->frames.inlines, lines);
	while (lines->len > MAX_SHORTCOMINGS) {
		free(lines->at[--lines->len]);
		stacks->dropped_shortcomings = true;
	}
}

static bool sweep_frames(struct stacks *stacks)
{
	struct frames *frames = &stacks->frames;
	__autofree u32 *ids = xreallocarray(NULL, frames->by_id.len, sizeof(*ids));
	bool freed_modules;

	for (size_t id = 0; id < frames->by_id.len; id++)
		ids[id] = NO_FRAME;
	vec_for_each(id, &stacks->frame_ids)
		ids[*id] = 0;
	vec_for_each(id, &stacks->held_frames)
		ids[**id] = 0;
	keep_shortcomings(stacks);
	freed_modules = frames_sweep(frames, ids);
	vec_for_each(id, &stacks->frame_ids)
		*id = ids[*id];
	vec_for_each(id, &stacks->held_frames)
		**id = ids[**id];
	stacks->kept_frames = frames->by_id.len;
	stacks->kept_modules = nr_closed(frames->modules);
	return freed_modules;
}

bool stacks_sweep(struct stacks *stacks)
{
	bool freed_modules;

	sweep_slots(stacks);
	freed_modules = frames_have_grown(stacks) && sweep_frames(stacks);
	stacks->held_frames.len = 0;
	hash_clear(&stacks->cache);
	hash_clear(&stacks->by_frames);
	vec_for_each(slot, &stacks->slots) {
		struct digest key = stack_key(stacks->frame_ids.at + slot->start, slot->len);

		if (slot->len)
			*(stack_id *)hash_insert(&stacks->by_frames, &key) = slot->id;
	}
	stacks->kept_stacks = stacks->by_frames.len;
	stacks->kept_depth = stacks->frame_ids.len;
	stacks->nr_holds += stacks->slots.len;
	stacks->overflowed_before = stacks->overflowed;
	stacks->swept_ns = monotonic_ns();
	return freed_modules;
}
