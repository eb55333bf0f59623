// SPDX-License-Identifier: GPL-2.0-only
/* The table event_metadata: a row for each event. */
#include <event-parse.h>

#include "database.h"

#define DEFINITION                                                                            \
	"table_name TEXT PRIMARY KEY, event_system TEXT, event_name TEXT, event_id INTEGER, " \
	"filter_expression TEXT, has_stack INTEGER, max_stack INTEGER, field_count INTEGER, " \
	"created_time INTEGER, sample_count INTEGER, first_sample_time INTEGER, "             \
	"last_sample_time INTEGER, function_list TEXT"
/* By name, so that somebody else's table of that name is refused instead of filled. */
#define COLUMNS                                                                          \
	"table_name, event_system, event_name, event_id, filter_expression, has_stack, " \
	"max_stack, field_count, created_time, sample_count, first_sample_time, "        \
	"last_sample_time, function_list"

static void bind_text(sqlite3_stmt *statement, int place, const char *text)
{
	lite.sqlite3_bind_text(statement, place, text, -1, SQLITE_TRANSIENT);
}

static void bind_row(sqlite3_stmt *insert, const struct sql_table *table, struct hit_span span)
{
	const struct event *event = table->event;
	__autofree char *system = xstrndup(event->full_name, strcspn(event->full_name, ":"));
	__cleanup(writer_free) struct writer functions = {};

	functions_write_names(table, &functions);
	bind_text(insert, 1, table->name);
	bind_text(insert, 2, system);
	bind_text(insert, 3, event->name);
	lite.sqlite3_bind_int64(insert, 4, event->format->id);
	bind_text(insert, 5, event->filter_text);
	lite.sqlite3_bind_int64(insert, 6, event_has_stack(event));
	lite.sqlite3_bind_int64(insert, 7, event->stack.max_frames);
	lite.sqlite3_bind_int64(insert, 8, event->format->format.nr_fields);
	lite.sqlite3_bind_int64(insert, 9, table->sql->created_time);
	lite.sqlite3_bind_int64(insert, 10, span.count);
	lite.sqlite3_bind_int64(insert, 11, span.first_ns);
	lite.sqlite3_bind_int64(insert, 12, span.last_ns);
	bind_text(insert, 13, writer_text(&functions));
}

int metadata_write(struct sql *sql, bool whole_run, struct error *err)
{
	__autofinalize sqlite3_stmt *delete = NULL, *insert = NULL;
	const char *table = whole_run ? "main.event_metadata" : "temp.event_metadata";
	int r = database_run(sql, err, "CREATE TABLE IF NOT EXISTS %s(" DEFINITION ")", table);

	if (r == 0)
		r = database_prepare(sql, &delete, err,
				     "DELETE FROM %s WHERE table_name = ? COLLATE NOCASE", table);
	if (r == 0)
		r = database_prepare(sql, &insert, err,
				     "INSERT INTO %s(" COLUMNS
				     ") VALUES(?,?,?,?,?,?,?,?,?,?,nullif(?,0),nullif(?,0),?)",
				     table);
	if (r < 0)
		return r;
	vec_for_each(each, &sql->tables) {
		struct hit_span span = whole_run ? (*each)->in_file : (struct hit_span){};

		sql_table_span(*each, whole_run ? (*each)->nr_saved : 0, &span);
		bind_text(delete, 1, (*each)->name);
		bind_row(insert, *each, span);
		if (lite.sqlite3_step(delete) != SQLITE_DONE ||
		    lite.sqlite3_step(insert) != SQLITE_DONE)
			return database_error(sql, err);
		lite.sqlite3_reset(delete);
		lite.sqlite3_reset(insert);
	}
	return 0;
}
