/* SPDX-License-Identifier: GPL-2.0-only */
/* What the files that call SQLite share. */
#pragma once

#include <sqlite3.h>

#include <kscope/files.h>

#include "sql.h"
#include "table.h"

/* clang-format off */
#define SQLITE_SYMBOLS(X)                                                                        \
	X(sqlite3_open_v2) X(sqlite3_close) X(sqlite3_exec) X(sqlite3_errmsg) X(sqlite3_errcode) \
	X(sqlite3_error_offset) X(sqlite3_busy_timeout) X(sqlite3_progress_handler)              \
	X(sqlite3_set_authorizer) X(sqlite3_hard_heap_limit64) X(sqlite3_get_autocommit)         \
	X(sqlite3_vmprintf) X(sqlite3_free) X(sqlite3_prepare_v2) X(sqlite3_step)                \
	X(sqlite3_reset) X(sqlite3_finalize) X(sqlite3_stmt_readonly) X(sqlite3_sql)             \
	X(sqlite3_bind_int64) X(sqlite3_bind_text) X(sqlite3_bind_blob) X(sqlite3_bind_null)     \
	X(sqlite3_bind_parameter_count) X(sqlite3_column_count) X(sqlite3_column_name)           \
	X(sqlite3_column_type) X(sqlite3_column_int64) X(sqlite3_column_double)                  \
	X(sqlite3_column_blob) X(sqlite3_column_text) X(sqlite3_column_bytes)                    \
	X(sqlite3_create_function) X(sqlite3_user_data) X(sqlite3_value_type)                    \
	X(sqlite3_value_int64) X(sqlite3_value_text) X(sqlite3_value_blob)                       \
	X(sqlite3_value_bytes) X(sqlite3_result_int64) X(sqlite3_result_text)                    \
	X(sqlite3_result_blob) X(sqlite3_result_error) X(sqlite3_create_module)                  \
	X(sqlite3_declare_vtab) X(sqlite3_vtab_collation) X(sqlite3_vtab_rhs_value)              \
	X(sqlite3_vtab_in) X(sqlite3_vtab_distinct) X(sqlite3_vfs_find)
/* clang-format on */
DEFINE_LIBRARY(sqlite_api, SQLITE_SYMBOLS, "libsqlite3.so.0", "libsqlite3-0")

/* For another program that has the file open. */
#define LOCK_WAIT_MS 3000

/* Filled once, as the dynamic linker would. A callback needs it even to find its own argument. */
extern struct sqlite_api lite;

static inline void finalize(sqlite3_stmt **statement)
{
	lite.sqlite3_finalize(*statement);
}
#define __autofinalize __cleanup(finalize)

/* database.c. A format is SQLite's own, in which "%w" quotes a name; values are always bound. */
int database_open(struct sql *sql, struct error *err);
/* Describes the last failure. -EBUSY if another program holds the file. */
int database_error(struct sql *sql, struct error *err);
int database_run(struct sql *sql, struct error *err, const char *format, ...);
int database_prepare(struct sql *sql, sqlite3_stmt **statement, struct error *err,
		     const char *format, ...);
void database_roll_back(struct sql *sql);
/* Makes an ordinary table, in place of any of that name. */
int database_create_table(struct sql *sql, const char *schema, const struct sql_table *table,
			  struct error *err);
/* Puts ordinary copies in place of the virtual tables. */
int database_copy_tables(struct sql *sql, struct error *err);

/* metadata.c: event_metadata, of the file if @whole_run, else of the interval. */
int metadata_write(struct sql *sql, bool whole_run, struct error *err);

/* file.c */
/* Creates or checks the file, and gives its path without links. Free that. */
int file_prepare(struct sql *sql, char **resolved, struct error *err);
int file_create_tables(struct sql *sql, struct error *err);
/* Stores the rows that are not stored yet. -EBUSY if the file stayed locked for @wait_ms. */
int file_save(struct sql *sql, int wait_ms, struct error *err);

/* virtual.c */
int virtual_tables_create(struct sql *sql, struct error *err);

/* functions.c */
int functions_create(struct sql *sql, struct error *err);
void functions_offer(struct nearest *nearest);
void functions_write_names(const struct sql_table *table, struct writer *out);
/* Whether symbolic() can take @name, which may be NULL, as its field. */
int functions_check_symbolic(const struct sql *sql, const char *name, struct error *err);

/* query.c */
/* Tries the statements on the empty tables, and undoes what they did. */
int query_check(struct sql *sql, struct error *err);
int query_report(struct sql *sql, struct error *err);

/* query_error.c */
/* Describes the last failure, of the statement that begins at @start in the query. */
int query_error(struct sql *sql, const char *start, struct error *err);
/* Adds the line and a caret to @err. */
int query_point_at(const struct sql *sql, const char *at, size_t len, struct error *err);

/* result.c: prints one statement's rows, a batch at a time. */
struct result {
	struct sql *sql;
	sqlite3_stmt *statement;
	unsigned int number;
	struct row_stream rows;
};

void result_begin(struct result *result);
void result_row(struct result *result);
void result_end(struct result *result);
