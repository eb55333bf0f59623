// SPDX-License-Identifier: GPL-2.0-only
#include "table.h"

/* Any record fits, since perf counts its size in 16 bits. */
#define CHUNK_BYTES (128 * 1024)

static struct sql_column *find_column(const struct sql_table *table, const char *name)
{
	vec_for_each(column, &table->columns)
		if (strcasecmp(column->name, name) == 0)
			return column;
	return NULL;
}

/* SQL ignores case, and a few formats use a name twice. */
static void add_column(struct sql_table *table, enum cell_source source, const struct field *field)
{
	char *name = xstrdup(field->var.name);

	for (int copy = 2; find_column(table, name); copy++) {
		free(name);
		name = xasprintf("%s_%d", field->var.name, copy);
	}
	vec_push(&table->columns, { name, source, *field });
}

static void add_columns(struct sql_table *table)
{
	static const char *const names[] = { "_pid", "_tid", "_time", "_cpu", "_period" };
	__autovec field_vec fields = {};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		add_column(table, i, &(struct field){ FIELD_NUMBER, { names[i] } });
	event_list_fields(table->event, &fields);
	vec_for_each(field, &fields)
		if (!streq(field->var.name, "common_type"))
			add_column(table, CELL_FIELD, field);
	if (event_has_stack(table->event))
		add_column(table, CELL_STACK, &(struct field){ FIELD_TEXT, { "_stack" } });
}

static int choose_index(struct sql_table *table, struct error *err)
{
	struct nearest nearest = { .word = event_attribute(table->event, ATTR_INDEX) ?: "_time" };
	const struct sql_column *found = find_column(table, nearest.word);

	if (found) {
		table->indexed = found - table->columns.at;
		return 0;
	}
	vec_for_each(column, &table->columns)
		nearest_offer(&nearest, column->name);
	error_set(err, STATUS_USAGE, "index= of %s: no such column '%s'", table->event->full_name,
		  nearest.word);
	nearest_suggest(&nearest, "", err);
	return -EINVAL;
}

int sql_table_add(struct sql *sql, struct event *event, struct error *err)
{
	struct sql_table *table = NEW(struct sql_table);
	bool taken;
	int r;

	*table = (struct sql_table){ sql, event, event_label(event) };
	event_want_flags(event);
	taken = !strcasecmp(table->name, "event_metadata") ||
		!strncasecmp(table->name, "sqlite_", strlen("sqlite_"));
	vec_for_each(other, &sql->tables)
		taken |= !strcasecmp((*other)->name, table->name);
	vec_push(&sql->tables, table);
	if (taken)
		return error_usage(err, "the table name '%s' is taken; write %s//alias=NAME/",
				   table->name, event->source);

	r = event_want_registers(event, err);
	if (r < 0)
		return r;
	add_columns(table);
	event_list_value_names(event, &table->value_names);
	return choose_index(table, err);
}

void sql_table_free(struct sql_table *table)
{
	sql_table_clear(table);
	vec_for_each(column, &table->columns)
		free(column->name);
	vec_free(&table->columns);
	vec_free(&table->value_names);
	vec_free(&table->frames);
	writer_free(&table->stack_text);
	free(table);
}

char *sql_table_definition(const struct sql_table *table)
{
	static const char *const types[] = {
		[FIELD_NUMBER] = "INTEGER", [FIELD_TEXT] = "TEXT", [FIELD_BYTES] = "BLOB"
	};
	__cleanup(writer_free) struct writer out = {};

	vec_for_each(column, &table->columns) {
		writer_string(&out, out.len ? ", \"" : "\"");
		for (const char *at = column->name; *at; at++)
			writer_repeat(&out, *at, 1 + (*at == '"'));
		writer_printf(&out, "\" %s", types[column->field.type]);
	}
	return xstrdup(writer_text(&out));
}

bool sql_tables_have_room(const struct sql *sql)
{
	return sql->held_bytes + CHUNK_BYTES <= (size_t)sql->max_memory_mb << 20;
}

