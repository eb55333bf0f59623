/* SPDX-License-Identifier: GPL-2.0-only */
/* Formats from a file. libtraceevent never sees their text, only a vetted copy of it. */
#pragma once

#include <kscope/base.h>

struct tep_event;
struct tep_handle;

/*
 * Adds the format to @tep, or fails with -EBADMSG if its fields are not valid. A print format that
 * is not known to be safe gets TEP_EVENT_FL_FAILED, so its events are printed by their fields.
 */
int untrusted_format_parse(struct tep_handle *tep, const char *system, const char *text,
			   struct tep_event **format, struct error *err);

struct dynamic_field {
	u32 offset; /* of its word */
	u32 base;   /* what the offset in that word counts from */
};

/* What it takes for a record to hold all the fields of a format. */
struct record_bounds {
	u32 fixed_bytes;
	VEC(struct dynamic_field) dynamic;
};

void record_bounds_init(struct record_bounds *bounds, const struct tep_event *format);

static inline bool record_is_within(const struct record_bounds *bounds, const char *record,
				    u32 size)
{
	if (size < bounds->fixed_bytes)
		return false;
	vec_for_each(field, &bounds->dynamic) {
		u32 place;

		memcpy(&place, record + field->offset, sizeof(place));
		if (field->base + (place & 0xffff) + (place >> 16) > size)
			return false;
	}
	return true;
}
