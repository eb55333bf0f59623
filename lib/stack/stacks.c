// SPDX-License-Identifier: GPL-2.0-only
/*
 * A stack is a list of frame ids. Finding those takes a search for each address, so in front sits a
 * cache that knows a raw stack whole, by its addresses and its space's generation.
 */
#include "symbol/kallsyms.h"
#include "symbol/module_names.h"
#include "stack/stacks_private.h"
#include "stack/stacks.h"

#define MAX_CACHED (1 << 16)

struct cached {
	stack_id stack;
	u64 expires_ns;
};

static const struct frame *frame_of(const struct stacks *stacks, u32 id)
{
	return &stacks->frames.by_id.at[id]->frame;
}

static stack_id overflow(struct stacks *stacks)
{
	stacks->overflowed++;
	return stacks->full_stack;
}

static struct stack_slot *take_slot(struct stacks *stacks)
{
	if (stacks->free_slots.len)
		return &stacks->slots.at[stacks->free_slots.at[--stacks->free_slots.len]];
	vec_push(&stacks->slots, { stacks->slots.len });
	return vec_last(&stacks->slots);
}

stack_id stacks_intern_ids(struct stacks *stacks, const u32 *ids, size_t len)
{
	struct digest key = stack_key(ids, len);
	struct stack_slot *slot;
	stack_id *known;

	if (!len)
		return NO_STACK;
	known = hash_find(&stacks->by_frames, &key);
	if (known)
		return *known;
	if (stacks->by_frames.len >= MAX_STACKS || stacks->frame_ids.len + len > MAX_TOTAL_DEPTH)
		return overflow(stacks);
	for (size_t i = 0; i < len; i++)
		if (ids[i] == NO_FRAME)
			return overflow(stacks);

	slot = take_slot(stacks);
	slot->start = stacks->frame_ids.len;
	slot->len = len;
	slot->cut = frame_of(stacks, ids[len - 1])->cut;
	for (size_t i = 0; i < len; i++)
		vec_push(&stacks->frame_ids, ids[i]);
	return *(stack_id *)hash_insert(&stacks->by_frames, &key) = slot->id;
}

struct stacks *stacks_new(struct spaces *spaces, bool inlines)
{
	struct stacks *stacks = NEW(struct stacks);

	stacks->spaces = spaces;
	hash_init(&stacks->by_frames, sizeof(struct digest), sizeof(stack_id));
	hash_init(&stacks->cache, sizeof(struct digest), sizeof(struct cached));
	frames_init(&stacks->frames, spaces_modules(spaces), inlines);
	for (int cause = CUT_NONE + 1; cause < NR_CUT_CAUSES; cause++)
		stacks->cut_frames[cause] = frames_cut(&stacks->frames, cause);
	stacks->full_frame = frames_text(&stacks->frames, FRAME_NOTE, "[too many stacks]", NULL, 0);
	vec_push(&stacks->slots, { NO_STACK });
	stacks->full_stack = stacks_intern_ids(stacks, &stacks->full_frame, 1);
	return stacks;
}

void stacks_free(struct stacks *stacks)
{
	if (!stacks)
		return;
	frames_free(&stacks->frames);
	vec_free(&stacks->frame_ids);
	vec_free(&stacks->slots);
	vec_free(&stacks->free_slots);
	vec_free(&stacks->held_frames);
	hash_free(&stacks->by_frames);
	hash_free(&stacks->cache);
	string_vec_free(&stacks->shortcomings);
	cuts_free(&stacks->cuts);
	free(stacks);
}

static stack_id remember(struct stacks *stacks, const struct digest *key, struct cached cached)
{
	/* Not cached, so that each is counted. */
	if (cached.stack == stacks->full_stack)
		return cached.stack;
	if (stacks->cache.len == MAX_CACHED)
		hash_clear(&stacks->cache);
	*(struct cached *)hash_insert(&stacks->cache, key) = cached;
	return cached.stack;
}

static struct cached resolve(struct stacks *stacks, const struct raw_stack *raw)
{
	struct cached result = { .expires_ns = UINT64_MAX };
	struct frames *frames = &stacks->frames;
	u32 ids[STACK_MAX_FRAMES + 1];
	size_t len = 0;

	for (const struct raw_frame *frame = raw->frames; len < raw->len; frame++, len++) {
		if (frame->type == RAW_KERNEL)
			ids[len] = frames_kernel(frames, frame->value, frame->caller,
						 &result.expires_ns);
		else if (frame->type == RAW_NATIVE)
			ids[len] = frames_user(frames, raw->space, frame->value, frame->caller);
		else
			ids[len] = frame->value;
	}
	if (raw->cut)
		ids[len++] = stacks->cut_frames[raw->cut];
	result.stack = stacks_intern_ids(stacks, ids, len);
	return result;
}