static bool add_chunk(struct sql_table *table)
{
	struct sql *sql = table->sql;

	if (!sql_tables_have_room(sql))
		return false;
	vec_push(&table->chunks, xreallocarray(NULL, CHUNK_BYTES, 1));
	table->chunk_room = CHUNK_BYTES;
	sql->held_bytes += CHUNK_BYTES;
	return true;
}

bool sql_table_append(struct sql_table *table, const struct sample *sample)
{
	u32 nr_registers = sample->registers ? __builtin_popcountll(sample->event->registers) : 0;
	size_t size = sizeof(struct row) + nr_registers * sizeof(u64) +
		      roundup(sample->record_size, sizeof(u64));
	struct row *row;

	if (unlikely(size > table->chunk_room) && !add_chunk(table))
		return false;
	row = (struct row *)(*vec_last(&table->chunks) + CHUNK_BYTES - table->chunk_room);
	table->chunk_room -= size;
	*row = (struct row){ prof_dev_stamp(table->sql->dev, sample),
			     sample->period,
			     sample->pid,
			     sample->tid,
			     sample->cpu,
			     sample->stack,
			     sample->record_size,
			     nr_registers };
	if (nr_registers)
		memcpy(row->data, sample->registers, nr_registers * sizeof(u64));
	if (sample->record_size)
		memcpy(row->data + nr_registers, sample->record, sample->record_size);
	vec_push(&table->rows, row);
	return true;
}

void sql_table_clear(struct sql_table *table)
{
	vec_for_each(column, &table->columns)
		free(TAKE(column->order));
	vec_for_each(chunk, &table->chunks)
		free(*chunk);
	table->sql->held_bytes -= table->chunks.len * CHUNK_BYTES;
	vec_free(&table->chunks);
	vec_free(&table->rows);
	table->chunk_room = table->nr_saved = 0;
}

void sql_hold_stacks(struct prof_dev *dev)
{
	const struct sql *sql = dev->state;

	vec_for_each(table, &sql->tables)
		vec_for_each(row, &(*table)->rows)
			stacks_hold(dev->machine->stacks, (*row)->stack);
}

void sql_table_span(const struct sql_table *table, size_t first, struct hit_span *span)
{
	if (first == table->rows.len)
		return;
	if (!span->count)
		span->first_ns = table->rows.at[first]->stamp;
	span->last_ns = (*vec_last(&table->rows))->stamp;
	span->count += table->rows.len - first;
}

struct expr_input row_input(const struct row *row)
{
	return (struct expr_input){
		.record = row->data + row->nr_registers,
		.record_size = row->record_size,
		.registers = row->nr_registers ? row->data : NULL,
	};
}

/* Folded: outermost first, with ';' between the frames. */
static struct field_value stack_cell(struct sql_table *table, stack_id stack)
{
	struct writer *out = &table->stack_text;

	if (!stack)
		return (struct field_value){};
	stacks_frames(table->sql->dev->machine->stacks, stack, &table->frames);
	out->len = 0;
	for (size_t i = table->frames.len; i--;) {
		for (const char *at = table->frames.at[i]->symbol ?: "Unknown"; *at; at++)
			writer_char(out, *at == ';' ? ':' : *at);
		writer_repeat(out, ';', i > 0);
	}
	return (struct field_value){ FIELD_TEXT, .bytes = writer_text(out), .len = out->len };
}

struct field_value sql_table_cell(struct sql_table *table, const struct sql_column *column,
				  size_t position)
{
	const struct row *row = table->rows.at[position];
	struct expr_input input;

	switch (column->source) {
	case CELL_PID:
		return (struct field_value){ FIELD_NUMBER, row->pid };
	case CELL_TID:
		return (struct field_value){ FIELD_NUMBER, row->tid };
	case CELL_TIME:
		return (struct field_value){ FIELD_NUMBER, row->stamp };
	case CELL_CPU:
		return (struct field_value){ FIELD_NUMBER, row->cpu };
	case CELL_PERIOD:
		return (struct field_value){ FIELD_NUMBER, row->period };
	case CELL_STACK:
		return stack_cell(table, row->stack);
	default:
		input = row_input(row);
		return field_read(&column->field, &input);
	}
}
