// SPDX-License-Identifier: GPL-2.0-only
/* A statement's rows, as cells for lib/report. */
#include <ctype.h>

#include "database.h"

static void write_title(const char *text, struct writer *out)
{
	__cleanup(writer_free) struct writer line = {};

	text += strspn(text, "; \t\r\n");
	for (; *text; text++)
		if (!isspace((u8)*text) || !isspace((u8)text[1]))
			writer_char(&line, isspace((u8)*text) ? ' ' : *text);
	while (line.len && strchr("; ", line.buf[line.len - 1]))
		line.len--;
	writer_string(out, "=== ");
	write_escaped(out, writer_text(&line), line.len);
	writer_string(out, " ===\n");
}

void result_begin(struct result *result)
{
	struct output *output = result->sql->dev->output;
	int nr_columns = lite.sqlite3_column_count(result->statement);

	result->rows = (struct row_stream){
		.output = output,
		.table = "sql",
		.interval = result->sql->interval,
		.key = datum_unsigned(COLUMN_KEY, "statement", result->number + 1),
	};
	write_title(lite.sqlite3_sql(result->statement), output_prose(output));
	for (int i = 0; i < nr_columns; i++)
		row_stream_column(&result->rows,
				  lite.sqlite3_column_name(result->statement, i) ?: "");
}

static struct datum cell_of(sqlite3_stmt *statement, int i)
{
	int type = lite.sqlite3_column_type(statement, i);
	const void *bytes;

	if (type == SQLITE_NULL)
		return (struct datum){ .type = DATUM_NULL };
	if (type == SQLITE_INTEGER)
		return (struct datum){ .type = DATUM_SIGNED,
				       .number = lite.sqlite3_column_int64(statement, i) };
	if (type == SQLITE_FLOAT)
		return (struct datum){ .type = DATUM_REAL,
				       .real = lite.sqlite3_column_double(statement, i) };
	bytes = type == SQLITE_BLOB ? lite.sqlite3_column_blob(statement, i) :
				      lite.sqlite3_column_text(statement, i);
	return (struct datum){ .type = type == SQLITE_BLOB ? DATUM_BLOB : DATUM_TEXT,
			       .bytes = bytes ?: "",
			       .len = bytes ? lite.sqlite3_column_bytes(statement, i) : 0 };
}

void result_row(struct result *result)
{
	for (size_t i = 0; i < result->rows.names.len; i++)
		row_stream_cell(&result->rows, cell_of(result->statement, i));
}

void result_end(struct result *result)
{
	row_stream_end(&result->rows);
}
