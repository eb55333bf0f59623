// SPDX-License-Identifier: GPL-2.0-only
/* From the entries of an -e to events: tracepoints, globs over them, probes and profilers. */
#include <event-parse.h>
#include <fnmatch.h>

#include <kscope/files.h>
#include "event/attribute.h"
#include "event/fields.h"
#include "event/filter.h"
#include "probe/probe.h"
#include "probe/probe_frames.h"
#include "probe/probe_definition.h"
#include "probe/probe_predefined.h"
#include "event/stored.h"
#include "event/formats.h"

/* The tracepoints that a thread's own perf events do not simply count. */
static const struct {
	const char *name;
	bool about, weighted, at_exit;
} special_events[] = {
	{ "sched:sched_waking", .about = true },
	{ "sched:sched_wakeup", .about = true },
	{ "sched:sched_wakeup_new", .about = true },
	{ "sched:sched_stat_wait", .about = true, .weighted = true },
	{ "sched:sched_stat_sleep", .about = true, .weighted = true },
	{ "sched:sched_stat_iowait", .about = true, .weighted = true },
	{ "sched:sched_stat_blocked", .about = true, .weighted = true },
	{ "sched:sched_stat_runtime", .weighted = true },
	{ "sched:sched_process_exit", .at_exit = true },
};

struct resolver {
	const struct event_parser *parser;
	unsigned int stage;
	event_vec *events;
	struct error *err;
};

static struct event *add_event(const struct resolver *resolver, enum event_kind kind)
{
	struct event *event = NEW(struct event);

	event->kind = kind;
	event->index = resolver->events->len;
	event->stage = resolver->stage;
	event->scope.env = &resolver->parser->machine->env;
	vec_push(resolver->events, event);
	return event;
}

static void name_event(struct event *event, const char *full_name, const char *name)
{
	event->name = xstrdup(name);
	event->full_name = xstrdup(full_name);
	event->source = xstrdup(full_name);
}

static void set_format(struct event *event, struct tep_event *format)
{
	event->format = format;
	fields_add_to_scope(format, &event->scope);
	for (size_t i = 0; i < ARRAY_SIZE(special_events); i++) {
		if (!streq(event->full_name, special_events[i].name))
			continue;
		event->about = special_events[i].about ? tep_find_field(format, "pid") : NULL;
		event->at_exit = special_events[i].at_exit;
		event->weighted = special_events[i].weighted;
	}
}

static int add_tracepoint(const struct resolver *resolver, const char *source, struct error *err)
{
	const char *colon = strchrnul(source, ':'), *name = colon + (*colon == ':');
	__autofree char *system = xstrndup(source, colon - source);
	struct tep_event *format;
	struct event *event;
	int ret = machine_load_format(resolver->parser->machine, system, name, &format, err);

	if (ret)
		return ret;
	event = add_event(resolver, EVENT_TRACEPOINT);
	name_event(event, source, name);
	set_format(event, format);
	probe_adopt_tracepoint(event);
	return 0;
}

static int add_stored(const struct resolver *resolver, struct stored_event *stored)
{
	const char *name = skip_prefix(stored->name, USDT_PREFIX) ?: stored->name;
	struct machine *machine = resolver->parser->machine;
	struct tep_event *format;
	struct event *event;
	int ret = machine_load_stored_format(machine, stored, &format, resolver->err);

	if (ret)
		return ret;
	event = add_event(resolver, stored->kind < EVENT_SAMPLED ? stored->kind : EVENT_TRACEPOINT);
	event->name = xstrdup(strchr(name, ':') ? strchr(name, ':') + 1 : name);
	event->full_name = xstrdup(stored->name);
	event->source = xstrdup(stored->source);
	event->stored = stored;
	event->tag = stored->tag;
	set_format(event, format);
	if (event->kind != EVENT_TRACEPOINT)
		probe_adopt_stored(event, machine);
	return 0;
}

static bool has_hits(const struct stored *file, const struct stored_event *event)
{
	vec_for_each(other, &file->events)
		if (!(*other)->counted && streq((*other)->source, event->source))
			return true;
	return false;
}

/* A run may list one event twice, and two probes of one name may be in different files. */
static bool is_first_of_its_kind(const struct stored *file, const struct stored_event *event)
{
	for (size_t i = 0; i < event->number; i++)
		if (file->events.at[i]->format && file->events.at[i]->tag == event->tag &&
		    streq(file->events.at[i]->source, event->source))
			return false;
	return event->format;
}

/* What was typed has lost its quotes. */
static bool is_source_of(const char *typed, const struct stored_event *event)
{
	for (const char *at = event->source; *at; at++)
		if (*at == *typed)
			typed++;
		else if (*at != '"')
			return false;
	return !*typed;
}

