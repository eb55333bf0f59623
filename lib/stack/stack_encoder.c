// SPDX-License-Identifier: GPL-2.0-only
/* Emits each string, module, mapping, frame and stack once, just before its first use. */
#include "base/varint.h"
#include "stack/stack_format.h"
#include "symbol/module.h"

struct known_module {
	u32 number;
	struct digest description;
};

struct known_frame {
	u32 number;
	bool has_sources;
	/* As emitted. A name has one copy until the next sweep, so pointers can be compared. */
	const char *symbol;
	u64 symbol_offset, module_address;
};

struct known_stack {
	u32 number;
	bool may_be_renamed;
};

struct stack_encoder {
	struct stacks *stacks;
	stack_piece_fn *emit;
	void *arg;
	struct writer piece;
	frame_vec scratch;

	/* Since the last reset. */
	struct hash strings, mappings; /* struct digest to u32 */
	struct hash modules;	       /* by serial */
	struct hash frames;	       /* by id */
	struct hash known_stacks;      /* by id */
	size_t string_bytes, nr_entries;

	u32 last_stack;
	bool was_reset;
};

struct stack_encoder *stack_encoder_new(struct stacks *stacks, stack_piece_fn *emit, void *arg)
{
	struct stack_encoder *encoder = NEW(struct stack_encoder);

	*encoder = (struct stack_encoder){ .stacks = stacks, .emit = emit, .arg = arg };
	hash_init(&encoder->strings, sizeof(struct digest), sizeof(u32));
	hash_init(&encoder->mappings, sizeof(struct digest), sizeof(u32));
	hash_init(&encoder->modules, sizeof(u64), sizeof(struct known_module));
	hash_init(&encoder->frames, sizeof(u32), sizeof(struct known_frame));
	hash_init(&encoder->known_stacks, sizeof(stack_id), sizeof(struct known_stack));
	return encoder;
}

void stack_encoder_free(struct stack_encoder *encoder)
{
	if (!encoder)
		return;
	hash_free(&encoder->strings);
	hash_free(&encoder->mappings);
	hash_free(&encoder->modules);
	hash_free(&encoder->frames);
	hash_free(&encoder->known_stacks);
	vec_free(&encoder->scratch);
	writer_free(&encoder->piece);
	free(encoder);
}

static void flush(struct stack_encoder *encoder)
{
	if (encoder->piece.len)
		encoder->emit(encoder->arg, encoder->piece.buf, encoder->piece.len);
	encoder->piece.len = 0;
}

/* An entry of @nr_fields numbers, and then @len bytes. */
static void put_entry(struct stack_encoder *encoder, enum entry_kind kind, const u64 *fields,
		      size_t nr_fields, const void *bytes, size_t len)
{
	char scratch[VARINT_MAX_BYTES];
	size_t size = len;

	for (size_t i = 0; i < nr_fields; i++)
		size += put_varint(scratch, fields[i]) - scratch;
	if (encoder->piece.len + 2 * VARINT_MAX_BYTES + size > STACK_PIECE_MAX_BYTES)
		flush(encoder);
	write_varint(&encoder->piece, kind);
	write_varint(&encoder->piece, size);
	for (size_t i = 0; i < nr_fields; i++)
		write_varint(&encoder->piece, fields[i]);
	if (len)
		writer_bytes(&encoder->piece, bytes, len);
	encoder->nr_entries++;
}

#define PUT_FIELDS(encoder, kind, fields) \
	put_entry(encoder, kind, fields, ARRAY_SIZE(fields), NULL, 0)

static u32 put_string(struct stack_encoder *encoder, const char *text)
{
	struct digest key = {};
	u32 *number;
	u64 len;

	if (!text)
		return 0;
	len = strnlen(text, MAX_STRING_BYTES);
	digest_bytes(&key, text, len);
	number = hash_insert(&encoder->strings, &key);
	if (!*number) {
		*number = encoder->strings.len;
		encoder->string_bytes += len;
		put_entry(encoder, ENTRY_STRING, &len, 1, text, len);
	}
	return *number;
}

/* A file that was lost at first may have turned up since, with its build id. */
static u32 put_module(struct stack_encoder *encoder, const struct module *module)
{
	struct known_module *known = hash_insert(&encoder->modules, &module->serial);
	struct digest description = {};

	digest_word(&description, module->link_base);
	digest_bytes(&description, module->build_id.bytes, module->build_id.len);
	if (memcmp(&known->description, &description, sizeof(description)) != 0) {
		const u64 fields[] = { known->number,	  module->serial,
				       module->kind,	  put_string(encoder, module->path),
				       module->link_base, module->build_id.len };

		put_entry(encoder, ENTRY_MODULE, fields, ARRAY_SIZE(fields), module->build_id.bytes,
			  module->build_id.len);
		*known =
			(struct known_module){ known->number ?: encoder->modules.len, description };
	}
	return known->number;
}

