// SPDX-License-Identifier: GPL-2.0-only
/* Works out what kind of word the cursor is in; completes profilers, options and commands. */
#include "cli/complete.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>

#include "cli/cmdline_parser.h"
#include "cli/complete_private.h"

static unsigned long number_from_environment(const char *name)
{
	return strtoul(getenv(name) ?: "", NULL, 10);
}

bool complete_requested(void)
{
	return number_from_environment("COMP_TYPE");
}

static enum completion_use requested_use(void)
{
	unsigned long type = number_from_environment("COMP_TYPE");

	if (type == '?')
		return COMPLETE_LIST;
	return type == '%' || type == '*' ? COMPLETE_WHOLE : COMPLETE_PREFIX;
}

static void complete_value(struct completion *completion, const struct cmdline_parser *parser,
			   const struct option_spec *spec)
{
	const word_vec *events = &parser->cmdline->options.events;

	if (spec->choices) {
		for (const char *const *choice = spec->choices; *choice; choice++)
			completion_offer(completion, *choice, "");
	} else if (streq(spec->hint, "EVENTS")) {
		complete_event_list(completion, parser->profiler);
	} else if (streq(spec->hint, "FUNCTIONS")) {
		complete_function_list(completion, &parser->cmdline->options.target);
	} else if (streq(spec->hint, "EXPR") && events->len) {
		complete_expression(completion, events->at[0]);
	}
}

static void offer_option(struct completion *completion, const struct option_spec *spec)
{
	__cleanup(writer_free) struct writer text = {};

	if (completion->use == COMPLETE_LIST)
		option_write_synopsis(spec, &text);
	else
		writer_printf(&text, "--%s", spec->name);
	completion_offer(completion, writer_text(&text), "");
}

static void complete_option(struct completion *completion, const struct cmdline_parser *parser)
{
	const char *word = completion->word;
	const word_vec alone = { .at = &word, .len = 1 };
	struct option_scanner scanner = { &alone, parser->scanner.groups };
	__autoerror struct error ignored = {};
	struct option_token token;

	while (!option_scan_done(&scanner)) {
		if (option_scan(&scanner, &token, &ignored) == 0 && token.spec && token.text) {
			completion->stem = token.text;
			complete_value(completion, parser, token.spec);
			return;
		}
	}
	/* Letters are complete as they are. */
	if (token.letter)
		completion_offer(completion, word, "");
	vec_for_each(group, &scanner.groups)
		option_for_each(spec, group->options)
			if (monitor_offers(parser->profiler, spec))
				offer_option(completion, spec);
}

static void offer_programs_in(struct completion *completion, const char *path)
{
	DIR *directory = opendir(path);

	if (!directory)
		return;
	for (const struct dirent *entry; (entry = readdir(directory));)
		if (entry->d_type != DT_DIR && skip_prefix(entry->d_name, completion->stem) &&
		    !strchr(entry->d_name, '\n') &&
		    faccessat(dirfd(directory), entry->d_name, X_OK, 0) == 0)
			completion_offer(completion, entry->d_name, "");
	closedir(directory);
}

static void complete_command(struct completion *completion)
{
	__autofree char *paths = xstrdup(getenv("PATH") ?: "");
	char *rest = paths;

	for (const char *path; (path = strtok_r(rest, ":", &rest));)
		offer_programs_in(completion, path);
}

/* What a usage line has in lower case stands for itself, as in "list|add|del SPEC...". */
static void complete_verb(struct completion *completion, const char *hint)
{
	__autofree char *verbs = xstrndup(hint, strcspn(hint, " "));
	char *rest = verbs;

	for (const char *verb; (verb = strsep(&rest, "|"));)
		if (islower((u8)*verb))
			completion_offer(completion, verb, "");
}

/* If there is no candidate, bash tries file names. */
static void complete_word(struct completion *completion, const struct cmdline_parser *parser)
{
	const struct cmdline *cmdline = parser->cmdline;
	const struct monitor *profiler = parser->profiler;

	if (cmdline->command.len)
		return;
	monitor_for_each(monitor)
		if (!parser->dashes && (!profiler || monitor->flags & MONITOR_KEYWORD))
			completion_offer(completion, monitor->name, "");
	if (profiler && profiler->words_hint && !cmdline->words.len)
		complete_verb(completion, profiler->words_hint);
	if (!profiler || profiler->run)
		return;
	if (cmdline->words.len >= profiler->min_words)
		complete_command(completion);
	else if (cmdline->options.events.len)
		complete_expression(completion, cmdline->options.events.at[0]);
}

static int compare_strings(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

static void write_answer(const struct completion *completion, const char *candidate, size_t skip,
			 struct writer *out)
{
	int kept = completion->stem - completion->word;
	__autofree char *word = xasprintf("%.*s%s", kept, completion->word, candidate);

	if (completion->use == COMPLETE_LIST)
		writer_string(out, candidate);
	else if (strncmp(word, completion->word, skip) != 0)
		return;
	else if (word[skip])
		write_shell_word(out, word + skip);
	writer_char(out, '\n');
}

static void write_answers(struct completion *completion, struct writer *out)
{
	size_t skip = MIN(number_from_environment("COMP_SKIPLEN"), strlen(completion->word));
	string_vec *candidates = &completion->candidates;

	/* After a sole answer bash ends the word and closes its quote; two keep it open. */
	if (candidates->len == 1 && completion->sequel && completion->use == COMPLETE_PREFIX)
		vec_push(candidates, xasprintf("%s%c", candidates->at[0], completion->sequel));

	vec_sort(candidates, compare_strings);
	vec_for_each(candidate, candidates)
		if (candidate == candidates->at || !streq(candidate[0], candidate[-1]))
			write_answer(completion, *candidate, skip, out);
}

void complete(const word_vec *words, struct writer *out)
{
	const word_vec before = { .at = words->at, .len = words->len ? words->len - 1 : 0 };
	const char *word = words->len ? *vec_last(words) : "";
	struct completion completion = { requested_use(), word, word };
	__cleanup(cmdline_parser_free) struct cmdline_parser parser = {};

	cmdline_parse_leniently(&parser, &before);
	if (word[0] == '-' && !parser.dashes && !parser.cmdline->command.len)
		complete_option(&completion, &parser);
	else if (parser.awaiting)
		complete_value(&completion, &parser, parser.awaiting);
	else
		complete_word(&completion, &parser);

	write_answers(&completion, out);
	string_vec_free(&completion.candidates);
}
