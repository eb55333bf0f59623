// SPDX-License-Identifier: GPL-2.0-only
/* The values of options, from text and back. */
#include "cli/option.h"

static void write_time(struct writer *out, u64 ns)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	size_t unit = 0;

	for (; ns % 1000 == 0 && unit + 1 < ARRAY_SIZE(units); unit++)
		ns /= 1000;
	writer_u64(out, ns);
	writer_string(out, units[unit]);
}

static void write_choices(struct writer *out, const struct option_spec *spec)
{
	for (const char *const *choice = spec->choices; *choice; choice++)
		writer_printf(out, "%s%s", choice == spec->choices ? "" : "|", *choice);
}

static int set_integer(const struct option_spec *spec, const char *text, s64 *value,
		       struct error *err)
{
	if (!spec->min && !spec->max)
		return parse_integer(text, INT64_MIN, INT64_MAX, value, err);
	return parse_integer(text, spec->min, spec->max, value, err);
}

static int set_time(const struct option_spec *spec, const char *text, u64 *ns, struct error *err)
{
	__cleanup(writer_free) struct writer least = {};
	u64 unit_ns = spec->unit_ns ?: 1;
	s64 count;
	int r;

	/* A bare count of the option's own unit may be hex or octal, like any other integer. */
	if (spec->unit_ns && text[0] == '0' && !text[strspn(text, "0123456789xXabcdefABCDEF")]) {
		r = parse_integer(text, 0, INT64_MAX / unit_ns, &count, err);
		if (r == 0)
			*ns = count * unit_ns;
	} else {
		r = parse_time(text, unit_ns, ns, err);
	}
	if (r < 0 || !*ns || *ns >= (u64)spec->min)
		return r;
	write_time(&least, spec->min);
	return error_usage(err, "%s is too short; give at least %s", text, writer_text(&least));
}

int option_list_add(const char *text, void *member, struct error *err)
{
	struct option_list *list = member;

	if (list->len == OPTION_MAX_REPEATS)
		return error_usage(err, "give it at most %d times; commas join its values",
				   OPTION_MAX_REPEATS);
	list->at[list->len++] = text;
	return 0;
}

static int set_choice(const struct option_spec *spec, const char *text, int *index,
		      struct error *err)
{
	__cleanup(writer_free) struct writer choices = {};
	struct nearest nearest = { .word = text };

	for (int i = 0; spec->choices[i]; i++) {
		if (streq(text, spec->choices[i])) {
			*index = i;
			return 0;
		}
		nearest_offer(&nearest, spec->choices[i]);
	}
	write_choices(&choices, spec);
	error_set(err, STATUS_USAGE, "'%s' is not one of %s", text, writer_text(&choices));
	nearest_suggest(&nearest, "", err);
	return -EINVAL;
}

int option_set(const struct option_spec *spec, void *values, const char *text, struct error *err)
{
	void *member = (char *)values + spec->offset;

	text = text ?: spec->implied ?: "";
	switch (spec->type) {
	case OPTION_TYPE_FLAG:
		*(bool *)member = !spec->negative;
		break;
	case OPTION_TYPE_COUNTER:
		*(int *)member += spec->negative ? -1 : 1;
		break;
	case OPTION_TYPE_STRING:
		*(const char **)member = text;
		break;
	case OPTION_TYPE_INTEGER:
		return set_integer(spec, text, member, err);
	case OPTION_TYPE_TIME:
		return set_time(spec, text, member, err);
	case OPTION_TYPE_CHOICE:
		return set_choice(spec, text, member, err);
	case OPTION_TYPE_CUSTOM:
		return spec->parse(text, member, err);
	}
	return 0;
}

void option_write_synopsis(const struct option_spec *spec, struct writer *out)
{
	writer_printf(out, "--%s%s", spec->name,
		      spec->implied	       ? "[=" :
		      option_takes_value(spec) ? " " :
						 "");
	if (spec->choices)
		write_choices(out, spec);
	else if (spec->hint)
		writer_string(out, spec->hint);
	writer_string(out, spec->implied ? "]" : "");
}

void option_write_value(const struct option_spec *spec, const void *values, struct writer *out)
{
	const void *member = (const char *)values + spec->offset;

	if (spec->type == OPTION_TYPE_STRING)
		writer_string(out, *(const char *const *)member ?: "");
	else if (spec->type == OPTION_TYPE_CHOICE)
		writer_string(out, spec->choices[*(const int *)member]);
	/* Zero or less is how a default says "not given". */
	else if (spec->type == OPTION_TYPE_INTEGER && *(const s64 *)member > 0)
		writer_s64(out, *(const s64 *)member);
	else if (spec->type == OPTION_TYPE_TIME && *(const s64 *)member > 0)
		write_time(out, *(const u64 *)member);
}