/* Adds those that @typed names or is the source of. -ENOENT, without a message, for none. */
static int add_stored_named(const struct resolver *resolver, const char *typed)
{
	const struct stored *file = resolver->parser->machine->stored;
	size_t before = resolver->events->len;
	int ret = 0;

	vec_for_each(event, &file->events)
		if (!ret && (streq(typed, (*event)->name) || is_source_of(typed, *event)) &&
		    is_first_of_its_kind(file, *event))
			ret = add_stored(resolver, *event);
	return ret || resolver->events->len > before ? ret : -ENOENT;
}

int events_add_stored(struct machine *machine, struct stored_event *stored, event_vec *events,
		      struct error *err)
{
	int ret = add_stored(
		&(struct resolver){ &(struct event_parser){ machine }, 0, events, err }, stored);

	if (!ret)
		expr_scope_add_task(&(*vec_last(events))->scope);
	return ret;
}

int events_add_all_stored(struct machine *machine, event_vec *events, struct error *err)
{
	const struct stored *file = machine->stored;
	size_t before = events->len;
	int ret = 0;

	/* What was only counted is of use only to a profiler that counts, so it comes second. */
	for (int counted = 0; counted <= 1 && events->len == before; counted++)
		vec_for_each(event, &file->events)
			if (!ret && is_first_of_its_kind(file, *event) &&
			    (counted || has_hits(file, *event)))
				ret = events_add_stored(machine, *event, events, err);
	if (!ret && events->len == before)
		return stored_lacks(file, "events with fields", err);
	return ret;
}

static bool glob_matches(const char *pattern, const char *name)
{
	/* ftrace:function would trace every call in the kernel; the others are a kscope's probes. */
	if (skip_prefix(name, "ftrace:") && !skip_prefix(pattern, "ftrace:"))
		return false;
	return !skip_prefix(name, PROBE_GROUP_PREFIX) && fnmatch(pattern, name, 0) == 0;
}

/* Suggests @word between @before and @after, if that glob matches anything. */
static bool suggest_glob(const string_vec *names, const char *before, const char *word,
			 const char *after, struct error *err)
{
	__autofree char *pattern = xasprintf("%s%s%s", before, word, after);

	vec_for_each(name, names) {
		if (glob_matches(pattern, *name)) {
			error_append(err, "; did you mean '%s'?", pattern);
			return true;
		}
	}
	return false;
}

static int add_glob(const struct resolver *resolver, const char *pattern)
{
	__cleanup(string_vec_free) string_vec names = {};
	const struct stored *file = resolver->parser->machine->stored;
	const char *colon = strrchr(pattern, ':');
	size_t before = resolver->events->len;
	int ret = machine_list_events(resolver->parser->machine, &names, resolver->err);

	for (size_t i = 0; !ret && i < names.len; i++)
		if (glob_matches(pattern, names.at[i]))
			ret = file ? add_stored_named(resolver, names.at[i]) :
				     add_tracepoint(resolver, names.at[i], resolver->err);
	if (ret || resolver->events->len > before)
		return ret;
	if (file)
		return stored_lacks(file, pattern, resolver->err);
	error_set(resolver->err, STATUS_USAGE, "no event matches %s", pattern);
	if (!suggest_glob(&names, "*:", colon ? colon + 1 : pattern, "", resolver->err))
		error_append(resolver->err, "; see kscope list");
	return -EINVAL;
}

/* The nearest event by its whole name or, as the system may be wrong or missing, by its own. */
static const char *nearest_event(const struct event_parser *parser, const string_vec *names,
				 const char *typed)
{
	const char *colon = strrchr(typed, ':'), *by_name = NULL;
	struct nearest whole = { .word = typed }, own = { .word = colon ? colon + 1 : typed };

	for (const char *const *name = parser->profilers; name && *name; name++)
		nearest_offer(&whole, *name);
	vec_for_each(name, names) {
		const char *previous = own.best;

		nearest_offer(&whole, *name);
		nearest_offer(&own, strchr(*name, ':') + 1);
		if (own.best != previous)
			by_name = *name;
	}
	return own.best && (!whole.best || own.distance < whole.distance) ? by_name : whole.best;
}

/* tracefs spells sched:sched_switch as sched/sched_switch, which splits as a source and a filter. */
static const char *event_at_path(const string_vec *names, const struct grammar_entry *entry)
{
	__autofree char *joined = xasprintf("%s:%s", entry->source.text, entry->filter.text ?: "");

	vec_for_each(name, names)
		if (streq(*name, joined))
			return *name;
	return NULL;
}

