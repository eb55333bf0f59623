// SPDX-License-Identifier: GPL-2.0-only
#include "event/filter.h"

#include "event/attribute.h"
#include "event/event.h"
#include "probe/probe.h"
#include "probe/probe_predefined.h"
#include "probe/registers.h"

static bool has_assignment(const char *text)
{
	for (const char *at = text; (at = grammar_find(at, '=')); at++)
		if (at[1] != '=' && (at == text || !strchr("=!<>", at[-1])))
			return true;
	return false;
}

/* C would accept `pid=5` as a test that always holds, and `key=id` too if there is a field `key`. */
static int check_is_test(const struct event *event, const char *text, struct error *err)
{
	size_t len = strcspn(text, "= ");
	bool assigns = has_assignment(text);
	bool is_attribute = attribute_find(text, len) != NR_ATTRS;
	__autofree char *name = xstrndup(text, len);
	bool is_variable = expr_scope_has(&event->scope, name);

	if (is_attribute && !is_variable && (assigns || !text[len]))
		return error_usage(
			err,
			"%.*s is an attribute, but stands where the filter goes; write %s//%s/",
			(int)len, text, event->source, text);
	if (!assigns)
		return 0;
	error_set(err, STATUS_USAGE, "the filter of %s assigns with =; use == to compare",
		  event->full_name);
	if (is_attribute)
		error_append(err, ", or write %s//%s/ for the attribute", event->source, text);
	return -EINVAL;
}

static int compile_as_c(struct event *event, struct expr **expr, struct error *err)
{
	int ret = event_compile(event, event->filter_text, expr, err);

	if (ret)
		error_prefix(err, "bad filter for %s", event->full_name);
	return ret;
}

static bool is_in_tracefs(const struct event *event)
{
	if (event->stored)
		return event->kind == EVENT_TRACEPOINT ||
		       probe_kind(event->full_name) == EVENT_TRACEPOINT;
	return !event->probe || probe_is_predefined(event);
}

int filter_apply(struct event *event, const struct grammar *grammar, const struct token *filter,
		 struct error *err)
{
	__autoerror struct error not_ftrace = {};
	int ret;

	if (!filter->text)
		return 0;
	event->filter_text = xstrdup(filter->text);
	if (event->kind == EVENT_PROFILER)
		return 0;
	ret = check_is_test(event, filter->text, err);
	if (ret)
		return grammar_blame(grammar, filter, ret, err);

	ret = expr_compile_ftrace(&event->scope, filter->text, &event->filter, &not_ftrace);
	/* The kernel knows nothing of a probe's variables. */
	event->kernel_filter = is_in_tracefs(event) && (!ret || ret == -EOPNOTSUPP);
	if (!ret && expr_reads(event->filter, EXPR_REGISTER))
		event->registers = event->registers ?: registers_mask();
	return !ret || event->kernel_filter ? 0 : compile_as_c(event, &event->filter, err);
}

int event_filter_error(struct event *event, struct error *err)
{
	__cleanup(expr_freep) struct expr *expr = NULL;

	if (!event_compile(event, event->filter_text, &expr, err))
		return error_usage(
			err, "the kernel refuses the filter '%s' of %s, and only it could run that",
			event->filter_text, event->full_name);
	error_prefix(err, "the kernel refuses the filter of %s, and it is not an expression either",
		     event->full_name);
	return -EINVAL;
}
