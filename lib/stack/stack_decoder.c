// SPDX-License-Identifier: GPL-2.0-only
/*
 * Interns the stacks of a recording. Modules and frames are found by what they are, not by their
 * numbers, so a stack that is defined again after a reset keeps its id.
 */
#include "stack/stack_format.h"

#include "base/varint.h"
#include "stack/stacks.h"

/* Each module has its own copy. Only /proc can give a longer one, which is cut. */
#define MAX_PATH_BYTES 4096
/* Of the names that frames have, which outlast a reset. */
#define MAX_NAME_BYTES (2 * MAX_TOTAL_STRING_BYTES)

struct stack_decoder {
	struct stacks *stacks;
	u64 serial; /* keeps its modules apart from those of another recording */

	/* Since the last reset; number N is at N - 1. */
	string_vec strings;
	VEC(struct module *) modules; /* NULL if there was no room */
	VEC(struct mapping) mappings;
	VEC(u32) frames;	    /* likewise NO_FRAME */
	VEC(stack_id) known_stacks; /* these count on from `last_forgotten` */
	u32 last_forgotten;
	size_t string_bytes;
};

/* The rest of an entry. After the first problem, every field reads as 0. */
struct fields {
	const u8 *at, *end;
	const char *problem;
};

static u64 reject(struct fields *fields, const char *problem)
{
	fields->problem = fields->problem ?: problem;
	fields->at = fields->end;
	return 0;
}

static u64 take_number(struct fields *fields)
{
	u64 value;

	if (take_varint(&fields->at, fields->end, &value))
		return value;
	return reject(fields, "a number is cut short or too long");
}

static u64 take_at_most(struct fields *fields, u64 max)
{
	u64 value = take_number(fields);

	return value <= max ? value : reject(fields, "a number is out of range");
}

/* A length, and that many bytes. */
static struct fields take_bytes(struct fields *fields, size_t max)
{
	u64 len = take_at_most(fields, max);

	if (len > (size_t)(fields->end - fields->at))
		len = reject(fields, "an entry is cut short");
	fields->at += len;
	return (struct fields){ fields->at - len, fields->at };
}

/* The number of one of @count earlier definitions. 0 only after a problem. */
static u64 take_reference(struct fields *fields, size_t count)
{
	return take_at_most(fields, count) ?: reject(fields, "a reference is missing");
}

static char *take_optional_string(const struct stack_decoder *decoder, struct fields *fields)
{
	u64 number = take_at_most(fields, decoder->strings.len);

	return number ? decoder->strings.at[number - 1] : NULL;
}

static const char *take_string(const struct stack_decoder *decoder, struct fields *fields)
{
	u64 number = take_reference(fields, decoder->strings.len);

	return number ? decoder->strings.at[number - 1] : "";
}

struct stack_decoder *stack_decoder_new(struct stacks *stacks)
{
	struct stack_decoder *decoder = NEW(struct stack_decoder);

	decoder->stacks = stacks;
	decoder->serial = ++stacks->frames.modules->last_serial;
	return decoder;
}

static void forget(struct stack_decoder *decoder)
{
	vec_for_each(module, &decoder->modules)
		if (*module)
			(*module)->listed = false;
	string_vec_free(&decoder->strings);
	vec_free(&decoder->modules);
	vec_free(&decoder->mappings);
	vec_free(&decoder->frames);
	vec_free(&decoder->known_stacks);
	decoder->string_bytes = 0;
}

void stack_decoder_free(struct stack_decoder *decoder)
{
	if (!decoder)
		return;
	forget(decoder);
	free(decoder);
}

static void decode_reset(struct stack_decoder *decoder, struct fields *fields)
{
	forget(decoder);
	decoder->last_forgotten = take_at_most(fields, UINT32_MAX);
}

static void decode_string(struct stack_decoder *decoder, struct fields *fields)
{
	struct fields text = take_bytes(fields, MAX_STRING_BYTES);

	decoder->string_bytes += text.end - text.at;
	vec_push(&decoder->strings, xasprintf("%.*s", (int)(text.end - text.at), text.at));
}

