// SPDX-License-Identifier: GPL-2.0-only
#include "export/firefox/firefox_tables.h"

#include "export/names.h"
#include "export/profile.h"
#include "symbol/module.h"

/* Every cell is an s64, with FIREFOX_NONE for what is missing. */
struct stack_row {
	s64 frame, prefix, category;
};

struct frame_row {
	s64 func, address, inline_depth, category, line;
};

struct func_row {
	s64 name, resource, file;
};

struct resource_row {
	s64 lib, name;
};

struct table_column {
	const char *name;
	size_t offset;
	const char *none;     /* how FIREFOX_NONE is written */
	const char *constant; /* for every row, in place of a cell */
};

struct firefox_tables {
	const struct profile *profile;
	struct rows *libs;
	struct rows stacks, frames, funcs, resources;
	struct names strings;
	struct hash stack_rows; /* struct stack_key to s64 */
	struct hash frame_rows; /* struct frame_key to s64 */
	frame_vec scratch;
};

struct stack_key {
	stack_id stack;
	u32 off_cpu;
};

struct frame_key {
	u32 id;
	u16 inline_depth, category;
};

struct firefox_tables *firefox_tables_new(const struct profile *profile, struct rows *libs)
{
	struct firefox_tables *t = NEW(struct firefox_tables);

	t->profile = profile;
	t->libs = libs;
	rows_init(&t->stacks, sizeof(struct stack_row));
	rows_init(&t->frames, sizeof(struct frame_row));
	rows_init(&t->funcs, sizeof(struct func_row));
	rows_init(&t->resources, sizeof(struct resource_row));
	names_init(&t->strings);
	hash_init(&t->stack_rows, sizeof(struct stack_key), sizeof(s64));
	hash_init(&t->frame_rows, sizeof(struct frame_key), sizeof(s64));
	return t;
}

void firefox_tables_free(struct firefox_tables *t)
{
	rows_free(&t->stacks);
	rows_free(&t->frames);
	rows_free(&t->funcs);
	rows_free(&t->resources);
	names_free(&t->strings);
	hash_free(&t->stack_rows);
	hash_free(&t->frame_rows);
	vec_free(&t->scratch);
	free(t);
}

static s64 func_of(struct firefox_tables *t, const struct frame *frame)
{
	struct func_row func = { .resource = FIREFOX_NONE, .file = FIREFOX_NONE };

	write_frame_name(&t->strings.scratch, frame);
	func.name = names_take_raw(&t->strings);
	if (frame->file)
		func.file = names_add(&t->strings, frame->file);
	if (frame->module) {
		struct resource_row resource = {
			rows_add(t->libs, &frame->module),
			names_add(&t->strings, basename(module_path(frame->module))),
		};

		func.resource = rows_add(&t->resources, &resource);
	}
	return rows_add(&t->funcs, &func);
}

/* Counted from the start of the module. The viewer keeps it in 32 bits. */
static s64 relative_address(const struct frame *frame)
{
	u64 address;

	if (!frame->module || module_kind(frame->module) != MODULE_FILE)
		return FIREFOX_NONE;
	address = frame->module_address - module_link_base(frame->module);
	return address <= INT32_MAX ? (s64)address : FIREFOX_NONE;
}

static s64 frame_of(struct firefox_tables *t, const struct frame *frame, struct frame_key key)
{
	s64 *known = hash_find(&t->frame_rows, &key);
	struct frame_row row;

	if (known)
		return *known;
	row = (struct frame_row){ func_of(t, frame), relative_address(frame), key.inline_depth,
				  key.category, frame->line ? (s64)frame->line : FIREFOX_NONE };
	known = hash_insert(&t->frame_rows, &key);
	*known = rows_add(&t->frames, &row);
	return *known;
}

static enum firefox_category category_of(const struct frame *frame)
{
	static const enum firefox_category categories[] = {
		[FRAME_KERNEL] = FIREFOX_KERNEL,
		[FRAME_USER] = FIREFOX_USER,
		[FRAME_SCRIPT] = FIREFOX_SCRIPT,
		[FRAME_NOTE] = FIREFOX_OTHER,
	};