static u32 put_mapping(struct stack_encoder *encoder, const struct mapping *mapping)
{
	const u64 fields[] = { put_module(encoder, mapping->module), mapping->start,
			       mapping->end - mapping->start,	     mapping->file_offset,
			       mapping->start - mapping->bias,	     mapping->has_bias };
	struct digest key = {};
	u32 *number;

	digest_bytes(&key, fields, sizeof(fields));
	number = hash_insert(&encoder->mappings, &key);
	if (!*number) {
		*number = encoder->mappings.len;
		PUT_FIELDS(encoder, ENTRY_MAPPING, fields);
	}
	return *number;
}

static void put_sources(struct stack_encoder *encoder, struct known_frame *known,
			const source_vec *chain)
{
	u64 fields[2 + 3 * (MAX_INLINE_DEPTH + 1)] = { known->number,
						       MIN(chain->len, MAX_INLINE_DEPTH + 1) };
	size_t nr_fields = 2;

	if (!chain->len)
		return;
	for (const struct source *source = chain->at; source < chain->at + fields[1]; source++) {
		fields[nr_fields++] = put_string(encoder, source->function);
		fields[nr_fields++] = put_string(encoder, source->file);
		fields[nr_fields++] = source->line;
	}
	put_entry(encoder, ENTRY_SOURCES, fields, nr_fields, NULL, 0);
	known->has_sources = true;
}

/* The line and the inlined frames that a run with `inlines` has found. */
static void put_found_sources(struct stack_encoder *encoder, struct known_frame *known,
			      const struct frame_entry *entry)
{
	__autovec source_vec chain = {};

	vec_push(&chain, { NULL, (char *)entry->frame.file, entry->frame.line });
	for (u32 n = entry->nr_inlined; n--;) {
		const struct frame *frame =
			&encoder->stacks->frames.by_id.at[entry->first_inlined + n]->frame;

		vec_push(&chain, { (char *)frame->symbol, (char *)frame->file, frame->line });
	}
	put_sources(encoder, known, &chain);
}

static void put_definition(struct stack_encoder *encoder, u32 number,
			   const struct frame_entry *entry)
{
	const struct frame *frame = &entry->frame;
	u64 fields[] = { number, frame->kind, put_string(encoder, frame->symbol), 0, 0, 0, 0, 0 };

	if (frame->kind == FRAME_SCRIPT) {
		fields[3] = put_string(encoder, frame->file);
		fields[4] = frame->line;
	} else if (frame->kind == FRAME_NOTE) {
		fields[3] = frame->cut;
	} else {
		fields[4] = frame->address - frame->mapping.start;
	}
	if (frame->module) {
		fields[3] = put_mapping(encoder, &frame->mapping);
		fields[5] = frame->address - frame->mapping.bias - frame->module_address;
		fields[6] = frame->symbol_offset;
		fields[7] = entry->version;
	}
	PUT_FIELDS(encoder, ENTRY_FRAME, fields);
}

/* Names the frame, and emits it if it is new or has changed. */
static struct known_frame *put_frame(struct stack_encoder *encoder, u32 id)
{
	struct known_frame *known = hash_insert(&encoder->frames, &id);
	const struct frame_entry *entry = encoder->stacks->frames.by_id.at[id];
	const struct frame *frame = &entry->frame;

	encoder->scratch.len = 0;
	frames_expand(&encoder->stacks->frames, &id, 1, &encoder->scratch);
	if (!known->number || known->symbol != frame->symbol ||
	    known->symbol_offset != frame->symbol_offset ||
	    known->module_address != frame->module_address) {
		put_definition(encoder, known->number, entry);
		known->number = known->number ?: encoder->frames.len;
		known->symbol = frame->symbol;
		known->symbol_offset = frame->symbol_offset;
		known->module_address = frame->module_address;
	}
	if (frame->module && !known->has_sources && (frame->file || entry->nr_inlined))
		put_found_sources(encoder, known, entry);
	return known;
}

static bool may_be_renamed(const struct frame_entry *entry)
{
	const struct module *module = entry->frame.module;

	return module && entry->named_version != UINT64_MAX &&
	       (module->kind == MODULE_JIT || module->awaits_download);
}

static void put_stack(struct stack_encoder *encoder, stack_id stack, struct known_stack *known)
{
	size_t len;
	const u32 *ids = stacks_ids(encoder->stacks, stack, &len);
	__autovec VEC(u64) fields = {};
	s64 previous = 0;

	len = MIN(len, MAX_RECORDED_DEPTH);
	vec_push(&fields, len);
	for (size_t i = 0; i < len; i++) {
		s64 number = put_frame(encoder, ids[i])->number;

		known->may_be_renamed |= may_be_renamed(encoder->stacks->frames.by_id.at[ids[i]]);
		vec_push(&fields, zigzag(number - previous));
		previous = number;
	}
	put_entry(encoder, ENTRY_STACK, fields.at, fields.len, NULL, 0);
	known->number = ++encoder->last_stack;
}

