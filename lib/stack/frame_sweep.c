// SPDX-License-Identifier: GPL-2.0-only
/* Frees the frames that no stack has, and the strings and modules that only they had. */
#include "stack/frames.h"

/* Freeing a module flushes the unwinder's caches, so they are freed in batches. */
#define MIN_FREED_MODULES 256

/* In order, so that the frames that are inlined into one still have consecutive ids. */
static void renumber(struct frames *frames, u32 *ids)
{
	u32 next = 0;

	for (size_t id = 0; id < frames->by_id.len; id++) {
		const struct frame_entry *entry = frames->by_id.at[id];

		if (ids[id] == NO_FRAME)
			continue;
		for (u32 n = 0; n < entry->nr_inlined; n++)
			ids[entry->first_inlined + n] = 0;
		ids[id] = next++;
	}
}

static void sweep_keys(struct frames *frames, const u32 *ids)
{
	struct hash old = frames->by_key;
	const u32 *id;

	hash_init(&frames->by_key, sizeof(struct digest), sizeof(u32));
	hash_for_each(id, &old)
		if (ids[*id] != NO_FRAME)
			*(u32 *)hash_insert(&frames->by_key, hash_key(&old, id)) = ids[*id];
	hash_free(&old);
	hash_clear(&frames->by_kernel_address);
}

static void sweep_groups(struct frames *frames, const u32 *ids)
{
	__autovec VEC(struct module *) emptied = {};
	struct frame_group *group;

	hash_for_each(group, &frames->groups) {
		struct module *module = group->first->frame.mapping.module;

		for (struct frame_entry **link = &group->first, *entry; (entry = *link);) {
			if (ids[entry->frame.id] != NO_FRAME) {
				link = &entry->next;
				continue;
			}
			group->nr_unnamed -= entry->named_version && !entry->frame.symbol;
			*link = entry->next;
		}
		if (!group->first)
			vec_push(&emptied, module);
	}
	vec_for_each(module, &emptied)
		hash_remove(&frames->groups, module);
}

static void sweep_entries(struct frames *frames, const u32 *ids)
{
	struct string_pool old = frames->strings;
	size_t len = 0;

	string_pool_init(&frames->strings);
	frames->nr_unmapped = 0;
	vec_for_each(each, &frames->by_id) {
		struct frame_entry *entry = *each;
		struct frame *frame = &entry->frame;

		if (ids[frame->id] == NO_FRAME) {
			free(entry);
			continue;
		}
		frame->id = ids[frame->id];
		frame->symbol = string_pool_add(&frames->strings, frame->symbol);
		frame->file = string_pool_add(&frames->strings, frame->file);
		if (entry->nr_inlined)
			entry->first_inlined = ids[entry->first_inlined];
		frames->nr_unmapped += frame->kind == FRAME_USER && !frame->module;
		frames->by_id.at[len++] = entry;
	}
	frames->by_id.len = len;
	string_pool_free(&old);
}

static bool sweep_modules(struct frames *frames)
{
	__autovec VEC(struct module *) unused = {};

	vec_for_each(module, &frames->modules->all)
		if ((*module)->closed && !(*module)->listed && !hash_find(&frames->groups, module))
			vec_push(&unused, *module);
	if (unused.len < MIN_FREED_MODULES)
		return false;
	vec_for_each(module, &unused)
		module_destroy(*module);
	return true;
}

bool frames_sweep(struct frames *frames, u32 *ids)
{
	renumber(frames, ids);
	sweep_keys(frames, ids);
	sweep_groups(frames, ids);
	sweep_entries(frames, ids);
	return sweep_modules(frames);
}