	return categories[frame->kind];
}

s64 firefox_tables_stack(struct firefox_tables *t, const struct timeline_sample *point)
{
	struct stack_key stack = { point->stack, point->off_cpu };
	s64 *known = hash_find(&t->stack_rows, &stack), prefix = FIREFOX_NONE;
	struct frame_key key = {};

	if (known)
		return *known;
	profile_frames(t->profile, point->stack, &t->scratch);
	for (size_t i = t->scratch.len; i--;) {
		const struct frame *frame = t->scratch.at[i];

		key.id = frame->id;
		key.inline_depth = frame->inlined ? key.inline_depth + 1 : 0;
		/* A sample takes the category of its innermost frame. */
		key.category = point->off_cpu && !i ? FIREFOX_OFF_CPU : category_of(frame);
		prefix = rows_add(&t->stacks, &(struct stack_row){ frame_of(t, frame, key), prefix,
								   key.category });
	}
	*(s64 *)hash_insert(&t->stack_rows, &stack) = prefix;
	return prefix;
}

static void write_cell(struct writer *out, const struct table_column *column, const char *row)
{
	s64 cell = *(const s64 *)(row + column->offset);

	if (column->constant)
		writer_string(out, column->constant);
	else if (cell == FIREFOX_NONE)
		writer_string(out, column->none);
	else
		writer_u64(out, cell);
}

static void write_table(struct outfile *file, const char *name, const struct rows *rows,
			const struct table_column *columns)
{
	struct writer *out = &file->out;

	writer_printf(out, ",\n\"%s\":{\"length\":%zu", name, rows_len(rows));
	for (const struct table_column *column = columns; column->name; column++) {
		writer_printf(out, ",\"%s\":[", column->name);
		for (size_t i = 0; i < rows_len(rows); i++) {
			if (i)
				writer_char(out, ',');
			write_cell(out, column, rows_at(rows, i));
			outfile_flush_if_full(file);
		}
		writer_char(out, ']');
	}
	writer_char(out, '}');
}

static const struct table_column stack_columns[] = {
	{ "frame", offsetof(struct stack_row, frame) },
	{ "prefix", offsetof(struct stack_row, prefix), "null" },
	{ "category", offsetof(struct stack_row, category) },
	{ "subcategory", .constant = "0" },
	{},
};

static const struct table_column frame_columns[] = {
	{ "func", offsetof(struct frame_row, func) },
	{ "address", offsetof(struct frame_row, address), "-1" },
	{ "inlineDepth", offsetof(struct frame_row, inline_depth) },
	{ "category", offsetof(struct frame_row, category) },
	{ "line", offsetof(struct frame_row, line), "null" },
	{ "subcategory", .constant = "0" },
	{ "nativeSymbol", .constant = "null" },
	{ "innerWindowID", .constant = "null" },
	{ "implementation", .constant = "null" },
	{ "column", .constant = "null" },
	{},
};

static const struct table_column func_columns[] = {
	{ "name", offsetof(struct func_row, name) },
	{ "resource", offsetof(struct func_row, resource), "-1" },
	{ "fileName", offsetof(struct func_row, file), "null" },
	{ "isJS", .constant = "false" },
	{ "relevantForJS", .constant = "false" },
	{ "lineNumber", .constant = "null" },
	{ "columnNumber", .constant = "null" },
	{},
};

static const struct table_column resource_columns[] = {
	{ "lib", offsetof(struct resource_row, lib) },
	{ "name", offsetof(struct resource_row, name) },
	{ "type", .constant = "1" },
	{ "host", .constant = "null" },
	{},
};

void firefox_tables_write(const struct firefox_tables *t, struct outfile *file)
{
	write_table(file, "stackTable", &t->stacks, stack_columns);
	write_table(file, "frameTable", &t->frames, frame_columns);
	write_table(file, "funcTable", &t->funcs, func_columns);
	write_table(file, "resourceTable", &t->resources, resource_columns);
	writer_string(&file->out, ",\n\"stringArray\":");
	names_write_json(&t->strings, &file->out);
}
