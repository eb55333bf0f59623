// SPDX-License-Identifier: GPL-2.0-only
/* Parses the LIST of --detail. */
#include <ctype.h>

#include <kscope/detail.h>

static const struct {
	const char *word;
	unsigned int same, side;
} words[] = {
	{ "samecpu", SAME_CPU }, { "samepid", SAME_PID },     { "sametid", SAME_TID },
	{ "samekey", SAME_KEY }, { "1", .side = SIDE_START }, { "2", .side = SIDE_END },
};

static int refuse(const char *item, struct error *err)
{
	struct nearest nearest = { .word = item };
	int r;

	if (skip_prefix(item, "hide"))
		return error_usage(err, "hide takes a time, as in 'hide<10us'; the quotes keep "
					"the shell from reading < as a redirection");
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (words[i].same)
			nearest_offer(&nearest, words[i].word);
	r = error_usage(err, "unknown item '%s'", item);
	nearest_suggest(&nearest, "", err);
	if (!nearest.best)
		error_append(err, "; use -TIME, +TIME, samecpu, samepid, sametid, samekey, 1, 2 "
				  "or hide<TIME");
	return r;
}

static int parse_item(const char *item, struct detail_spec *spec, struct error *err)
{
	const char *time;

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (!streq(item, words[i].word))
			continue;
		spec->same |= words[i].same;
		spec->sides |= words[i].side;
		return 0;
	}
	if ((time = skip_prefix(item, "hide<")))
		return parse_time(time, 1, &spec->hide_ns, err);
	if (*item == '-')
		return parse_time(item + 1, 1, &spec->before_ns, err);
	if (*item == '+' || *item == '.' || isdigit((u8)*item))
		return parse_time(item + (*item == '+'), 1, &spec->after_ns, err);
	return refuse(item, err);
}

int detail_spec_parse(const char *text, void *spec, struct error *err)
{
	((struct detail_spec *)spec)->wanted = true;
	for (const char *at = text; *(at += strspn(at, ", "));) {
		size_t len = strcspn(at, ", ");
		__autofree char *item = xstrndup(at, len);
		int r = parse_item(item, spec, err);

		if (r < 0) {
			error_point_at(err, text, at - text, len);
			return r;
		}
		at += len;
	}
	return 0;
}