static void suggest_event(const struct resolver *resolver, const string_vec *names,
			  const struct grammar_entry *entry)
{
	const char *source = entry->source.text, *colon = strchrnul(source, ':');
	const char *name = colon + (*colon == ':'), *prefix = probe_nearest_prefix(source);
	const char *best = event_at_path(names, entry);
	__autofree char *system = xstrndup(source, colon - source);
	struct error *err = resolver->err;

	if (!best && !name[0] && suggest_glob(names, "", system, ":*", err))
		return;
	best = best ?: nearest_event(resolver->parser, names, source);
	if (prefix)
		error_append(err, "; did you mean %s%s?", prefix, name);
	else if (strchr(source, ' '))
		error_append(err, "; put commas between events, and slashes around a filter");
	else if (best)
		error_append(err, "; did you mean %s?", best);
	else
		error_append(err, "; see kscope list");
}

static int unknown_event(const struct resolver *resolver, const struct grammar_entry *entry)
{
	__cleanup(string_vec_free) string_vec names = {};
	int ret = machine_list_events(resolver->parser->machine, &names, resolver->err);

	if (ret)
		return ret;
	error_set(resolver->err, STATUS_USAGE, "no such event %s", entry->source.text);
	suggest_event(resolver, &names, entry);
	return -EINVAL;
}

static bool names_profiler(const struct event_parser *parser, const char *source)
{
	for (const char *const *name = parser->profilers; name && *name; name++)
		if (streq(*name, source))
			return true;
	return false;
}

static int add_profiler(const struct resolver *resolver, const char *name)
{
	name_event(add_event(resolver, EVENT_PROFILER), name, name);
	return 0;
}

static int add_stored_source(const struct resolver *resolver, const char *source)
{
	int ret = add_stored_named(resolver, source);

	if (ret != -ENOENT)
		return ret;
	if (names_profiler(resolver->parser, source))
		return add_profiler(resolver, source);
	if (strpbrk(source, "*?["))
		return add_glob(resolver, source);
	return stored_lacks(resolver->parser->machine->stored, source, resolver->err);
}

static int add_source(const struct resolver *resolver, const struct grammar_entry *entry)
{
	__autoerror struct error not_tracepoint = {};
	const char *source = entry->source.text;
	enum event_kind kind = probe_kind(source);
	int ret;

	if (resolver->parser->machine->stored)
		return add_stored_source(resolver, source);
	ret = add_tracepoint(resolver, source, &not_tracepoint);
	if (!ret)
		return 0;
	if (kind != EVENT_TRACEPOINT)
		return probe_parse(add_event(resolver, kind), resolver->parser->machine, source,
				   resolver->err);
	if (names_profiler(resolver->parser, source))
		return add_profiler(resolver, source);
	if (strpbrk(source, "*?["))
		return add_glob(resolver, source);
	if (ret == -ENOENT)
		return unknown_event(resolver, entry);
	return error_system(resolver->err, ret, "%s", not_tracepoint.text);
}

/* Returns 1 for an entry, or 0 at the end. */
static int add_entry(const struct resolver *resolver, struct grammar *grammar)
{
	__cleanup(grammar_entry_free) struct grammar_entry entry = {};
	size_t first = resolver->events->len;
	struct error *err = resolver->err;
	int split = grammar_next(grammar, &entry, err);
	int ret;

	if (!entry.source.text)
		return split;
	/* A wrong source, such as a mistyped path, is often why the rest cannot be split. */
	ret = add_source(resolver, &entry);
	if (!ret && resolver->events->len > EVENTS_MAX)
		ret = error_usage(err, "too many events; the limit is %d", EVENTS_MAX);
	if (ret)
		return err->status == STATUS_USAGE ?
			       grammar_blame(grammar, &entry.source, ret, err) :
			       ret;
	if (split < 0)
		return split;

	for (size_t i = first; !ret && i < resolver->events->len; i++) {
		struct event *event = resolver->events->at[i];

		expr_scope_add_task(&event->scope);
		ret = attributes_apply(event, grammar, &entry, err) ?:
			      filter_apply(event, grammar, &entry.filter, err);
	}
	return ret ?: 1;
}

int events_parse(const struct event_parser *parser, const char *text, unsigned int stage,
		 event_vec *events, struct error *err)
{
	struct resolver resolver = { parser, stage, events, err };
	struct grammar grammar = { .text = text, .is_directory = is_directory };
	__autovec string_vec paths = {};
	size_t before = events->len;
	int ret;

	if (parser->machine->stored) {
		vec_for_each(event, &parser->machine->stored->events)
			if (strstr((*event)->source, "@\""))
				vec_push(&paths, strstr((*event)->source, "@\"") + 2);
		grammar.paths = &paths;
	}
	do
		ret = add_entry(&resolver, &grammar);
	while (ret > 0);
	if (!ret && events->len == before)
		return error_usage(
			err, "the list of events is empty; name one, such as sched:sched_switch");
	if (!ret)
		probes_order(events);
	return ret;
}
