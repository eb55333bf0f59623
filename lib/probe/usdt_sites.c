// SPDX-License-Identifier: GPL-2.0-only
/* From the name of a static probe in an -e to the places and fields of one event. */
#include "probe/usdt.h"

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
	size_t nr_arguments = 0;

	vec_for_each(place, places)
		nr_arguments = MAX(nr_arguments, place->arguments.len);
	for (size_t index = 0; index < nr_arguments || strings >> index; index++) {
		struct probe_field field = {};
		const char *problem = usdt_common_field(places->at, places->len, index, &field);
		bool string = strings >> index & 1;

		if (string && (abs(field.size) != sizeof(char *) || field.floating))
			return error_usage(
				err,
				"argument %zu of %s is no pointer that can be read%s%s; see kscope usdt list -v",
				index + 1, places->at->name, problem ? ": " : "", problem ?: "");
		if (problem) {
			vec_push(&sites->omissions,
				 xasprintf("arg%zu is left out: %s", index + 1, problem));
			continue;
		}
		for (size_t i = 0; i < places->len; i++)
			vec_push(&sites->sites.at[i].operands,
				 usdt_fetch(&places->at[i].arguments.at[index], field.size));
		field.name = xasprintf("arg%zu", index + 1);
		field.size = string ? PROBE_STRING : field.size;
		vec_push(&sites->fields, field);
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
