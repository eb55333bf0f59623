// SPDX-License-Identifier: GPL-2.0-only
#include <math.h>

#include "report/grid.h"

#define BATCH_BYTES (256 * 1024)

static void write_json(const struct datum *datum, struct writer *out)
{
	switch (datum->type) {
	case DATUM_UNSIGNED:
		writer_u64(out, datum->number);
		break;
	case DATUM_SIGNED:
		writer_s64(out, datum->number);
		break;
	case DATUM_TEXT:
		write_json_string(out, datum->bytes, datum->len);
		break;
	case DATUM_BLOB:
		writer_char(out, '"');
		for (size_t i = 0; i < datum->len; i++)
			writer_printf(out, "%02x", ((const u8 *)datum->bytes)[i]);
		writer_char(out, '"');
		break;
	default:
		if (datum->type == DATUM_REAL && isfinite(datum->real))
			writer_printf(out, "%.17g", datum->real);
		else
			writer_string(out, "null");
	}
}

static void write_text(const struct datum *datum, struct writer *out)
{
	switch (datum->type) {
	case DATUM_NULL:
		writer_string(out, "NULL");
		break;
	case DATUM_REAL:
		writer_printf(out, "%.6f", datum->real);
		break;
	case DATUM_TEXT:
		write_escaped(out, datum->bytes, datum->len);
		break;
	case DATUM_BLOB:
		writer_printf(out, "[BLOB:%zu]", datum->len);
		break;
	default:
		write_json(datum, out);
	}
}

/* Returns whether the object has any member. */
static bool write_object(const char *opening, enum column_role role, const struct datum *data,
			 struct writer *out)
{
	bool any = false;

	writer_string(out, opening);
	for (; data->name; data++) {
		if (data->role != role)
			continue;
		writer_repeat(out, ',', any);
		write_json_string(out, data->name, strlen(data->name));
		writer_char(out, ':');
		write_json(data, out);
		any = true;
	}
	writer_char(out, '}');
	return any;
}

void output_row(struct output *output, const char *table, u64 interval, const struct datum *data)
{
	struct writer *out = &output->results;
	size_t before_labels;

	if (output->format != FORMAT_JSON)
		return;
	writer_string(out, "{\"type\":\"row\",\"table\":");
	write_json_string(out, table, strlen(table));
	writer_string(out, ",\"interval\":");
	writer_u64(out, interval);
	write_object(",\"key\":{", COLUMN_KEY, data, out);
	write_object(",\"values\":{", COLUMN_VALUE, data, out);
	before_labels = out->len;
	if (!write_object(",\"labels\":{", COLUMN_LABEL, data, out))
		out->len = before_labels;
	writer_string(out, "}\n");
	writer_flush_if_full(out);
}

static bool has_name(const string_vec *names, const char *name)
{
	vec_for_each(each, names)
		if (streq(*each, name))
			return true;
	return false;
}

void row_stream_column(struct row_stream *stream, const char *wanted)
{
	struct grid *grid = &stream->grid;
	char *name = xstrdup(wanted);

	for (int copy = 2; has_name(&stream->names, name); copy++) {
		free(name);
		name = xasprintf("%s_%d", wanted, copy);
	}
	vec_push(&stream->names, name);
	if (stream->output->format == FORMAT_JSON)
		return;
	grid_add_column(grid, (struct grid_column){ grid->columns.len ? " | " : "", true });
	write_escaped(&grid->text, name, strlen(name));
	grid_end_cell(grid);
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

static void add_to_grid(struct row_stream *stream)
{
	struct grid *grid = &stream->grid;

	for (size_t i = 0; i < stream->row.len; i++) {
		enum datum_type type = stream->row.at[i].type;

		if (type == DATUM_UNSIGNED || type == DATUM_SIGNED || type == DATUM_REAL)
			grid->columns.at[i].is_text = false;
		write_text(&stream->row.at[i], &grid->text);
		grid_end_cell(grid);
	}
	if (grid->text.len + grid->ends.len >= BATCH_BYTES)
		write_batch(grid, &stream->output->results);
}

void row_stream_cell(struct row_stream *stream, struct datum datum)
{
	datum.role = COLUMN_VALUE;
	datum.name = stream->names.at[stream->row.len];
	vec_push(&stream->row, datum);
	if (stream->row.len < stream->names.len)
		return;
	if (stream->output->format == FORMAT_JSON) {
		vec_push(&stream->row, stream->key);
		vec_push(&stream->row, (struct datum){});
		output_row(stream->output, stream->table, stream->interval, stream->row.at);
	} else {
		add_to_grid(stream);
	}
	stream->row.len = 0;
}

void row_stream_end(struct row_stream *stream)
{
	write_batch(&stream->grid, &stream->output->results);
	grid_free(&stream->grid);
	vec_free(&stream->row);
	string_vec_free(&stream->names);
}
