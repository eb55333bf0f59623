// SPDX-License-Identifier: GPL-2.0-only
/* A command line, written again with blanks for what it lacks; and its events' fields. */
#include <kscope/files.h>
#include "cli/cmdline_options.h"
#include "cli/option_scan.h"
#include "event/attribute.h"
#include "event/event.h"

#define PLAIN_TEMPLATE "/./"

/* Of the common options, those that most runs choose among. */
static const char *const usual_options[] = { "--perins", "--interval", "--cpus", "--pids", NULL };

/* With its quotes, as it was typed. */
static void write_token(struct writer *out, const struct grammar *list, const struct token *token)
{
	writer_bytes(out, list->text + token->offset, token->len);
}

static bool has_attribute(const struct grammar_entry *entry, enum attribute_id id)
{
	vec_for_each(attribute, &entry->attributes)
		if (attribute_find(attribute->name.text, strlen(attribute->name.text)) == id)
			return true;
	return false;
}

/* Each part of the template is "NAME=./", maybe in brackets. */
static void write_missing_attributes(struct writer *out, const struct grammar_entry *entry,
				     const char *parts)
{
	while (*parts) {
		bool optional = *parts == '[';
		const char *name = parts + optional;
		size_t len = strcspn(parts, optional ? "]" : "/") + 1;

		if (!has_attribute(entry, attribute_find(name, strcspn(name, "=/"))))
			writer_bytes(out, parts, len);
		parts += len;
	}
}

static void write_entry(struct writer *out, const struct grammar *list,
			const struct grammar_entry *entry, const char *template)
{
	write_token(out, list, &entry->source);
	writer_char(out, '/');
	if (entry->filter.text)
		write_token(out, list, &entry->filter);
	else
		writer_char(out, '.');
	writer_char(out, '/');

	vec_for_each(attribute, &entry->attributes) {
		write_token(out, list, &attribute->name);
		if (attribute->value.text) {
			writer_char(out, '=');
			write_token(out, list, &attribute->value);
		}
		writer_char(out, '/');
	}
	if (!monitor_find(entry->source.text))
		write_missing_attributes(out, entry, template + strlen(PLAIN_TEMPLATE));
}

static void write_events(struct writer *out, const char *text, const struct monitor *monitor)
{
	struct grammar list = { .text = text, .is_directory = is_directory };
	__cleanup(writer_free) struct writer word = {};
	__autoerror struct error none = {};

	for (;;) {
		__cleanup(grammar_entry_free) struct grammar_entry entry = {};

		if (grammar_next(&list, &entry, &none) <= 0)
			break;
		writer_string(&word, word.len ? "," : "");
		write_entry(&word, &list, &entry, monitor->event_template ?: PLAIN_TEMPLATE);
	}
	writer_string(out, " -e ");
	write_shell_word(out, writer_text(&word));
}

static void write_words(struct writer *out, const word_vec *words)
{
	vec_for_each(word, words) {
		writer_char(out, ' ');
		write_shell_word(out, *word);
	}
}

static void write_option_name(struct writer *out, const struct option_spec *spec)
{
	if (spec->letter)
		writer_printf(out, "-%c", spec->letter);
	else
		writer_printf(out, "--%s", spec->name);
}

static void write_given(struct writer *out, const struct option_token *token)
{
	writer_char(out, ' ');
	if (token->spec)
		write_option_name(out, token->spec);
	if (token->spec && token->text && token->text[0] != '-')
		writer_char(out, ' ');
	else if (token->spec && token->text && !token->spec->letter)
		writer_char(out, '=');
	if (token->text)
		write_shell_word(out, token->text);
}

static void write_unless_given(struct writer *out, const struct cmdline *cmdline,
			       const struct option_spec *spec)
{
	vec_for_each(token, &cmdline->given)
		if (token->spec && streq(token->spec->name, spec->name))
			return;
	writer_string(out, " [");
	write_option_name(out, spec);
	writer_string(out, option_takes_value(spec) && !spec->implied ? " .]" : "]");
}

static bool any_looks_like_option(const word_vec *words)
{
	vec_for_each(word, words)
		if (**word == '-')
			return true;
	return false;
}

