// SPDX-License-Identifier: GPL-2.0-only
/* Ties addresses to frames. */
#include "stack/frames.h"

#include <kscope/machine.h>
#include "runtime/jit/jit_map.h"
#include "symbol/module_names.h"

/* A BPF program or a module may be replaced by another at the same address. */
#define LOADED_CODE_RECHECK_NS NSEC_PER_SEC
#define KERNEL_START (UINT64_C(1) << 63)

struct kernel_frame {
	u32 id;
	u64 expires_ns; /* CLOCK_MONOTONIC_COARSE */
};

void frames_init(struct frames *frames, struct modules *modules, bool inlines)
{
	*frames = (struct frames){ modules, { frames_name_module }, inlines };
	hash_init(&frames->by_key, sizeof(struct digest), sizeof(u32));
	hash_init(&frames->by_kernel_address, 2 * sizeof(u64), sizeof(struct kernel_frame));
	hash_init(&frames->groups, sizeof(struct module *), sizeof(struct frame_group));
	string_pool_init(&frames->strings);
	vec_push(&modules->watchers, &frames->watcher);
}

void frames_free(struct frames *frames)
{
	vec_for_each(watcher, &frames->modules->watchers)
		if (*watcher == &frames->watcher)
			vec_swap_remove(&frames->modules->watchers, watcher);
	vec_for_each(entry, &frames->by_id)
		free(*entry);
	vec_free(&frames->by_id);
	hash_free(&frames->by_key);
	hash_free(&frames->by_kernel_address);
	hash_free(&frames->groups);
	string_pool_free(&frames->strings);
}

struct frame_entry *frames_add(struct frames *frames, const struct frame *frame)
{
	struct frame_entry *entry;

	if (frames->by_id.len >= MAX_FRAMES)
		return NULL;
	entry = NEW(struct frame_entry);
	entry->frame = *frame;
	entry->frame.id = frames->by_id.len;
	entry->named_version = 1;
	vec_push(&frames->by_id, entry);
	return entry;
}

static u32 find(const struct frames *frames, const struct digest *key)
{
	const u32 *id = hash_find(&frames->by_key, key);

	return id ? *id : NO_FRAME;
}

static u32 add(struct frames *frames, const struct digest *key, const struct frame *frame)
{
	struct frame_entry *entry = frames_add(frames, frame);

	if (!entry)
		return NO_FRAME;
	*(u32 *)hash_insert(&frames->by_key, key) = entry->frame.id;
	return entry->frame.id;
}

static struct digest make_key(enum frame_kind kind, bool caller, const void *owner, u64 place)
{
	struct digest key = {};

	digest_word(&key, 2 * kind + caller);
	digest_word(&key, (uintptr_t)owner);
	digest_word(&key, place);
	return key;
}

u32 frames_text(struct frames *frames, enum frame_kind kind, const char *text, const char *file,
		unsigned int line)
{
	struct digest key = make_key(kind, false, NULL, line);
	u32 id;

	digest_string(&key, text);
	digest_string(&key, file ?: "");
	id = find(frames, &key);
	if (id != NO_FRAME || frames->by_id.len >= MAX_FRAMES)
		return id;
	return add(frames, &key,
		   &(struct frame){ .kind = kind,
				    .symbol = string_pool_add(&frames->strings, text),
				    .file = string_pool_add(&frames->strings, file),
				    .line = line });
}

u32 frames_cut(struct frames *frames, enum cut_cause cause)
{
	struct frame frame = { .kind = FRAME_NOTE, .cut = cause };

	frame.symbol = string_pool_add(&frames->strings, "[truncated]");
	return frames_add(frames, &frame)->frame.id;
}

u32 frames_unmapped(struct frames *frames, u64 address)
{
	struct digest key = make_key(FRAME_USER, false, NULL, address);
	u32 id = find(frames, &key);

	if (id != NO_FRAME)
		return id;
	if (frames->nr_unmapped == MAX_UNMAPPED_FRAMES)
		return frames_text(frames, FRAME_NOTE, UNKNOWN_FRAME, NULL, 0);
	frames->nr_unmapped++;
	return add(frames, &key, &(struct frame){ .kind = FRAME_USER, .address = address });
}

/* Other code may come to its address, and will get a frame of its own. */
static void name_permanently(struct frames *frames, u32 id)
{
	__autovec frame_vec ignored = {};

	frames_expand(frames, &id, 1, &ignored);
	frames->by_id.at[id]->named_version = UINT64_MAX;
}

