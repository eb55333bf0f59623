// SPDX-License-Identifier: GPL-2.0-only
/* Reads the fields of two format files, and copies records from one to the other. */
#include "event/layout.h"

#include "event/declared.h"

struct move {
	struct declared_field from, to; /* `from` is an empty array if the sender lacks it */
	bool is_text;
};

struct translation {
	VEC(struct move) moves;
	size_t from_bytes, to_bytes; /* of the fixed parts */
	struct writer mismatches;
	bool same_print_format, prints_symbols;
};

#define refuse(err, ...) error_system(err, -EBADMSG, __VA_ARGS__)

static bool holds_text(const struct declared_field *field)
{
	return field->shape != SHAPE_INTEGER &&
	       (streq(field->element, "char") || streq(field->element, "const char"));
}

static bool converts(const struct declared_field *from, const struct declared_field *to)
{
	if (from->shape == SHAPE_INTEGER || to->shape == SHAPE_INTEGER)
		return from->shape == to->shape;
	return streq(from->element, to->element) || (holds_text(from) && holds_text(to));
}

static void add_move(struct translation *translation, const struct declared_field *from,
		     const struct declared_field *to)
{
	struct move move = { { .shape = SHAPE_ARRAY }, *to, holds_text(to) };
	struct writer *mismatches = &translation->mismatches;
	const char *mismatch = !from		   ? "is missing" :
			       !converts(from, to) ? "has another type" :
						     NULL;

	if (!mismatch)
		move.from = *from;
	if (!mismatch && to->shape <= SHAPE_ARRAY && from->shape == to->shape &&
	    from->size > to->size)
		mismatch = "may be cut";
	if (mismatch)
		writer_printf(mismatches, "%s%s %s", mismatches->len ? ", " : "", to->name,
			      mismatch);
	vec_push(&translation->moves, move);
}

static void compare_print_formats(struct translation *translation, const char *from, const char *to)
{
	const char *theirs = strstr(from, "\nprint fmt:") ?: "";
	const char *ours = strstr(to, "\nprint fmt:") ?: "";

	translation->same_print_format = streq(theirs, ours);
	for (const char *at = ours; (at = strstr(at, "%p")); at++)
		translation->prints_symbols |= at[2] && strchr("sSfF", at[2]);
}

int translation_new(const char *from, const char *to, struct translation **result,
		    struct error *err)
{
	__cleanup(translation_freep) struct translation *translation = NEW(struct translation);
	__autovec declared_fields theirs = {};
	__autovec declared_fields ours = {};
	int r = declared_fields_parse(from, &theirs, &translation->from_bytes, err) ?:
			declared_fields_parse(to, &ours, &translation->to_bytes, err);

	if (r < 0)
		return r;
	vec_for_each(field, &ours)
		add_move(translation, declared_fields_find(&theirs, field->name), field);
	writer_text(&translation->mismatches);
	compare_print_formats(translation, from, to);
	*result = TAKE(translation);
	return 0;
}

void translation_free(struct translation *translation)
{
	vec_free(&translation->moves);
	writer_free(&translation->mismatches);
	free(translation);
}

const char *translation_mismatches(const struct translation *translation)
{
	return translation->mismatches.len ? translation->mismatches.buf : NULL;
}

bool translation_prints_alike(const struct translation *translation, bool same_boot)
{
	return translation->same_print_format && !translation->mismatches.len &&
	       (same_boot || !translation->prints_symbols);
}

/* The fixed part of @record is known to be whole. */
static bool locate(const struct declared_field *field, struct print_bytes record,
		   struct print_bytes *bytes)
{
	size_t offset = field->offset, len = field->size;

	if (field->shape == SHAPE_TAIL) {
		len = record.len - offset;
	} else if (field->shape >= SHAPE_DATA_LOC) {
		u32 location = print_load(record.at + offset, sizeof(location));

		offset = (location & 0xffff) + (field->shape == SHAPE_REL_LOC ? offset + len : 0);
		len = location >> 16;
	}
	if (offset + len > record.len)
		return false;
	*bytes = (struct print_bytes){ record.at + offset, len };
	return true;
}

static void move_integer(const struct move *move, const char *record, char *out)
{
	unsigned int unused_bits = 64 - 8 * move->from.size;
	u64 value = print_load(record + move->from.offset, move->from.size);

	if (move->from.is_signed)
		value = (s64)(value << unused_bits) >> unused_bits;
	memcpy(out + move->to.offset, &value, move->to.size);
}

static bool move_bytes(const struct move *move, struct print_bytes bytes, struct writer *out)
{
	const struct declared_field *to = &move->to;
	size_t start = out->len;
	u32 location;

	if (to->shape <= SHAPE_ARRAY) {
		memcpy(out->buf + to->offset, bytes.at, MIN(bytes.len, to->size));
		return true;
	}
	writer_bytes(out, bytes.at, bytes.len);
	if (move->is_text && (!bytes.len || bytes.at[bytes.len - 1]))
		writer_char(out, '\0');
	location = (out->len - start) << 16 |
		   (start - (to->shape == SHAPE_REL_LOC ? to->offset + to->size : 0));
	if (to->shape != SHAPE_TAIL)
		memcpy(out->buf + to->offset, &location, sizeof(location));
	return out->len <= RECORD_MAX_BYTES;
}

int translate(const struct translation *translation, const char *record, size_t size,
	      struct writer *out, struct error *err)
{
	if (size < translation->from_bytes)
		return refuse(err, "a record has %zu bytes, and its format needs %zu", size,
			      translation->from_bytes);
	out->len = 0;
	writer_repeat(out, '\0', translation->to_bytes);
	vec_for_each(move, &translation->moves) {
		struct print_bytes bytes;

		if (move->from.shape == SHAPE_INTEGER)
			move_integer(move, record, out->buf);
		else if (!locate(&move->from, (struct print_bytes){ record, size }, &bytes))
			return refuse(err, "the field %s lies outside its record", move->to.name);
		else if (!move_bytes(move, bytes, out))
			return refuse(err, "the fields of a record add up to more than %d bytes",
				      RECORD_MAX_BYTES);
	}
	return 0;
}
