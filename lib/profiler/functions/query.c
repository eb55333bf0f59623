// SPDX-License-Identifier: GPL-2.0-only
#include "profiler/functions/query.h"

#include "base/brackets.h"

#define MAX_LISTED 5

void query_free(struct query *query)
{
	string_vec_free(&query->matches);
	free(query->nearest);
}

/* "ns::type::get", "void get" and "main.get" all end in "get"; "forget" does not. */
static bool ends_in(const char *name, const char *end)
{
	size_t len = strlen(name), end_len = strlen(end);

	return end_len && len >= end_len && streq(name + len - end_len, end) &&
	       (len == end_len || strchr(": ./", name[len - end_len - 1]));
}

/* A JIT's map adds to a name: "JS:*fib /f.js:1:13", "py::fib:/f.py", "int App.fib(int)". */
static char *plain_jit_name(const char *name)
{
	static const char *const v8[] = { "JS:", "LazyCompile:", "Function:",
					  "InterpretedFunction:" };
	const char *rest = skip_prefix(name, "py::"), *bracket = strrchr(name, '(');

	if (rest)
		return xstrndup(rest, strcspn(rest, ":"));
	for (size_t i = 0; !rest && i < ARRAY_SIZE(v8); i++)
		rest = skip_prefix(name, v8[i]);
	if (rest) {
		/* These mark the tier of its compiler. */
		rest += strspn(rest, "*~^+'");
		return xstrndup(rest, strcspn(rest, " "));
	}
	return bracket && streq(strchrnul(bracket, ')'), ")") ? xstrndup(name, bracket - name) :
								NULL;
}

static enum query_match match_name(const char *wanted, const char *name)
{
	__cleanup(writer_free) struct writer bare_wanted = {}, bare_name = {};
	__autofree char *plain = plain_jit_name(name);

	if (streq(wanted, name))
		return MATCH_WHOLE;
	if (ends_in(name, wanted) || (plain && ends_in(plain, wanted)))
		return MATCH_PARTIAL;
	/* It may have been copied from a table that had to shorten it. */
	if (strstr(wanted, "<...>")) {
		write_without_templates(&bare_wanted, wanted, strlen(wanted), 0, "");
		wanted = writer_text(&bare_wanted);
	}
	write_without_templates(&bare_name, name, strlen(name), 0, "");
	return ends_in(writer_text(&bare_name), wanted) ? MATCH_PARTIAL : MATCH_NONE;
}

static enum query_match match_function(const char *text, const char *name, const char *module)
{
	const char *at = strrchr(text, '@');
	__autofree char *wanted = NULL;

	/* A name may have an @ of its own, as in puts@plt. */
	if (at && (streq(at + 1, module) || streq(at + 1, basename(module))))
		wanted = xstrndup(text, at - text);
	return match_name(wanted ?: text, name);
}

static void keep_if_nearest(struct query *query, const char *name, const char *module)
{
	const char *at = strrchr(query->text, '@');
	__autofree char *placed = at ? xasprintf("%s@%s", name, basename(module)) : NULL;
	struct nearest nearest = { query->text, query->nearest, query->distance };

	nearest_offer(&nearest, placed ?: name);
	if (nearest.best == query->nearest)
		return;
	free(query->nearest);
	query->nearest = xstrdup(nearest.best);
	query->distance = nearest.distance;
}

static void list_match(struct query *query, const char *name, const char *module)
{
	__autofree char *placed = xasprintf("%s%s%s", name, *module ? "@" : "", module);

	vec_for_each(known, &query->matches)
		if (streq(*known, placed))
			return;
	if (query->matches.len <= MAX_LISTED)
		vec_push(&query->matches, TAKE(placed));
}

enum query_match query_offer(struct query *query, const char *name, const char *module)
{
	enum query_match match =
		query->text ? match_function(query->text, name, module) : MATCH_NONE;

	if (match > query->best) {
		query->best = match;
		string_vec_free(&query->matches);
	}
	if (query_means(query, match))
		list_match(query, name, module);
	else if (query->text && query->best == MATCH_NONE)
		keep_if_nearest(query, name, module);
	return match;
}

void query_explain(const struct query *query, struct output *output)
{
	__cleanup(writer_free) struct writer list = {};

	if (!query->text || query->matches.len == 1)
		return;
	if (query->best == MATCH_NONE) {
		if (query->nearest)
			writer_printf(&list, "did you mean %s? ", query->nearest);
		output_say(output,
			   "%s: no sample has a function called %s; %s--functions all lists "
			   "those that were sampled, and --inline adds inlined ones",
			   query->option, query->text, writer_text(&list));
		return;
	}
	for (size_t i = 0; i < query->matches.len; i++)
		writer_printf(&list, i < MAX_LISTED ? "%s'%s'" : "%s%s", i ? " or " : "",
			      i < MAX_LISTED ? query->matches.at[i] : "another");
	output_warn(output, "%s: %s means several functions, each shown apart; for one, give %s",
		    query->option, query->text, writer_text(&list));
}
