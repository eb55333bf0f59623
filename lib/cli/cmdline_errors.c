// SPDX-License-Identifier: GPL-2.0-only
/* Saying what is wrong with a command line, and where. */
#include <ctype.h>

#include "cli/cmdline.h"
#include "cli/cmdline_parser.h"

int cmdline_point_at(const struct cmdline_parser *parser, size_t index, struct error *err)
{
	__cleanup(writer_free) struct writer line = {};
	const word_vec *words = parser->scanner.words;
	size_t start = 0, end = 0;

	writer_string(&line, parser->profiler && parser->use == OPTIONS_FOR_SOURCE ?
				     parser->profiler->name :
				     "kscope");
	for (size_t i = 0; i < words->len; i++) {
		writer_char(&line, ' ');
		start = i == index ? line.len : start;
		write_shell_word(&line, words->at[i]);
		end = i == index ? line.len : end;
	}
	error_point_at(err, writer_text(&line), start, end - start);
	return -EINVAL;
}

/* Replaces "unknown option" if it is known, but not here. */
static void explain_misplaced(const struct cmdline_parser *parser, const char *word,
			      struct error *err)
{
	__cleanup(writer_free) struct writer owners = {};
	int len = word[1] == '-' ? (int)strcspn(word, "=") : 2;

	if (!parser->profiler || option_find(&parser->scanner.groups, word))
		return;
	if (monitor_option(parser->profiler, word)) {
		error_set(err, STATUS_USAGE,
			  "an event source takes no %.*s; give it to the outer profiler", len,
			  word);
		return;
	}
	/* In -kye, a mistyped --key is likelier than another profiler's -k. */
	if (word[1] != '-' && word[2] && strchr(err->text, '?'))
		return;
	monitor_for_each(monitor)
		if (monitor_option(monitor, word))
			writer_printf(&owners, "%s%s", owners.len ? ", " : "", monitor->name);
	if (owners.len)
		error_set(err, STATUS_USAGE, "%s does not take %.*s; it is an option of %s",
			  parser->profiler->name, len, word, writer_text(&owners));
}

/* What perf's users type. */
static void explain_habit(const char *word, struct error *err)
{
	static const char *const habits[][2] = {
		{ "-a", "every CPU is watched unless a target or command is given" },
		{ "--call-graph=", "give -g --user-callchain=dwarf, or =fp" },
		{ "--filter",
		  "an event's filter goes after its name, as in -e 'SYS:NAME/pid==1/'" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(habits); i++)
		if (habits[i][0][1] == '-' ? !!skip_prefix(word, habits[i][0]) :
					     streq(word, habits[i][0]))
			error_append(err, "; %s", habits[i][1]);
}

static void explain_name_for_pid(const struct option_token *token, struct error *err)
{
	__cleanup(writer_free) struct writer name = {};

	if (!token->spec || !streq(token->spec->name, "pids") || !token->text ||
	    !isalpha((u8)*token->text))
		return;
	write_shell_word(&name, token->text);
	error_append(err, "; for a program's name, write -p $(pidof %s)", writer_text(&name));
}

void explain_sample_file(const char *word, struct error *err)
{
	const char *suffix = strrchr(word, '.') ?: "";
	__cleanup(writer_free) struct writer quoted = {};

	if (!streq(suffix, ".ks") && !streq(suffix, ".data") && !strstr(word, "perf.data"))
		return;
	write_shell_word(&quoted, word);
	error_append(err, "; to read a file, write --input %s", writer_text(&quoted));
}

int cmdline_explain(const struct cmdline_parser *parser, const struct option_token *token, int code,
		    struct error *err)
{
	const struct cmdline *cmdline = parser->cmdline;
	const struct monitor *profiler = parser->profiler;
	const char *word = parser->scanner.words->at[token->index];

	if (code == -ENOENT)
		explain_misplaced(parser, word, err);
	if (code == -ENOENT || (token->spec && !option_takes_value(token->spec)))
		explain_habit(word, err);
	if (code == -EINVAL)
		explain_name_for_pid(token, err);
	if (code == -EINVAL && token->letter == 'i' && token->text)
		explain_sample_file(token->text, err);

	if (profiler && profiler->skeleton && cmdline->words.len)
		error_append(err, "; if the option is meant for %s, put -- before that",
			     cmdline->words.at[0]);
	else if (profiler && cmdline->words.len < profiler->min_words && word[0] == '-' &&
		 word[1] != '-' && word[2])
		error_append(err, "; if this is %s, put -- before it", profiler->words_hint);
	else if (code == -ENOENT && !strchr(err->text, ';'))
		error_append(err, "; kscope %s -h lists the options",
			     profiler ? profiler->name : "PROFILER");
	return cmdline_point_at(parser, token->index, err);
}

int cmdline_unknown_profiler(const struct cmdline_parser *parser, size_t index, struct error *err)
{
	struct nearest nearest = { .word = parser->scanner.words->at[index] };

	monitor_for_each(monitor)
		nearest_offer(&nearest, monitor->name);
	error_set(err, STATUS_USAGE, "unknown profiler '%s'%s", nearest.word,
		  nearest.best ? "" : "; kscope -h lists them");
	nearest_suggest(&nearest, "", err);
	explain_sample_file(nearest.word, err);
	return cmdline_point_at(parser, index, err);
}

int cmdline_stray_number(const struct cmdline_parser *parser, size_t index, struct error *err)
{
	const struct cmdline *cmdline = parser->cmdline;
	const struct option_token *last = cmdline->given.len ? vec_last(&cmdline->given) : NULL;
	const char *word = parser->scanner.words->at[index];

	if (last && last->index + 1 == index && !last->text && last->spec->implied)
		error_set(err, STATUS_USAGE, "an optional value has to be attached, as in --%s=%s",
			  last->spec->name, word);
	else
		error_set(
			err, STATUS_USAGE,
			"for a process, write -p %s; for a command of that name, put -- before it",
			word);
	return cmdline_point_at(parser, index, err);
}
