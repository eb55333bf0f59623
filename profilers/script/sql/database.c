// SPDX-License-Identifier: GPL-2.0-only
/* The connection, and kscope's own statements. */
#include "database.h"

#include <fcntl.h>

/* Sorts and temporary tables spill to disk long before. */
#define HEAP_MAX_BYTES (512 << 20)

struct sqlite_api lite;

int database_error(struct sql *sql, struct error *err)
{
	const char *message = lite.sqlite3_errmsg(sql->db);

	if (!sql->path)
		return error_system(err, -EIO, "SQLite failed: %s", message);
	if (lite.sqlite3_errcode(sql->db) == SQLITE_BUSY)
		return error_system(err, -EBUSY, "%s is locked; close the program that has it open",
				    sql->path);
	return error_system(err, -EIO, "cannot store events in %s: %s; give --output2 another file",
			    sql->path, message);
}

int database_run(struct sql *sql, struct error *err, const char *format, ...)
{
	va_list args;
	char *text;
	int r;

	va_start(args, format);
	text = lite.sqlite3_vmprintf(format, args);
	va_end(args);
	r = text ? lite.sqlite3_exec(sql->db, text, NULL, NULL, NULL) : SQLITE_NOMEM;
	lite.sqlite3_free(text);
	return r == SQLITE_OK ? 0 : database_error(sql, err);
}

int database_prepare(struct sql *sql, sqlite3_stmt **statement, struct error *err,
		     const char *format, ...)
{
	va_list args;
	char *text;
	int r;

	va_start(args, format);
	text = lite.sqlite3_vmprintf(format, args);
	va_end(args);
	r = lite.sqlite3_prepare_v2(sql->db, text, -1, statement, NULL);
	lite.sqlite3_free(text);
	return r == SQLITE_OK ? 0 : database_error(sql, err);
}

void database_roll_back(struct sql *sql)
{
	if (!lite.sqlite3_get_autocommit(sql->db))
		lite.sqlite3_exec(sql->db, "ROLLBACK", NULL, NULL, NULL);
}

int sql_load(struct error *err)
{
	return sqlite_api_load(&lite, err);
}

int database_open(struct sql *sql, struct error *err)
{
	int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX |
		    SQLITE_OPEN_NOFOLLOW;
	__autofree char *path = NULL;
	int r = sql_load(err) ?: sql->path ? file_prepare(sql, &path, err) : 0;

	if (r < 0)
		return r;
	lite.sqlite3_hard_heap_limit64(HEAP_MAX_BYTES);
	if (lite.sqlite3_open_v2(path ?: "", &sql->db, flags, NULL) != SQLITE_OK)
		return database_error(sql, err);
	lite.sqlite3_busy_timeout(sql->db, LOCK_WAIT_MS);
	/* Waiting for the disk stalls the rings, and only older contents are worth that. */
	return sql->file_is_new ? database_run(sql, err, "PRAGMA synchronous = OFF") : 0;
}

int database_create_table(struct sql *sql, const char *schema, const struct sql_table *table,
			  struct error *err)
{
	__autofree char *columns = sql_table_definition(table);

	return database_run(sql, err, "DROP TABLE IF EXISTS %s.\"%w\"; CREATE TABLE %s.\"%w\"(%s)",
			    schema, table->name, schema, table->name, columns);
}

static void bind_cell(sqlite3_stmt *insert, int place, struct field_value cell)
{
	if (cell.type == FIELD_NUMBER)
		lite.sqlite3_bind_int64(insert, place, cell.number);
	else if (cell.type == FIELD_TEXT)
		lite.sqlite3_bind_text(insert, place, cell.bytes, cell.len, SQLITE_TRANSIENT);
	else if (cell.type == FIELD_BYTES)
		lite.sqlite3_bind_blob(insert, place, cell.bytes, cell.len, SQLITE_STATIC);
	else
		lite.sqlite3_bind_null(insert, place);
}

static int copy_table(struct sql *sql, struct sql_table *table, struct error *err)
{
	__cleanup(writer_free) struct writer places = {};
	__autofinalize sqlite3_stmt *insert = NULL;
	int r = database_create_table(sql, "temp", table, err);

	vec_for_each(column, &table->columns)
		writer_string(&places, places.len ? ",?" : "?");
	if (r == 0)
		r = database_prepare(sql, &insert, err, "INSERT INTO temp.\"%w\" VALUES(%s)",
				     table->name, writer_text(&places));
	for (size_t row = 0; r == 0 && row < table->rows.len; row++) {
		for (size_t i = 0; i < table->columns.len; i++)
			bind_cell(insert, i + 1, sql_table_cell(table, &table->columns.at[i], row));
		if (lite.sqlite3_step(insert) != SQLITE_DONE)
			return database_error(sql, err);
		lite.sqlite3_reset(insert);
	}
	if (r < 0)
		return r;
	return database_run(sql, err, "CREATE INDEX temp.\"%w index\" ON \"%w\"(\"%w\")",
			    table->name, table->name, table->columns.at[table->indexed].name);
}

int database_copy_tables(struct sql *sql, struct error *err)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < sql->tables.len; i++)
		r = copy_table(sql, sql->tables.at[i], err);
	return r;
}
