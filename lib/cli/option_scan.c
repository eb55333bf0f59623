// SPDX-License-Identifier: GPL-2.0-only
/* Long options and their prefixes, bundles of letters, and where each one's value is. */
#include "cli/option_scan.h"

#include <ctype.h>

static bool match(struct option_token *token, const struct option_group *group,
		  const struct option_spec *spec)
{
	token->spec = spec;
	token->values = group->values;
	return true;
}

static bool find_letter(const option_group_vec *groups, char letter, struct option_token *token)
{
	vec_for_each(group, groups)
		option_for_each(spec, group->options)
			if (spec->letter == letter)
				return match(token, group, spec);
	return false;
}

/* @name ends at any '='. */
static bool find_name(const option_group_vec *groups, const char *name, struct option_token *token)
{
	size_t len = strcspn(name, "=");

	vec_for_each(group, groups)
		option_for_each(spec, group->options)
			if (strncmp(spec->name, name, len) == 0 && !spec->name[len])
				return match(token, group, spec);
	return false;
}

const struct option_spec *option_find(const option_group_vec *groups, const char *word)
{
	struct option_token token = {};

	if (skip_prefix(word, "--"))
		find_name(groups, word + 2, &token);
	else if (word[0] == '-' && word[1])
		find_letter(groups, word[1], &token);
	return token.spec;
}

static int unknown_option(const option_group_vec *groups, const char *shown, const char *name,
			  struct error *err)
{
	__autofree char *typed = xstrndup(name, strcspn(name, "="));
	struct nearest nearest = { .word = typed };

	vec_for_each(group, groups)
		option_for_each(spec, group->options)
			nearest_offer(&nearest, spec->name);
	error_set(err, STATUS_USAGE, "unknown option %s", shown);
	nearest_suggest(&nearest, "--", err);
	return -ENOENT;
}

static int find_prefix(const option_group_vec *groups, const char *word, struct option_token *token,
		       struct error *err)
{
	__autofree char *shown = xstrndup(word, strcspn(word, "="));
	__cleanup(writer_free) struct writer names = {};
	const char *prefix = shown + 2;
	unsigned int nr_matches = 0;

	vec_for_each(group, groups) {
		option_for_each(spec, group->options) {
			if (!*prefix || !skip_prefix(spec->name, prefix))
				continue;
			find_name(groups, spec->name, token);
			if (token->spec == spec)
				writer_printf(&names, "%s--%s", nr_matches++ ? " or " : "",
					      spec->name);
		}
	}
	if (nr_matches == 1)
		return 0;
	token->spec = NULL;
	if (!nr_matches)
		return unknown_option(groups, shown, prefix, err);
	error_set(err, STATUS_USAGE, "%s is ambiguous; write %s", shown, writer_text(&names));
	return -ENOENT;
}

static bool looks_like_option(const char *word)
{
	return word[0] == '-' && word[1];
}

/* The next word is not taken if it is an option: in `-p $(pidof gone) -v` the value is missing. */
static int take_value(struct option_scanner *scanner, struct option_token *token, struct error *err)
{
	__cleanup(writer_free) struct writer synopsis = {};
	const char *word = option_scan_done(scanner) ? NULL : scanner->words->at[scanner->next];

	if (word && !looks_like_option(word)) {
		token->index = scanner->next++;
		token->text = word;
		return 0;
	}
	option_write_synopsis(token->spec, &synopsis);
	error_set(err, STATUS_USAGE, "%s needs a value: %s", scanner->words->at[token->index],
		  writer_text(&synopsis));
	if (word && word[1] != '-' && !option_find(&scanner->groups, word))
		error_append(err, "; one that starts with - must be attached, as in --%s=%s",
			     token->spec->name, word);
	return -ENODATA;
}

static int scan_long(struct option_scanner *scanner, struct option_token *token, struct error *err)
{
	const char *word = token->text, *equals = strchr(word, '=');

	if (!find_name(&scanner->groups, word + 2, token)) {
		int r = find_prefix(&scanner->groups, word, token, err);

		if (!token->spec)
			return r;
	}
	token->text = equals ? equals + 1 : NULL;
	if (option_takes_value(token->spec))
		return equals || token->spec->implied ? 0 : take_value(scanner, token, err);
	return equals ? error_usage(err, "--%s takes no value", token->spec->name) : 0;
}

/* A bundle is taken whole or not at all. */
static int check_bundle(const option_group_vec *groups, const char *word, struct error *err)
{
	struct option_token token;

	/* -order would otherwise write to the file "rder". */
	if (word[2] && find_name(groups, word + 1, &token)) {
		error_set(err, STATUS_USAGE, "%s lacks a dash; did you mean -%s?", word, word);
		return -ENOENT;
	}
	for (const char *at = word + 1; *at; at++) {
		const char letter[] = { '-', *at, '\0' };

		if (!find_letter(groups, *at, &token))
			return unknown_option(groups, isalpha((u8)*at) ? letter : word,
					      word[2] ? word + 1 : "", err);
		if (option_takes_value(token.spec))
			break;
	}
	return 0;
}

static int scan_letter(struct option_scanner *scanner, struct option_token *token,
		       struct error *err)
{
	const char *letter = TAKE(scanner->bundle), *rest = letter[1] ? letter + 1 : NULL;

	*token = (struct option_token){ .index = scanner->next - 1, .letter = *letter };
	if (!find_letter(&scanner->groups, *letter, token) || !option_takes_value(token->spec)) {
		scanner->bundle = rest;
		return 0;
	}
	token->text = rest;
	return rest ? 0 : take_value(scanner, token, err);
}

int option_scan(struct option_scanner *scanner, struct option_token *token, struct error *err)
{
	const char *word;
	int r;

	if (scanner->bundle)
		return scan_letter(scanner, token, err);

	word = scanner->words->at[scanner->next];
	*token = (struct option_token){ .index = scanner->next++, .text = word };
	if (!looks_like_option(word) || streq(word, "--"))
		return 0;
	if (word[1] == '-')
		return scan_long(scanner, token, err);

	r = check_bundle(&scanner->groups, word, err);
	if (r < 0)
		return r;
	scanner->bundle = word + 1;
	return scan_letter(scanner, token, err);
}