static bool is_own(const struct monitor *monitor, const struct option_spec *spec)
{
	option_for_each(own, monitor->options)
		if (own == spec)
			return true;
	return false;
}

static void write_template(struct writer *out, const struct cmdline *cmdline,
			   const struct monitor *monitor)
{
	bool takes_tasks = !(monitor->needs & NEEDS_WHOLE_CPUS);

	writer_printf(out, "\n# %s\nkscope %s", monitor->summary, monitor->name);
	if (monitor->flags & MONITOR_EVENTS && !cmdline->options.events.len)
		write_events(out, ".", monitor);
	vec_for_each(text, &cmdline->options.events)
		write_events(out, *text, monitor);
	vec_for_each(token, &cmdline->given)
		if (!token->spec || !streq(token->spec->name, "event"))
			write_given(out, token);

	option_for_each(spec, monitor->options)
		write_unless_given(out, cmdline, spec);
	for (const char *const *name = usual_options; *name; name++) {
		const struct option_spec *spec = monitor_option(monitor, *name);

		if (spec && !is_own(monitor, spec) && monitor_offers(monitor, spec) &&
		    (takes_tasks || !streq(*name, "--pids")))
			write_unless_given(out, cmdline, spec);
	}

	if (any_looks_like_option(&cmdline->words))
		writer_string(out, " --");
	write_words(out, &cmdline->words);
	if (!cmdline->words.len && monitor->max_words)
		writer_string(out, monitor->min_words ? " ." : " [.]");
	if (!monitor->run && (takes_tasks || cmdline->command.len))
		writer_string(out, cmdline->command.len ? " --" : " [-- .]");
	write_words(out, &cmdline->command);
	writer_char(out, '\n');
}

static bool fits(const struct cmdline *cmdline, const struct monitor *monitor)
{
	if (cmdline->subject)
		return monitor == cmdline->subject;
	vec_for_each(token, &cmdline->given) {
		__autofree char *name = token->spec ? xasprintf("--%s", token->spec->name) : NULL;

		if (name &&
		    !(monitor_option(monitor, name) && monitor_offers(monitor, token->spec)))
			return false;
	}
	return !monitor->run;
}

static int parse_events(struct machine *machine, const struct cmdline *cmdline, event_vec *events,
			struct error *err)
{
	__autofree const char **sources = monitor_sources();
	const struct event_parser parser = { machine, sources };
	const word_vec *lists = &cmdline->options.events;
	int r = 0;

	for (size_t stage = 0; r == 0 && stage < lists->len; stage++)
		r = events_parse(&parser, lists->at[stage], stage, events, err);
	return r;
}

static int write_formats(struct writer *out, const event_vec *events, struct error *err)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < events->len; i++) {
		if (events->at[i]->kind == EVENT_PROFILER)
			continue;
		writer_printf(out, "\n# %s\n", events->at[i]->full_name);
		r = event_write_format(events->at[i], out, err);
	}
	return r;
}

int cmdline_write_templates(struct machine *machine, const struct cmdline *cmdline,
			    struct output *output, struct error *err)
{
	__cleanup(writer_free) struct writer text = {};
	__cleanup(events_free) event_vec events = {};
	const struct monitor *subject = cmdline->subject;
	int r = parse_events(machine, cmdline, &events, err);
	size_t preamble_len;

	if (r < 0)
		return r;
	writer_printf(&text,
		      "# Fill in each '.' (a filter may stay empty); what is in [] is optional.\n"
		      "# kscope %s -h explains the options.\n",
		      subject ? subject->name : "PROFILER");
	preamble_len = text.len;
	monitor_for_each(monitor)
		if (fits(cmdline, monitor))
			write_template(&text, cmdline, monitor);
	if (text.len == preamble_len)
		return error_usage(err, "no profiler takes all of these options; name one first, "
					"as kscope -h lists them");

	if (subject && subject->skeleton) {
		subject->skeleton(&events, writer_text(&text), &output->results);
		return 0;
	}
	r = write_formats(&text, &events, err);
	if (r == 0)
		writer_string(&output->results, writer_text(&text));
	return r;
}
