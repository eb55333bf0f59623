/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * For a profiler that hands whole events to the user's own code, as sql and python do. It cannot
 * know the fields beforehand, so it lists them in `open`, and reads each by its description.
 */
#pragma once

#include <kscope/event.h>
#include <kscope/report.h>

/* ==== Sources ==== */

/* The entries of every -e, with the profilers among them, by event.index. */
const event_vec *prof_dev_listed(struct prof_dev *dev);
/* The entry that a sample from one of the device's sources, or from theirs, came through. */
const struct event *prof_dev_listing(struct prof_dev *dev, const struct sample *sample);

/* ==== Fields ==== */
/* Every field of an event, as a number, a text or bytes. */

enum field_type { FIELD_ABSENT, FIELD_NUMBER, FIELD_TEXT, FIELD_BYTES };

struct field {
	enum field_type type;
	struct expr_var var; /* its name lives as long as the event */
};

typedef VEC(struct field) field_vec;

struct field_value {
	enum field_type type; /* FIELD_ABSENT if the record is too short for it */
	u64 number;	      /* with its sign extended */
	const char *bytes;    /* in the record; not NUL-terminated */
	size_t len;
};

/* Before the event is opened: makes a probe record its arguments, or its result. */
int event_want_registers(struct event *event, struct error *err);
/* Appends the common fields, the event's own, and the registers that it records. */
void event_list_fields(const struct event *event, field_vec *fields);

struct field_value field_read(const struct field *field, const struct expr_input *input);

/* ==== Names of values ==== */
/* Those that an event's print format gives to the values of its fields. */

/* One __print_symbolic(). */
struct value_names {
	const char *field;
	u64 mask;
	const struct tep_print_flag_sym *names;
	/* It may apply only while another field has, or lacks, some value: kvm_exit's isa. */
	event_field_ref guard;
	u64 guard_value;
	bool guard_equal;
};

typedef VEC(struct value_names) value_names_vec;

void event_list_value_names(const struct event *event, value_names_vec *lists);
/* NULL if @value has no name, or if the list does not apply to @input, which may be NULL. */
const char *value_names_find(const struct value_names *list, const struct expr_input *input,
			     u64 value);
bool value_names_alike(const struct value_names *a, const struct value_names *b);

/* ==== Results ==== */

struct grid_column {
	const char *before; /* its separator */
	bool is_text;	    /* aligned to the left, and may be shortened */
	size_t width;	    /* grows to fit the cells */
	enum column_fit fit;
};

/*
 * The part of a row_stream that aligns text. Starts as zeroes. Add the columns; then write each
 * cell to `text` in turn, and end it.
 */
struct grid {
	VEC(struct grid_column) columns;
	struct writer text; /* already escaped */
	VEC(size_t) ends;
};

/* A table of any length, whose cells have no fixed type. Text aligns it a batch at a time. */
struct row_stream {
	struct output *output;
	const char *table;
	u64 interval;
	struct datum key; /* of every row, in JSON */

	string_vec names;
	VEC(struct datum) row;
	struct grid grid;
};

/* Set the first four members, and add every column before the first cell. A second "a" is "a_2". */
void row_stream_column(struct row_stream *stream, const char *wanted);
/* The cells go from left to right, and need no role or name. Bytes must last until the row is whole. */
void row_stream_cell(struct row_stream *stream, struct datum datum);
/* Writes what is left, and frees it. */
void row_stream_end(struct row_stream *stream);
