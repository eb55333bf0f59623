// SPDX-License-Identifier: GPL-2.0-only
/* A statement's rows, as text or JSON. SQL's cells have no fixed type, and its rows no limit. */
#include <ctype.h>
#include <inttypes.h>
#include <math.h>

#include "database.h"

/* Text is aligned this much at a time. */
#define BATCH_BYTES (256 * 1024)

static bool is_json(const struct result *result)
{
	return result->sql->dev->output->format == FORMAT_JSON;
}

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

static bool has_name(const string_vec *names, const char *name)
{
	vec_for_each(each, names)
		if (streq(*each, name))
			return true;
	return false;
}

static void add_json_name(string_vec *names, const char *wanted)
{
	char *name = xstrdup(wanted);

	for (int copy = 2; has_name(names, name); copy++) {
		free(name);
		name = xasprintf("%s_%d", wanted, copy);
	}
	vec_push(names, name);
}

void result_begin(struct result *result)
{
	int nr_columns = lite.sqlite3_column_count(result->statement);

	for (int i = 0; i < nr_columns; i++) {
		add_json_name(&result->names, lite.sqlite3_column_name(result->statement, i) ?: "");
		grid_add_column(&result->grid, (struct grid_column){ i ? " | " : "", true });
	}
	if (is_json(result))
		return;
	write_title(lite.sqlite3_sql(result->statement), &result->sql->dev->output->results);
	vec_for_each(name, &result->names) {
		write_escaped(&result->grid.text, *name, strlen(*name));
		grid_end_cell(&result->grid);
	}
}

static void write_blob(const u8 *bytes, int len, bool json, struct writer *out)
{
	if (!json) {
		writer_printf(out, "[BLOB:%d]", len);
		return;
	}
	writer_char(out, '"');
	for (int i = 0; bytes && i < len; i++)
		writer_printf(out, "%02x", bytes[i]);
	writer_char(out, '"');
}

static void write_cell(sqlite3_stmt *statement, int i, bool json, struct writer *out)
{
	int type = lite.sqlite3_column_type(statement, i);
	double real = type == SQLITE_FLOAT ? lite.sqlite3_column_double(statement, i) : 0;
	const void *bytes;

	if (type == SQLITE_NULL || (json && !isfinite(real))) {
		writer_string(out, json ? "null" : "NULL");
	} else if (type == SQLITE_INTEGER) {
		writer_s64(out, lite.sqlite3_column_int64(statement, i));
	} else if (type == SQLITE_FLOAT) {
		writer_printf(out, json ? "%.17g" : "%.6f", real);
	} else if (type == SQLITE_BLOB) {
		bytes = lite.sqlite3_column_blob(statement, i);
		write_blob(bytes, lite.sqlite3_column_bytes(statement, i), json, out);
	} else {
		bytes = lite.sqlite3_column_text(statement, i);
		(json ? write_json_string : write_escaped)(
			out, bytes ?: "", bytes ? lite.sqlite3_column_bytes(statement, i) : 0);
	}
}

static void write_json_row(const struct result *result, struct writer *out)
{
	writer_printf(out,
		      "{\"type\":\"row\",\"table\":\"sql\",\"interval\":%" PRIu64
		      ",\"key\":{\"statement\":%u},\"values\":{",
		      result->sql->interval, result->number + 1);
	for (size_t i = 0; i < result->names.len; i++) {
		writer_repeat(out, ',', i > 0);
		write_json_string(out, result->names.at[i], strlen(result->names.at[i]));
		writer_char(out, ':');
		write_cell(result->statement, i, true, out);
	}
	writer_string(out, "}}\n");
	writer_flush_if_full(out);
}

static void write_batch(struct grid *grid, struct writer *out)
{
	for (size_t line = 0; line < grid_lines(grid); line++) {
		grid_write_line(grid, line, out);
		writer_char(out, '\n');
		writer_flush_if_full(out);
	}
	grid->text.len = grid->ends.len = 0;
}

void result_row(struct result *result)
{
	struct writer *out = &result->sql->dev->output->results;
	struct grid *grid = &result->grid;

	if (is_json(result)) {
		write_json_row(result, out);
		return;
	}
	for (size_t i = 0; i < grid->columns.len; i++) {
		int type = lite.sqlite3_column_type(result->statement, i);

		if (type == SQLITE_INTEGER || type == SQLITE_FLOAT)
			grid->columns.at[i].is_text = false;
		write_cell(result->statement, i, false, &grid->text);
		grid_end_cell(grid);
	}
	if (grid->text.len + grid->ends.len >= BATCH_BYTES)
		write_batch(grid, out);
}

void result_end(struct result *result)
{
	write_batch(&result->grid, &result->sql->dev->output->results);
	grid_free(&result->grid);
	string_vec_free(&result->names);
}
