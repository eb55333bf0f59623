// SPDX-License-Identifier: GPL-2.0-only
#include "event/event.h"

#include <event-parse.h>

#include "perf/counters.h"
#include "probe/probe.h"
#include "probe/probe_predefined.h"
#include "probe/registers.h"
#include "perf/sampling.h"
#include "event/stored.h"
#include "perf/sample_filter.h"

static void event_free(struct event *event)
{
	vec_for_each(attribute, &event->attributes)
		free(attribute->value);
	vec_free(&event->attributes);
	vec_free(&event->code_fields);
	perf_cpu_map__put(event->cpus);
	expr_freep(&event->exec);
	expr_freep(&event->filter);
	expr_scope_free(&event->scope);
	probe_free(event->probe);
	sample_filter_free(event->sampling.filter);
	counters_free(event->sampling.counters);
	free(event->filter_text);
	free(event->source);
	free(event->full_name);
	free(event->name);
	free(event);
}

void events_free(event_vec *events)
{
	vec_for_each(event, events)
		event_free(*event);
	vec_free(events);
}

const char *event_attribute(const struct event *event, enum attribute_id id)
{
	const char *value = NULL;

	vec_for_each(attribute, &event->attributes)
		if (attribute->id == id)
			value = attribute->value;
	return value;
}

const char *event_label(const struct event *event)
{
	return event_attribute(event, ATTR_ALIAS) ?: event->name;
}

bool event_is_users_kprobe(const struct event *event)
{
	return event->kind == EVENT_TRACEPOINT && (tep_find_field(event->format, "__probe_ip") ||
						   tep_find_field(event->format, "__probe_func"));
}

void event_drop_stack(struct event *event)
{
	event->stack = (struct stack_request){};
}

void event_set_stack(struct event *event, const struct stack_request *stack)
{
	event->stack = *stack;
}

void event_set_user_stack(struct event *event, enum user_unwind method)
{
	event->stack.user = method;
}

void event_watch_all_tasks(struct event *event)
{
	event->all_tasks = true;
	event->next_task = NULL;
}

struct expr *event_take_filter(struct event *event)
{
	free(TAKE(event->filter_text));
	event->kernel_filter = false;
	return TAKE(event->filter);
}

void event_watch_subject(struct event *event)
{
	event->about = tep_find_field(event->format, "pid");
	event->only_about = event->about;
}

void event_set_cpus(struct event *event, struct perf_cpu_map *cpus)
{
	perf_cpu_map__get(cpus);
	perf_cpu_map__put(event->cpus);
	event->cpus = cpus;
}

void event_want_flags(struct event *event)
{
	event->reads_flags = true;
}

void event_sample_registers(struct event *event, u64 mask)
{
	event->registers = mask;
}

void event_want_count(struct event *event)
{
	event->reads_count = true;
	/* Either would have it taken on whole CPUs, and count the hits of other tasks. */
	event->about = NULL;
	event->at_exit = false;
}

int event_compile(struct event *event, const char *text, struct expr **expr, struct error *err)
{
	int ret = expr_compile(&event->scope, text, expr, err);

	if (!ret && expr_reads(*expr, EXPR_REGISTER))
		event->registers = event->registers ?: registers_mask();
	if (!ret && expr_reads(*expr, EXPR_COMPAT))
		event->wants_abi = true;
	if (!ret && event_text_reads_flags(text))
		event->reads_flags = true;
	return ret;
}

int event_select(struct event *event, struct machine *machine, struct perf_event_attr *attr,
		 struct error *err)
{
	attr->config1 = 0;
	attr->config2 = 0;
	attr->sample_type |= event->reads_count ? PERF_SAMPLE_READ : 0;
	if (event->probe)
		return probe_select(event, machine, attr, err);
	if (event->kind == EVENT_SAMPLED) {
		sampling_select(&event->sampling, attr);
		return 0;
	}
	attr->type = PERF_TYPE_TRACEPOINT;
	attr->config = event->format->id;
	return 0;
}

int event_write_format(const struct event *event, struct writer *out, struct error *err)
{
	if (event->stored)
		writer_string(out, event->stored->format ?: "");
	else if (event->kind == EVENT_TRACEPOINT || probe_is_predefined(event))
		return tracefs_write_format(event->format->system, event->format->name, out, err);
	else if (event->probe)
		probe_write_format(event, event->name, out);
	return 0;
}
