// SPDX-License-Identifier: GPL-2.0-only
/* Completes the parts of an -e list: events, attributes, and fields in filters and expressions. */
#include <ctype.h>

#include <kscope/files.h>
#include <kscope/tool.h>
#include "cli/complete_private.h"
#include "event/attribute.h"
#include "event/event.h"
#include "event/machine.h"

/* Stands at the cursor while the list is split, so that the last part is never empty. */
#define CURSOR "_"

static size_t common_prefix_len(const string_vec *strings)
{
	size_t len = strlen(strings->at[0]);

	vec_for_each(string, strings)
		while (strncmp(*string, strings->at[0], len) != 0)
			len--;
	return len;
}

static void offer_by_substring(struct completion *completion, const string_vec *events)
{
	string_vec *candidates = &completion->candidates;

	vec_for_each(event, events)
		if (strstr(*event, completion->stem) && !skip_prefix(*event, completion->stem))
			vec_push(candidates, xstrdup(*event));

	/* Tab replaces the stem with what the candidates start with, which must not lose it. */
	if (completion->use == COMPLETE_PREFIX && candidates->len &&
	    !memmem(candidates->at[0], common_prefix_len(candidates), completion->stem,
		    strlen(completion->stem)))
		string_vec_free(candidates);
}

static void complete_source(struct completion *completion, const struct monitor *monitor)
{
	__cleanup(string_vec_free) string_vec events = {};
	__autofree const char **sources = monitor_sources();
	__autoerror struct error ignored = {};

	completion->sequel = ',';
	if (monitor && monitor->flags & MONITOR_SOURCES)
		for (const char **name = sources; *name; name++)
			completion_offer(completion, *name, "");

	if (tracefs_list_events(&events, &ignored) < 0)
		return;
	vec_for_each(event, &events)
		completion_offer(completion, *event, "");
	if (completion->use != COMPLETE_PREFIX || !completion->candidates.len)
		offer_by_substring(completion, &events);
}

static void complete_attribute(struct completion *completion)
{
	completion->sequel = '/';
	for (enum attribute_id id = 0; id < NR_ATTRS; id++) {
		const struct attribute_spec *spec = &attribute_specs[id];

		completion_offer(completion, spec->name, spec->value_hint ? "=" : "/");
	}
}

/* Narrows the stem to the name that it ends in. False if it ends inside a string instead. */
static bool find_identifier(struct completion *completion)
{
	char quote = 0;

	for (const char *at = completion->stem; *at; at++) {
		if (quote && *at == '\\' && at[1])
			at++;
		else if (quote ? *at == quote : *at == '"' || *at == '\'')
			quote = quote ? 0 : *at;
		if (!isalnum((u8)*at) && *at != '_')
			completion->stem = at + 1;
	}
	return !quote;
}

/* @source is an event without its filter and attributes, which may be wrong or unfinished. */
static void complete_field(struct completion *completion, const char *source)
{
	__cleanup(machine_freep) struct machine *machine = machine_new(NULL);
	__cleanup(events_free) event_vec events = {};
	const struct event_parser parser = { machine };
	__autoerror struct error ignored = {};

	if (!find_identifier(completion) || events_parse(&parser, source, 0, &events, &ignored) < 0)
		return;
	completion->sequel = '/';
	vec_for_each(var, &events.at[0]->scope.vars)
		completion_offer(completion, var->name, "");
}

void complete_expression(struct completion *completion, const char *events)
{
	struct grammar list = { .text = events, .is_directory = is_directory };
	__cleanup(grammar_entry_free) struct grammar_entry entry = {};
	__autoerror struct error ignored = {};
	__autofree char *source = NULL;

	grammar_next(&list, &entry, &ignored);
	source = xstrndup(events + entry.source.offset, entry.source.len);
	complete_field(completion, source);
}

/* Splits the list up to its end or its first fault, and leaves the last entry in @entry. */
static int find_last_entry(struct grammar *list, struct grammar_entry *entry)
{
	__autoerror struct error ignored = {};
	int r;

	while ((r = grammar_next(list, entry, &ignored)) > 0 && list->text[list->at]) {
		grammar_entry_free(entry);
		*entry = (struct grammar_entry){};
	}
	return r;
}

static bool takes_expression(const struct token *name)
{
	enum attribute_id id = attribute_find(name->text, strlen(name->text));
	const char *hint = id < NR_ATTRS ? attribute_specs[id].value_hint : NULL;

	return hint && (streq(hint, "EXPR") || streq(hint, "FIELD"));
}

void complete_event_list(struct completion *completion, const struct monitor *monitor)
{
	const char *typed = completion->stem, *part;
	__autofree char *text = xasprintf("%s" CURSOR, typed);
	struct grammar list = { .text = text, .is_directory = is_directory };
	__cleanup(grammar_entry_free) struct grammar_entry entry = {};
	const struct token *before = &entry.source;

	if (find_last_entry(&list, &entry) > 0) {
		completion->stem = typed + entry.source.offset;
		complete_source(completion, monitor);
		return;
	}
	if (!entry.source.text)
		return;

	if (entry.attributes.len) {
		before = &vec_last(&entry.attributes)->name;
		if (!text[before->offset + before->len]) {
			completion->stem = typed + before->offset;
			complete_attribute(completion);
			return;
		}
		if (!takes_expression(before))
			return;
	}
	/* Past the '/' or '=', and a quote that opens around the whole filter or value. */
	part = typed + before->offset + before->len;
	part += strspn(part, " ");
	part += *part != '\0';
	completion->stem = part + (*part == '"' || *part == '\'');
	complete_expression(completion, text + entry.source.offset);
}