static void decode_module(struct stack_decoder *decoder, struct fields *fields)
{
	u64 number = take_at_most(fields, decoder->modules.len);
	u64 serial = take_number(fields);
	u64 kind = take_number(fields);
	__autofree char *path = xasprintf("%.*s", MAX_PATH_BYTES, take_string(decoder, fields));
	u64 link_base = take_number(fields);
	struct fields build_id = take_bytes(fields, SIZE_MAX);
	struct digest key = {};
	struct module *module;

	if (fields->problem)
		return;
	digest_word(&key, decoder->serial);
	digest_word(&key, serial);
	if (!number)
		vec_push(&decoder->modules,
			 modules_get_described(decoder->stacks->frames.modules, key,
					       kind <= MODULE_KERNEL ? kind : MODULE_FILE, path));
	module = decoder->modules.at[(number ?: decoder->modules.len) - 1];
	if (!module)
		return;
	module->listed = true;
	module->link_base = link_base;
	build_id_set(&module->build_id, build_id.at, build_id.end - build_id.at);
}

static void decode_mapping(struct stack_decoder *decoder, struct fields *fields)
{
	u64 module = take_reference(fields, decoder->modules.len);
	struct mapping mapping = { .start = take_number(fields) };

	mapping.end = mapping.start + take_at_most(fields, UINT64_MAX - mapping.start);
	mapping.file_offset = take_number(fields);
	mapping.bias = mapping.start - take_number(fields);
	mapping.has_bias = take_number(fields);
	if (fields->problem)
		return;
	mapping.module = decoder->modules.at[module - 1];
	vec_push(&decoder->mappings, mapping);
}

static void update_frame(struct frames *frames, struct frame_entry *entry, const struct frame *to)
{
	entry->frame.symbol = string_pool_add(&frames->strings, to->symbol) ?: entry->frame.symbol;
	for (u32 n = 0; n <= entry->nr_inlined; n++) {
		struct frame *frame =
			n ? &frames->by_id.at[entry->first_inlined + n - 1]->frame : &entry->frame;

		frame->address = to->address;
		frame->module_address = to->module_address;
		frame->mapping = to->mapping;
		frame->symbol_offset = to->symbol_offset;
	}
}

/* @id is the frame that this corrects, or NO_FRAME. */
static u32 decode_code_frame(struct stack_decoder *decoder, struct fields *fields,
			     enum frame_kind kind, u32 id)
{
	struct frame frame = { .kind = kind, .symbol = take_optional_string(decoder, fields) };
	u64 mapping = take_at_most(fields, decoder->mappings.len), version;
	struct frames *frames = &decoder->stacks->frames;

	if (!mapping)
		return frames_unmapped(frames, take_number(fields));
	frame.mapping = decoder->mappings.at[mapping - 1];
	frame.module = frame.mapping.module;
	frame.address = frame.mapping.start + take_number(fields);
	frame.module_address = frame.address - frame.mapping.bias - take_at_most(fields, 1);
	frame.symbol_offset = take_number(fields);
	version = take_number(fields);
	if (fields->problem || !frame.module)
		return NO_FRAME;
	if (id == NO_FRAME || frames->by_id.at[id]->frame.module != frame.module)
		id = frames_recorded(frames, &frame, version);
	if (id != NO_FRAME)
		update_frame(frames, frames->by_id.at[id], &frame);
	return id;
}

static u32 decode_text_frame(struct stack_decoder *decoder, struct fields *fields, u64 kind)
{
	const char *text = take_string(decoder, fields), *file;
	struct stacks *stacks = decoder->stacks;
	u64 cut;

	if (kind == FRAME_SCRIPT) {
		file = take_optional_string(decoder, fields);
		return frames_text(&stacks->frames, FRAME_SCRIPT, text, file,
				   take_at_most(fields, UINT32_MAX));
	}
	/* A kind from a later version still has its name. */
	cut = kind == FRAME_NOTE ? take_number(fields) : CUT_NONE;
	return cut ? stacks->cut_frames[cut < NR_CUT_CAUSES ? cut : CUT_OTHER] :
		     frames_text(&stacks->frames, FRAME_NOTE, text, NULL, 0);
}

static void decode_frame(struct stack_decoder *decoder, struct fields *fields)
{
	u64 number = take_at_most(fields, decoder->frames.len);
	u64 kind = take_number(fields);
	u32 *id;

	if (!number)
		vec_push(&decoder->frames, NO_FRAME);
	id = &decoder->frames.at[(number ?: decoder->frames.len) - 1];
	*id = kind == FRAME_KERNEL || kind == FRAME_USER ?
		      decode_code_frame(decoder, fields, kind, *id) :
		      decode_text_frame(decoder, fields, kind);
}

