/* SPDX-License-Identifier: GPL-2.0-only */
/* One event's hits, kept as the kernel wrote them. A column is decoded when a query reads it. */
#pragma once

#include <kscope/script.h>

#include "sql.h"

enum cell_source { CELL_PID, CELL_TID, CELL_TIME, CELL_CPU, CELL_PERIOD, CELL_STACK, CELL_FIELD };

struct sql_column {
	char *name;
	enum cell_source source;
	struct field field;
	u32 *order; /* the rows' positions, sorted by this column; NULL until it is needed */
};

struct row {
	u64 stamp, period;
	pid_t pid, tid;
	int cpu;
	stack_id stack;
	u32 record_size, nr_registers;
	u64 data[]; /* the registers, then the record */
};

struct hit_span {
	u64 count, first_ns, last_ns;
};

struct sql_table {
	struct sql *sql;
	struct event *event;
	const char *name;
	VEC(struct sql_column) columns;
	size_t indexed; /* the column that index= names, or _time */
	value_names_vec value_names;

	VEC(const struct row *) rows;
	VEC(char *) chunks;
	size_t chunk_room;
	size_t nr_saved;      /* the rows that are in the file */
	size_t first_visible; /* a scan begins here */
	struct hit_span in_file;

	frame_vec frames;
	struct writer stack_text;
};

/* Adds the table of @event to @sql, even if it fails. */
int sql_table_add(struct sql *sql, struct event *event, struct error *err);
void sql_table_free(struct sql_table *table);
/* "NAME" TYPE, ... for the caller to free. */
char *sql_table_definition(const struct sql_table *table);

/* Whether --max-memory lets a table grow. */
bool sql_tables_have_room(const struct sql *sql);
/* False if there is no room. */
bool sql_table_append(struct sql_table *table, const struct sample *sample);
void sql_table_clear(struct sql_table *table);
void sql_hold_stacks(struct prof_dev *dev);
/* Extends @span by the rows from @first on. */
void sql_table_span(const struct sql_table *table, size_t first, struct hit_span *span);

struct expr_input row_input(const struct row *row);
/* The text of a stack is valid until the next call. */
struct field_value sql_table_cell(struct sql_table *table, const struct sql_column *column,
				  size_t position);

/* order.c. Makes column->order, unless the table is empty. Equal cells stay in time order. */
void sql_table_sort(struct sql_table *table, struct sql_column *column);
/* The first place in column->order whose cell is at least @value or, with @above, more. */
size_t sql_table_seek(struct sql_table *table, struct sql_column *column,
		      const struct field_value *value, bool above);
