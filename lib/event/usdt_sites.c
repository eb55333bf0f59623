// SPDX-License-Identifier: GPL-2.0-only
/* From the name of a static probe in an -e to the places and fields of one event. */
#include "event/usdt.h"

/* Cuts "(TYPE,...)" off @name. Sets a bit of @strings for each argument that is one. */
static int take_types(char *name, u64 *strings, struct error *err)
{
	char *rest = strchr(name, '(');

	if (!rest)
		return 0;
	if (rest[strlen(rest) - 1] != ')')
		return error_usage(err, "the types have to end the name: NAME(string,int)@PATH");
	*rest++ = '\0';
	for (u64 bit = 1; bit; bit <<= 1) {
		const char *type = strtok_r(rest, ", )", &rest);

		if (type && streq(type, "string"))
			*strings |= bit;
		else if (type && !streq(type, "int"))
			return error_usage(err, "'%s' is not one of string or int", type);
	}
	return 0;
}

static int add_fields(const usdt_vec *places, u64 strings, struct probe_sites *sites,
		      struct error *err)
{
	for (size_t index = 0; index < places->at->arguments.len || strings >> index; index++) {
		int size = usdt_common_size(places->at, places->len, index);
		bool string = strings >> index & 1;

		if (string && abs(size) != sizeof(char *))
			return error_usage(
				err,
				"argument %zu of %s is no pointer that tracefs can read; see kscope usdt list -v",
				index + 1, places->at->name);
		if (!size)
			continue;
		vec_push(&sites->fields,
			 { xasprintf("arg%zu", index + 1), string ? PROBE_STRING : size });
		for (size_t i = 0; i < places->len; i++)
			vec_push(&sites->sites.at[i].operands,
				 xstrdup(places->at[i].arguments.at[index].operand));
	}
	return 0;
}

int usdt_make_sites(const char *path, const char *label, const char *text,
		    struct probe_sites *sites, struct error *err)
{
	__cleanup(usdt_vec_free) usdt_vec places = {};
	__autofree char *copy = xstrdup(text);
	char *colon = strchr(copy, ':');
	struct usdt_pattern pattern = { colon ? copy : NULL, colon ? colon + 1 : copy };
	u64 strings = 0;
	int ret = take_types(copy, &strings, err);

	if (colon)
		*colon = '\0';
	ret = ret ?: usdt_require(path, label, &pattern, &places, err);
	if (ret)
		return ret;
	if (usdt_count_places(&places, places.at) < places.len)
		return error_usage(err, "several providers have a probe %s; write usdt:%s:%s",
				   pattern.name, places.at->provider, pattern.name);
	vec_for_each(place, &places)
		vec_push(&sites->sites, { place->file_offset, place->semaphore_offset });
	return add_fields(&places, strings, sites, err);
}