static void decode_stack(struct stack_decoder *decoder, struct fields *fields)
{
	u64 len = take_at_most(fields, MAX_RECORDED_DEPTH), number = 0;
	u32 ids[MAX_RECORDED_DEPTH];

	for (u64 i = 0; i < len && !fields->problem; i++) {
		number += unzigzag(take_number(fields));
		ids[i] = number - 1 < decoder->frames.len ?
				 decoder->frames.at[number - 1] :
				 reject(fields, "a stack has a frame that was not defined");
	}
	if (!fields->problem)
		vec_push(&decoder->known_stacks, stacks_intern_ids(decoder->stacks, ids, len));
}

static void decode_sources(struct stack_decoder *decoder, struct fields *fields)
{
	u64 number = take_reference(fields, decoder->frames.len);
	struct frames *frames = &decoder->stacks->frames;
	__autovec source_vec chain = {};
	struct frame_entry *entry;

	for (u64 left = take_at_most(fields, MAX_INLINE_DEPTH + 1); left; left--) {
		struct source source = { .function = take_optional_string(decoder, fields) };

		source.file = take_optional_string(decoder, fields);
		source.line = take_at_most(fields, UINT32_MAX);
		vec_push(&chain, source);
	}
	if (fields->problem || !frames->inlines || decoder->frames.at[number - 1] == NO_FRAME)
		return;
	entry = frames->by_id.at[decoder->frames.at[number - 1]];
	if (entry->frame.module && !entry->frame.file && !entry->nr_inlined)
		frames_set_sources(frames, entry, &chain);
}

static void decode_shortcoming(struct stack_decoder *decoder, struct fields *fields)
{
	const char *line = take_string(decoder, fields);
	struct stacks *stacks = decoder->stacks;

	if ((take_number(fields) && !stacks->frames.inlines) || fields->problem)
		return;
	if (stacks->shortcomings.len < MAX_SHORTCOMINGS)
		vec_push(&stacks->shortcomings, xstrdup(line));
	else
		stacks->dropped_shortcomings = true;
}

static void decode_overflows(struct stack_decoder *decoder, struct fields *fields)
{
	decoder->stacks->overflowed += take_number(fields);
	decoder->stacks->dropped_shortcomings |= take_number(fields) != 0;
}

static void (*const decoders[])(struct stack_decoder *decoder, struct fields *fields) = {
	[ENTRY_RESET] = decode_reset,	      [ENTRY_STRING] = decode_string,
	[ENTRY_MODULE] = decode_module,	      [ENTRY_MAPPING] = decode_mapping,
	[ENTRY_FRAME] = decode_frame,	      [ENTRY_STACK] = decode_stack,
	[ENTRY_SOURCES] = decode_sources,     [ENTRY_SHORTCOMING] = decode_shortcoming,
	[ENTRY_OVERFLOWS] = decode_overflows,
};

static bool is_over_limits(const struct stack_decoder *decoder)
{
	size_t count = decoder->strings.len + decoder->modules.len + decoder->mappings.len +
		       decoder->frames.len + decoder->known_stacks.len;

	return count > MAX_DEFINITIONS || decoder->string_bytes > MAX_TOTAL_STRING_BYTES ||
	       decoder->stacks->frames.strings.bytes > MAX_NAME_BYTES;
}

int stack_decoder_take(struct stack_decoder *decoder, const void *bytes, size_t len,
		       struct error *err)
{
	struct fields piece = { bytes, len ? (const u8 *)bytes + len : bytes };

	while (piece.at < piece.end) {
		u64 kind = take_number(&piece);
		struct fields fields = take_bytes(&piece, SIZE_MAX);

		if (is_over_limits(decoder))
			reject(&piece, "there are more of them than kscope writes");
		if (!piece.problem && kind < ARRAY_SIZE(decoders) && decoders[kind])
			decoders[kind](decoder, &fields);
		if (fields.problem)
			reject(&piece, fields.problem);
	}
	return piece.problem ?
		       error_system(err, -EBADMSG, "its stacks are damaged: %s", piece.problem) :
		       0;
}

bool stack_decoder_find(const struct stack_decoder *decoder, u32 number, stack_id *stack)
{
	u32 index = number - decoder->last_forgotten - 1;

	*stack = number && index < decoder->known_stacks.len ? decoder->known_stacks.at[index] :
							       NO_STACK;
	return !number || index < decoder->known_stacks.len;
}

void stack_decoder_hold(struct stack_decoder *decoder)
{
	vec_for_each(stack, &decoder->known_stacks)
		stacks_hold(decoder->stacks, *stack);
	vec_for_each(id, &decoder->frames)
		if (*id != NO_FRAME)
			stacks_hold_frame(decoder->stacks, id);
}