static void join_group(struct frames *frames, struct frame_entry *entry)
{
	struct frame_group *group = hash_insert(&frames->groups, &entry->frame.module);

	entry->next = group->first;
	group->first = entry;
}

u32 frames_recorded(struct frames *frames, const struct frame *frame, u64 version)
{
	bool caller = frame->address - frame->mapping.bias - frame->module_address;
	struct digest key = make_key(frame->kind, caller, frame->module, frame->module_address);
	u32 id;

	digest_word(&key, version);
	/* A BPF program may take the address of another. */
	digest_string(&key, frame->kind == FRAME_KERNEL && frame->symbol ? frame->symbol : "");
	id = find(frames, &key);
	if (id != NO_FRAME)
		return id;
	id = add(frames, &key,
		 &(struct frame){
			 .kind = frame->kind, .module = frame->module, .mapping = frame->mapping });
	if (id == NO_FRAME)
		return id;
	frames->by_id.at[id]->version = version;
	frames->by_id.at[id]->named_version = UINT64_MAX;
	join_group(frames, frames->by_id.at[id]);
	return id;
}

u32 frames_user(struct frames *frames, struct space *space, u64 address, bool caller)
{
	/* A call that never returns can be the last instruction of its function, or of the file. */
	u64 inside = address - caller;
	const struct mapping *mapping = space ? space_find(space, inside) : NULL;
	struct frame_entry *entry;
	struct digest key;
	u64 version = 0;
	u32 id;

	if (!mapping)
		return frames_unmapped(frames, address);
	key = make_key(FRAME_USER, caller, mapping->module, inside - mapping->bias);
	if (mapping->module->jit_map)
		version = jit_map_version(mapping->module->jit_map, inside);
	digest_word(&key, 2 * version + mapping->has_bias);
	id = find(frames, &key);
	if (id != NO_FRAME)
		return id;
	id = add(frames, &key,
		 &(struct frame){ .kind = FRAME_USER,
				  .address = address,
				  .module = mapping->module,
				  .module_address = inside - mapping->bias,
				  .mapping = *mapping });
	if (id == NO_FRAME)
		return id;

	entry = frames->by_id.at[id];
	join_group(frames, entry);
	if (!entry->next)
		module_read_early(mapping->module);
	entry->version = 2 * version + mapping->has_bias;
	entry->caller = caller;
	entry->named_version = 0;
	if (version)
		name_permanently(frames, id);
	return id;
}

/* Named at once, since a BPF program may be unloaded before the report. */
static struct kernel_frame resolve_kernel(struct frames *frames, u64 address, bool caller)
{
	struct kernel_frame result = { .expires_ns = UINT64_MAX };
	struct frame frame = { .kind = FRAME_KERNEL,
			       .address = address,
			       .module_address = address - caller,
			       .mapping = { KERNEL_START, UINT64_MAX, KERNEL_START } };
	struct kernel_symbol symbol;
	struct digest key;

	if (!kallsyms_find_code(frames->modules->kallsyms, frame.module_address, &symbol))
		symbol = (struct kernel_symbol){};
	if (symbol.module || !symbol.name)
		result.expires_ns = clock_ns(CLOCK_MONOTONIC_COARSE) + LOADED_CODE_RECHECK_NS;
	frames->kernel_unnamed |= !symbol.name;

	key = make_key(FRAME_KERNEL, caller, symbol.name, address);
	result.id = find(frames, &key);
	if (result.id != NO_FRAME)
		return result;
	frame.module = frame.mapping.module =
		modules_get_kernel(frames->modules, symbol.module ?: "[kernel.kallsyms]");
	if (symbol.name) {
		__autofree char *name = demangle(symbol.name);

		frame.symbol = string_pool_add(&frames->strings, name);
		frame.symbol_offset = address - symbol.start;
	}
	result.id = add(frames, &key, &frame);
	return result;
}

u32 frames_kernel(struct frames *frames, u64 address, bool caller, u64 *expires_ns)
{
	const u64 key[] = { address, caller };
	struct kernel_frame *known = hash_find(&frames->by_kernel_address, key);

	if (!known && frames->by_id.len >= MAX_FRAMES)
		return NO_FRAME;
	if (!known || has_expired(known->expires_ns)) {
		known = hash_insert(&frames->by_kernel_address, key);
		*known = resolve_kernel(frames, address, caller);
	}
	*expires_ns = MIN(*expires_ns, known->expires_ns);
	return known->id;
}