stack_id stacks_intern(struct stacks *stacks, const struct raw_stack *raw)
{
	const struct cached *cached;
	struct digest key = {};
	bool has_native = false;

	digest_word(&key, raw->len << 8 | raw->cut);
	for (const struct raw_frame *frame = raw->frames; frame < raw->frames + raw->len; frame++) {
		/* The low half tells the values apart, so the type needs no word of its own. */
		digest_word(&key, frame->value);
		key.high += 2 * frame->type + frame->caller;
		has_native |= frame->type == RAW_NATIVE;
	}
	digest_word(&key, has_native && raw->space ? space_generation(raw->space) : 0);

	cached = hash_find(&stacks->cache, &key);
	if (likely(cached && !has_expired(cached->expires_ns)))
		return cached->stack;
	return remember(stacks, &key, resolve(stacks, raw));
}

stack_id stacks_at(struct stacks *stacks, struct space *space, u64 address)
{
	struct raw_stack raw;

	raw_stack_init(&raw, space);
	raw_stack_add_calls(&raw, (s64)address < 0 ? RAW_KERNEL : RAW_NATIVE, &address, 1);
	return stacks_intern(stacks, &raw);
}

u32 stacks_script_frame(struct stacks *stacks, const char *function, const char *file,
			unsigned int line)
{
	u32 id = frames_text(&stacks->frames, FRAME_SCRIPT, function, file, line);

	return id == NO_FRAME ? stacks->full_frame : id;
}

/* A stack that was freed because nobody held it counts as an overflow, never as another stack. */
const u32 *stacks_ids(struct stacks *stacks, stack_id stack, size_t *len)
{
	const struct stack_slot *slot = &stacks->slots.at[stack & SLOT_MASK];

	if (unlikely(slot->id != stack))
		slot = &stacks->slots.at[overflow(stacks)];
	*len = slot->len;
	return stacks->frame_ids.at + slot->start;
}

stack_id stacks_with_note(struct stacks *stacks, stack_id stack, const char *note)
{
	__autofree u32 *noted = NULL;
	const struct cached *cached;
	struct digest key = {};
	const u32 *ids;
	size_t len;

	/* What overflowed has been counted. */
	if (stack == stacks->full_stack)
		return stack;
	/* No raw stack's key starts so. */
	digest_word(&key, UINT64_MAX - stack);
	digest_string(&key, note);
	cached = hash_find(&stacks->cache, &key);
	if (cached)
		return cached->stack;

	ids = stacks_ids(stacks, stack, &len);
	noted = xcalloc(len + 1, sizeof(*noted));
	noted[0] = frames_text(&stacks->frames, FRAME_NOTE, note, NULL, 0);
	memcpy(noted + 1, ids, len * sizeof(*ids));
	return remember(stacks, &key,
			(struct cached){ stacks_intern_ids(stacks, noted, len + 1), UINT64_MAX });
}

static bool is_of_tracing(const struct frame *frame)
{
	const char *name = frame->symbol ?: "";

	return skip_prefix(name, "bpf_trace_run") || skip_prefix(name, "__bpf_trace_") ||
	       skip_prefix(name, "__traceiter_");
}

stack_id stacks_from_tracepoint(struct stacks *stacks, stack_id stack)
{
	__autovec frame_vec frames = {};
	size_t len, first = 0;
	const u32 *ids = stacks_ids(stacks, stack, &len);
	__autofree u32 *kept = NULL;

	for (size_t i = 0; i + 1 < len && frame_of(stacks, ids[i])->kind == FRAME_KERNEL; i++) {
		frames_expand(&stacks->frames, &ids[i], 1, &frames);
		if (is_of_tracing(*vec_last(&frames)))
			first = i + 1;
		else if (first)
			break;
	}
	if (!first)
		return stack;
	kept = xcalloc(len - first, sizeof(*kept));
	memcpy(kept, ids + first, (len - first) * sizeof(*ids));
	return stacks_intern_ids(stacks, kept, len - first);
}

stack_id stacks_of_frames(struct stacks *stacks, const frame_vec *frames)
{
	__autovec VEC(u32) ids = {};

	/* An inlined frame comes back with the one that holds it. */
	vec_for_each(frame, frames)
		if (!*frame || !(*frame)->inlined)
			vec_push(&ids, *frame ? (*frame)->id :
						frames_text(&stacks->frames, FRAME_NOTE,
							    "[various]", NULL, 0));
	return stacks_intern_ids(stacks, ids.at, ids.len);
}

static bool is_wanted(const struct frame *frame, const struct stack_request *request)
{
	switch (frame->kind) {
	case FRAME_KERNEL:
		return request->kernel;
	case FRAME_SCRIPT:
		return request->script;
	case FRAME_NOTE:
		return request->user || !streq(frame->symbol, UNKNOWN_FRAME);
	default:
		return request->user;
	}
}

