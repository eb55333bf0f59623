// SPDX-License-Identifier: GPL-2.0-only
#include "event/attribute.h"

#include "event/endpoint.h"
#include "event/event.h"

const struct attribute_spec attribute_specs[NR_ATTRS] = {
	[ATTR_ALIAS] = { "alias", "NAME", "Show this name in place of the event's" },
	[ATTR_COMM] = { "comm", "EXPR", "Text for the COMM column" },
	[ATTR_CPUS] = { "cpus", "LIST", "Watch the event only on these CPUs" },
	[ATTR_EXEC] = { "exec", "EXPR", "Evaluate this at each hit, for its effects" },
	[ATTR_INDEX] = { "index", "FIELD", "The field to index" },
	[ATTR_KEY] = { "key", "EXPR", "What to group or pair hits by" },
	[ATTR_MAX_STACK] = { "max-stack", "N", "Record call stacks of at most N frames" },
	[ATTR_NUM] = { "num", "EXPR", "The value whose distribution is wanted" },
	[ATTR_PRINTKEY] = { "printkey", "EXPR", "Print the variable key in a form of your own" },
	[ATTR_PTR] = { "ptr", "EXPR", "The address that is allocated or freed" },
	[ATTR_PULL] = { "pull", "SOURCE", "Take the hits from another kscope" },
	[ATTR_PUSH] = { "push", "TARGET", "Send the hits to another kscope" },
	[ATTR_ROLE] = { "role", "EXPR", "Bit 0: may start a pair; bit 1: may end one" },
	[ATTR_SIZE] = { "size", "EXPR", "The number of bytes allocated" },
	[ATTR_STACK] = { "stack", NULL, "Record call stacks" },
	[ATTR_TOP_ADD] = { "top-add", "EXPR", "Add a column that sums this" },
	[ATTR_TOP_BY] = { "top-by", "EXPR", "Add a column that sums this, and sort by it" },
	[ATTR_TRIGGER] = { "trigger", NULL, "Report at each hit" },
	[ATTR_UNTRACED] = { "untraced", NULL, "Never pair the event; show it as context" },
	[ATTR_VM] = { "vm", "UUID", "The guest that pulled hits come from" },
};

static bool spells(const char *typed, size_t len, const char *name)
{
	if (strlen(name) != len)
		return false;
	for (size_t i = 0; i < len; i++)
		if (name[i] != (typed[i] == '_' ? '-' : typed[i]))
			return false;
	return true;
}

enum attribute_id attribute_find(const char *name, size_t len)
{
	enum attribute_id id = 0;

	while (id < NR_ATTRS && !spells(name, len, attribute_specs[id].name))
		id++;
	return id;
}

static int unknown_attribute(const struct token_pair *typed, bool follows_expression,
			     struct error *err)
{
	struct nearest nearest = { .word = typed->name.text };

	for (size_t id = 0; id < NR_ATTRS; id++)
		nearest_offer(&nearest, attribute_specs[id].name);
	error_set(err, STATUS_USAGE, "no such attribute '%s'", typed->name.text);
	nearest_suggest(&nearest, "", err);
	if (strchr(typed->name.text, ':'))
		error_append(err, "\nPut a comma between two events.");
	else if (follows_expression)
		error_append(
			err,
			"\nA '/' ends a filter or value: put a division in parentheses, and a path in quotes.");
	else if (strpbrk(typed->name.text, "<>!~&") ||
		 (typed->value.text && typed->value.text[0] == '='))
		error_append(err, "\nA filter goes after the first '/': EVENT/FILTER/ATTRIBUTE/");
	return -EINVAL;
}

static int check_form(const struct attribute_spec *spec, const char *value, struct error *err)
{
	bool takes_path =
		spec == &attribute_specs[ATTR_PUSH] || spec == &attribute_specs[ATTR_PULL];

	if (!spec->value_hint && value)
		return error_usage(err, "%s takes no value", spec->name);
	if (spec->value_hint && (!value || !value[0]))
		return error_usage(err, "%s needs a value; write %s=%s%s", spec->name, spec->name,
				   spec->value_hint, takes_path ? ", and a path in quotes" : "");
	if (value && value[0] == '=')
		return error_usage(
			err,
			"%s= is an attribute here; a filter goes after the first '/': EVENT/FILTER/",
			spec->name);
	return 0;
}

/* Other values mean something only to a profiler, which checks those that it uses. */
static int take_value(struct event *event, enum attribute_id id, const char *value,
		      struct error *err)
{
	__cleanup(endpoints_free) endpoint_vec endpoints = {};
	s64 depth;

	switch (id) {
	case ATTR_CPUS:
		perf_cpu_map__put(TAKE(event->cpus));
		return cpus_parse(value, &event->cpus, err);
	case ATTR_MAX_STACK:
		return parse_integer(value, 0, PERF_MAX_STACK_DEPTH, &depth, err);
	case ATTR_PULL:
	case ATTR_PUSH:
		if (!event->format)
			return error_usage(err, "a profiler's samples cannot travel; put the "
						"attribute on its own events");
		*(id == ATTR_PULL ? &event->pulled : &event->pushed) = true;
		return endpoints_parse(value, &endpoints, err);
	default:
		return 0;
	}
}

static int apply(struct event *event, const struct grammar *grammar, const struct token_pair *typed,
		 bool follows_expression, struct error *err)
{
	enum attribute_id id = attribute_find(typed->name.text, strlen(typed->name.text));
	const char *value = typed->value.text;
	int ret = id == NR_ATTRS ? unknown_attribute(typed, follows_expression, err) :
				   check_form(&attribute_specs[id], value, err);

	if (ret)
		return grammar_blame(grammar, &typed->name, ret, err);
	ret = take_value(event, id, value, err);
	if (ret) {
		error_prefix(err, "%s=", attribute_specs[id].name);
		return grammar_blame(grammar, &typed->value, ret, err);
	}
	vec_push(&event->attributes, { id, xstrdup(value ?: "") });
	return 0;
}

int attributes_apply(struct event *event, const struct grammar *grammar,
		     const struct grammar_entry *entry, struct error *err)
{
	bool follows_expression = entry->filter.text;
	const char *exec;
	int ret;

	vec_for_each(typed, &entry->attributes) {
		ret = apply(event, grammar, typed, follows_expression, err);
		if (ret)
			return ret;
		follows_expression = typed->value.text;
	}
	if (event_attribute(event, ATTR_VM) && !event->pulled)
		return error_usage(err, "vm= is about pulled hits; add pull=SOURCE to %s",
				   event->full_name);
	exec = event_attribute(event, ATTR_EXEC);
	ret = exec ? event_compile(event, exec, &event->exec, err) : 0;
	if (ret)
		error_prefix(err, "exec= of %s", event->full_name);
	return ret;
}