/* So that a replay prints with each sample the names that the live run had by then. */
static void put_new_names(struct stack_encoder *encoder, stack_id stack, struct known_stack *known)
{
	struct frames *frames = &encoder->stacks->frames;
	size_t len;
	const u32 *ids = stacks_ids(encoder->stacks, stack, &len);

	encoder->scratch.len = 0;
	frames_expand(frames, ids, len, &encoder->scratch);
	known->may_be_renamed = false;
	for (size_t i = 0; i < len; i++) {
		const struct frame_entry *entry = frames->by_id.at[ids[i]];
		const struct known_frame *was = hash_find(&encoder->frames, &ids[i]);

		if (was && (was->symbol != entry->frame.symbol ||
			    (entry->frame.module && entry->frame.file && !was->has_sources)))
			put_frame(encoder, ids[i]);
		known->may_be_renamed |= may_be_renamed(entry);
	}
}

static void reset_if_full(struct stack_encoder *encoder)
{
	if (encoder->string_bytes > MAX_TOTAL_STRING_BYTES / 2 ||
	    encoder->nr_entries > MAX_DEFINITIONS / 2 || encoder->last_stack == UINT32_MAX)
		stack_encoder_forget(encoder);
}

u32 stack_encoder_add(struct stack_encoder *encoder, stack_id stack)
{
	struct known_stack *known;

	if (!stack)
		return 0;
	known = hash_find(&encoder->known_stacks, &stack);
	if (likely(known && !known->may_be_renamed))
		return known->number;
	reset_if_full(encoder);
	known = hash_insert(&encoder->known_stacks, &stack);
	(known->number ? put_new_names : put_stack)(encoder, stack, known);
	flush(encoder);
	return known->number;
}

void stack_encoder_forget(struct stack_encoder *encoder)
{
	u64 fields[1];

	if (encoder->last_stack == UINT32_MAX)
		encoder->last_stack = 0;
	fields[0] = encoder->last_stack;
	PUT_FIELDS(encoder, ENTRY_RESET, fields);
	flush(encoder);
	hash_clear(&encoder->strings);
	hash_clear(&encoder->mappings);
	hash_clear(&encoder->modules);
	hash_clear(&encoder->frames);
	hash_clear(&encoder->known_stacks);
	encoder->string_bytes = encoder->nr_entries = 0;
	encoder->was_reset = true;
}

/* Lines that nobody asked for are not worth a download. */
static bool has_local_sources(const struct frame *frame)
{
	const char *urls = getenv("DEBUGINFOD_URLS");
	struct module *module = frame->mapping.module;
	GElf_Shdr header;

	if (frame->kind != FRAME_USER || !frame->mapping.has_bias || module->kind == MODULE_JIT ||
	    module->closed)
		return false;
	return !urls || !*urls || module->debug_sought || module->sources ||
	       elf_section_named(module_elf(module), ".debug_info", &header);
}

static void finish_frame(struct stack_encoder *encoder, u32 id)
{
	struct frames *frames = &encoder->stacks->frames;
	const struct frame *frame = &frames->by_id.at[id]->frame;
	__cleanup(source_vec_free) source_vec chain = {};
	struct known_frame *known;

	/* After a reset, any frame may have been emitted before. */
	if (!frame->module || frame->inlined ||
	    (!encoder->was_reset && !hash_find(&encoder->frames, &id)))
		return;
	reset_if_full(encoder);
	known = put_frame(encoder, id);
	put_module(encoder, frame->module);
	if (frames->inlines || known->has_sources || !has_local_sources(frame))
		return;
	frames_find_sources(frames, frame, &chain);
	put_sources(encoder, known, &chain);
}

static void put_shortcoming(struct stack_encoder *encoder, const char *line, bool of_sources)
{
	const u64 fields[] = { put_string(encoder, line), of_sources };

	PUT_FIELDS(encoder, ENTRY_SHORTCOMING, fields);
}

static void put_shortcomings(struct stack_encoder *encoder)
{
	__cleanup(string_vec_free) string_vec names = {}, all = {};
	const struct stacks *stacks = encoder->stacks;
	const u64 fields[] = { stacks->overflowed, stacks->dropped_shortcomings };
	size_t next = 0;

	vec_for_each(line, &stacks->shortcomings)
		put_shortcoming(encoder, *line, false);
	frames_shortcomings(&stacks->frames, false, &names);
	frames_shortcomings(&stacks->frames, true, &all);
	/* Both are sorted, and one is part of the other. */
	vec_for_each(line, &all) {
		bool of_names = next < names.len && streq(names.at[next], *line);

		put_shortcoming(encoder, *line, !of_names);
		next += of_names;
	}
	PUT_FIELDS(encoder, ENTRY_OVERFLOWS, fields);
}

void stack_encoder_finish(struct stack_encoder *encoder)
{
	for (u32 id = 0; id < encoder->stacks->frames.by_id.len; id++)
		finish_frame(encoder, id);
	put_shortcomings(encoder);
	flush(encoder);
}