static stack_id narrow(struct stacks *stacks, stack_id stack, const struct stack_request *request)
{
	size_t len, room = request->max_frames ?: SIZE_MAX;
	const u32 *ids = stacks_ids(stacks, stack, &len);
	bool shows_cut = request->user || request->kernel;
	__autovec VEC(u32) kept = {};

	for (size_t i = 0; i < len; i++) {
		const struct frame *frame = frame_of(stacks, ids[i]);
		bool is_code = frame->kind == FRAME_KERNEL || frame->kind == FRAME_USER;
		bool wanted = is_wanted(frame, request);

		/* A cut belongs to the half that it ended. A depth that was asked for is no cut. */
		if (frame->cut)
			wanted = frame->cut == CUT_SCRIPT ? request->script : shows_cut && room;
		if (is_code)
			shows_cut = wanted;
		if (!wanted || (is_code && !room))
			continue;
		room -= is_code;
		vec_push(&kept, ids[i]);
	}
	return stacks_intern_ids(stacks, kept.at, kept.len);
}

stack_id stacks_narrow(struct stacks *stacks, stack_id stack, const struct stack_request *request)
{
	const struct cached *cached;
	struct digest key = {};

	if (!stack || stack == stacks->full_stack)
		return stack;
	/* Neither a raw stack's key nor a note's starts so. */
	digest_word(&key, (UINT64_MAX >> 1) - stack);
	digest_word(&key, (u64)request->max_frames << 3 | request->kernel << 2 |
				  request->script << 1 | (request->user != UNWIND_NONE));
	cached = hash_find(&stacks->cache, &key);
	if (likely(cached))
		return cached->stack;
	return remember(stacks, &key,
			(struct cached){ narrow(stacks, stack, request), UINT64_MAX });
}

static const char *outermost_file(struct stacks *stacks, stack_id stack)
{
	size_t len;
	const u32 *ids = stacks_ids(stacks, stack, &len);

	while (len--) {
		const struct frame *frame = frame_of(stacks, ids[len]);

		if (frame->kind == FRAME_USER)
			return frame->module ? module_path(frame->module) : NULL;
	}
	return NULL;
}

void stacks_count(struct stacks *stacks, stack_id stack, u64 count)
{
	const struct stack_slot *slot = &stacks->slots.at[stack & SLOT_MASK];
	enum cut_cause cause = slot->id == stack ? slot->cut : CUT_NONE;

	cuts_count(&stacks->cuts, cause, cause == CUT_NO_CFI ? outermost_file(stacks, stack) : NULL,
		   count);
}

const struct cuts *stacks_cuts(const struct stacks *stacks)
{
	return &stacks->cuts;
}

void stacks_frames(struct stacks *stacks, stack_id stack, frame_vec *frames)
{
	size_t len;
	const u32 *ids = stacks_ids(stacks, stack, &len);

	frames->len = 0;
	frames_expand(&stacks->frames, ids, len, frames);
}

void stacks_shortcomings(const struct stacks *stacks, string_vec *missing_symbols, u64 *overflowed)
{
	vec_for_each(line, &stacks->shortcomings)
		vec_push(missing_symbols, xstrdup(*line));
	frames_shortcomings(&stacks->frames, stacks->frames.inlines, missing_symbols);
	if (stacks->dropped_shortcomings)
		vec_push(missing_symbols,
			 xstrdup("further files: too many lack names to be listed"));
	*overflowed = stacks->overflowed;
}

static size_t table_bytes(const struct hash *hash)
{
	return hash->nr_slots * (hash->entry_size + sizeof(*hash->tags));
}

void stacks_describe(const struct stacks *stacks, struct writer *out)
{
	const struct frames *frames = &stacks->frames;
	const struct modules *modules = frames->modules;
	size_t stack_bytes = stacks->frame_ids.cap * sizeof(u32) +
			     stacks->slots.cap * sizeof(struct stack_slot) +
			     table_bytes(&stacks->by_frames) + table_bytes(&stacks->cache);
	size_t frame_bytes = frames->by_id.len * sizeof(struct frame_entry) +
			     table_bytes(&frames->by_key) + frames->strings.bytes;

	/* The stack that stands for overflow is always there. */
	writer_printf(out, "stacks: %zu, %zu KiB\n", stacks->by_frames.len - 1, stack_bytes >> 10);
	writer_printf(out, "frames: %zu, %zu KiB\n", frames->by_id.len, frame_bytes >> 10);
	writer_printf(out, "modules: %zu, %zu open\n", modules->all.len, modules->nr_open);
	writer_printf(out, "symbols of the kernel: %zu KiB\n",
		      kallsyms_bytes(modules->kallsyms) >> 10);
	vec_for_each(module, &modules->all) {
		size_t bytes = module_symbol_bytes(*module);

		if (!bytes)
			continue;
		writer_string(out, "symbols of ");
		write_escaped(out, (*module)->path, strlen((*module)->path));
		writer_printf(out, ": %zu KiB\n", bytes >> 10);
	}
}
