// SPDX-License-Identifier: GPL-2.0-only
/* From a command line to a tree of devices. */
#include "core/device_private.h"

#include <kscope/sampling.h>
#include "aggregate/plan.h"
#include "aggregate/table.h"
#include "cli/cmdline.h"
#include "core/monitor.h"
#include "event/grammar.h"
#include "event/stored.h"
#include "perf/sampling.h"
#include "probe/probe.h"
#include "probe/python_probes.h"
#include "report/report.h"

#define NESTING_MAX 8

static int prepare(struct device *device, const struct cmdline *cmdline, struct error *err);

static struct device *device_new(struct context *context, struct device *parent)
{
	struct device *device = NEW(struct device);

	device->context = context;
	device->parent = parent;
	device->number = parent ? ++context->nr_children : (context->nr_children = 0);
	return device;
}

/* Splits @text in place at the spaces that are outside quotes. */
static void split_words(char *text, word_vec *words)
{
	for (char *at = text; *(at += strspn(at, " "));) {
		char quote = 0, *word = at;
		bool last;

		for (; *at && (quote || *at != ' '); at++)
			if (quote ? *at == quote : *at == '"' || *at == '\'')
				quote = quote ? 0 : *at;
		last = !*at;
		*at = '\0';
		/* As a shell would, remove the quotes around a whole word. */
		if (at - word >= 2 && strchr("\"'", *word) && strchr(word + 1, *word) == at - 1) {
			at[-1] = '\0';
			word++;
		}
		vec_push(words, word);
		at += !last;
	}
}

/* All devices share the target, so --ptrace on one source applies to the whole run. */
static int share_options(const struct device *parent, struct common_options *options,
			 struct error *err)
{
	const struct common_options *above = parent->dev.options;
	struct context *context = parent->context;

	if (options->target.no_inherit && context->target.follow)
		return error_usage(err, "--no-inherit holds for the whole run; give it outside -e");
	options->target.cpus = above->target.cpus;
	options->output.verbosity += above->output.verbosity;
	context->target.ptrace |= options->target.ptrace && context->target.follow;
	if (options->target.ptrace && !context->target.ptrace)
		output_warn(
			context->output,
			"--ptrace is ignored: it follows -p or a command, without --no-inherit");
	return 0;
}

static int add_source(struct device *parent, const struct event *event, struct error *err)
{
	struct device *source = device_new(parent->context, parent);
	const struct monitor *monitor = monitor_find(event->name);
	__autovec word_vec words = {};
	int depth = 0, r;

	vec_push(&parent->children, source);
	for (const struct device *above = parent; above; above = above->parent)
		if (++depth > NESTING_MAX)
			return error_usage(err, "profilers may be nested at most %d deep",
					   NESTING_MAX);

	if (monitor->default_export || monitor->needs & NEEDS_BPF)
		return error_usage(err,
				   "%s makes one result of a whole run, and has no events to give; "
				   "for samples use profile, and for waits task-state",
				   monitor->name);

	source->cmdline_text = xstrdup(event->filter_text ?: "");
	split_words(source->cmdline_text, &words);
	r = cmdline_parse_source(monitor, &words, &source->cmdline, err);
	r = r ?: share_options(parent, &source->cmdline->options, err);
	r = r ?: prepare(source, source->cmdline, err);
	if (r < 0)
		error_prefix(err, "in the source %s", event->name);
	return r;
}

static int configure_stack(struct device *device, struct event *event, struct error *err)
{
	const struct prof_dev *dev = &device->dev;
	const struct callchain_defaults defaults = {
		.all_events = device->context->has_exports && !device->parent &&
			      !monitor_makes_timeline(dev->monitor),
		.kernel_only = dev->monitor->flags & MONITOR_KERNEL_STACKS,
	};
	int r = callchain_configure(event, &dev->options->callchain, &defaults, err);

	/* Without kernel or user frames, an export still has a frame for each task. */
	if (event_has_stack(event) || event->sampling.address || defaults.all_events ||
	    dev->options->callchain.all_events)
		machine_want_stacks(dev->machine, dev->options->callchain.inlines);
	return r;
}

/* Takes in the entries of `listed` from @first on. */
static int adopt_events(struct device *device, size_t first, struct error *err)
{
	int r = 0;

	for (size_t i = first; r == 0 && i < device->listed.len; i++) {
		struct event *event = device->listed.at[i];

		if (event->kind != EVENT_PROFILER) {
			vec_push(&device->dev.events, event);
			vec_push(&device->captured, event);
			r = configure_stack(device, event, err);
		} else if (device->dev.monitor->flags & MONITOR_SOURCES) {
			r = add_source(device, event, err);
		} else {
			r = error_usage(err,
					"%s cannot take a profiler as an event; name tracepoints, "
					"which kscope list %s may find",
					device->dev.monitor->name, event->name);
		}
	}
	return r;
}

int prof_dev_add_events(struct prof_dev *dev, const char *list, unsigned int stage,
			struct error *err)
{
	__autofree const char **sources = monitor_sources();
	struct event_parser parser = { dev->machine, sources };
	struct device *device = to_device(dev);
	size_t first = device->listed.len;
	int r = events_parse(&parser, list, stage, &device->listed, err);

	return r < 0 ? r : adopt_events(device, first, err);
}

int prof_dev_add_tracepoint(struct prof_dev *dev, const char *name, const char *filter,
			    struct event **event, struct error *err)
{
	__autofree char *list = xasprintf("%s/%s/", name, filter ?: "");
	int r;

	if (filter && grammar_find(filter, '/'))
		return error_usage(err, "the filter '%s' has a / outside quotes", filter);
	r = prof_dev_add_events(dev, list, 0, err);
	if (r == 0)
		*event = *vec_last(&dev->events);
	return r;
}

int prof_dev_add_sampled(struct prof_dev *dev, const char *name, const struct sampling *sampling,
			 struct error *err)
{
	struct device *device = to_device(dev);

	return adopt_events(device,
			    sampled_event_new(name, sampling, dev->machine, &device->listed)->index,
			    err);
}

int prof_dev_add_probe(struct prof_dev *dev, struct probe_request *request, struct event **event,
		       struct error *err)
{
	struct device *device = to_device(dev);
	int r = probe_event_new(request, dev->machine, &device->listed, err);

	*event = *vec_last(&device->listed);
	/* The run has begun. */
	if (device->printers) {
		device->printers = xreallocarray(device->printers, device->listed.len,
						 sizeof(*device->printers));
		device->printers[(*event)->index] = NULL;
	}
	return r ?: adopt_events(device, (*event)->index, err);
}

int prof_dev_add_tagged(struct prof_dev *dev, u64 tag, struct event **event, struct error *err)
{
	struct stored_event *stored = stored_find_tagged(dev->machine->stored, tag);
	struct device *device = to_device(dev);
	int r;

	*event = NULL;
	if (!stored)
		return 0;
	r = events_add_stored(dev->machine, stored, &device->listed, err);
	if (r < 0)
		return r;
	*event = *vec_last(&device->listed);
	return adopt_events(device, (*event)->index, err);
}

const char *prof_dev_program(struct prof_dev *dev)
{
	return to_device(dev)->context->program;
}

void prof_dev_watch_all_cpus(struct prof_dev *dev)
{
	to_device(dev)->wants_all_cpus = true;
}

static bool any_wants_all_cpus(const struct device *device)
{
	vec_for_each(child, &device->children)
		if (any_wants_all_cpus(*child))
			return true;
	return device->wants_all_cpus;
}

static void keep_narrow(struct device *device)
{
	struct perf_cpu_map *cpus = device->context->target.cpus;

	vec_for_each(child, &device->children)
		keep_narrow(*child);
	device->narrow = device->context->target;
	device->narrow.cpus = perf_cpu_map__get(cpus);
	device->narrow.chosen = NULL;
	if (device->wants_all_cpus)
		return;
	device->dev.target = &device->narrow;
	vec_for_each(event, &device->captured) {
		struct perf_cpu_map *shared = cpus_intersect((*event)->cpus ?: cpus, cpus);

		if (shared) {
			perf_cpu_map__put((*event)->cpus);
			(*event)->cpus = shared;
		}
	}
}

/* All devices open their events on the run's CPUs, so those that keep to -C get a cpus=. */
static void widen_target(struct device *root)
{
	struct target *target = &root->context->target;

	keep_narrow(root);
	perf_cpu_map__put(target->cpus);
	target->cpus = machine_cpus(root->context->machine);
	perf_cpu_map__put(TAKE(target->chosen));
}

static void give_hints(const struct prof_dev *dev)
{
	bool keyed = false;

	vec_for_each(event, &dev->events)
		keyed |= event_attribute(*event, ATTR_KEY) != NULL;
	if (keyed && dev->plan && dev->monitor->event_template &&
	    !strstr(dev->monitor->event_template, "key="))
		output_hint(dev->output, "%s does not group by key=", dev->monitor->name);
}

static void check_events(struct device *device)
{
	struct output *output = device->context->output;
	__cleanup(writer_free) struct writer names = {};

	vec_for_each(each, &device->dev.events) {
		__cleanup(perf_cpu_map__putp) struct perf_cpu_map *cpus = NULL;
		const struct event *event = *each;

		writer_printf(&names, "%s%s", names.len ? "," : "", event->full_name);
		output->shared |= event->exec != NULL;
		vec_for_each(omission, probe_omissions(event))
			output_warn(output, "%s: %s", event->full_name, *omission);
		cpus = event->cpus ? cpus_intersect(event->cpus, device->dev.target->cpus) : NULL;
		if (event->cpus && !cpus)
			output_gap(output, "%s is never seen: cpus=%s names no CPU that is watched",
				   event->full_name, event_attribute(event, ATTR_CPUS));
	}
	output_notice(output, "%s watches %s", device->dev.monitor->name, writer_text(&names));
}

/* One device follows the interpreter's calls for all of them. */
static int add_python_probes(struct device *device, struct error *err)
{
	const struct prof_dev *dev = &device->dev;
	size_t first = device->listed.len;
	int r;

	if (!dev->options->callchain.python || dev->machine->stored ||
	    dev->machine->has_python_probes)
		return 0;
	machine_want_stacks(dev->machine, dev->options->callchain.inlines);
	r = python_probes_open(dev->machine, dev->target, device->context->program, &device->listed,
			       &device->python, err);
	while (first < device->listed.len)
		vec_push(&device->captured, device->listed.at[first++]);
	return r;
}

/* Without -e, a profiler that needs events takes all of a file's. */
static int add_stored_events(struct prof_dev *dev, struct error *err)
{
	struct device *device = to_device(dev);

	return events_add_all_stored(dev->machine, &device->listed, err) ?:
		       adopt_events(device, 0, err);
}

static int prepare(struct device *device, const struct cmdline *cmdline, struct error *err)
{
	const struct monitor *monitor = cmdline->monitor;
	struct context *context = device->context;
	struct prof_dev *dev = &device->dev;
	int r = 0;

	*dev = (struct prof_dev){
		.monitor = monitor,
		.options = &cmdline->options,
		.words = &cmdline->words,
		.command = &cmdline->command,
		.state = cmdline->state,
		.target = &context->target,
		.machine = context->machine,
		.output = context->output,
		.is_source = device->parent,
		.plan = monitor->flags & MONITOR_PLAN ? plan_new(cmdline->options.max_keys) : NULL,
	};
	if (monitor->flags & MONITOR_LIVE_ONLY && (context->replay || context->recorder))
		return error_usage(
			err, "%s reads the running kernel's counters, which no recording holds; %s",
			monitor->name,
			context->replay ? "to count a file's events, use stat" :
					  "keep its output with -o");
	context->order.strict |= dev->options->order || (monitor->flags & MONITOR_ORDERED);
	for (size_t stage = 0; r == 0 && stage < dev->options->events.len; stage++)
		r = prof_dev_add_events(dev, dev->options->events.at[stage], stage, err);
	if (r == 0 && monitor->flags & MONITOR_EVENTS && !dev->options->events.len)
		r = add_stored_events(dev, err);
	device->opened = r == 0;
	if (r == 0 && monitor->open)
		r = monitor->open(dev, err);
	if (r == 0 && dev->plan)
		r = plan_finish(dev->plan, err);
	if (r == 0)
		r = add_python_probes(device, err);
	if (r < 0)
		return r;

	dev->exports_itself &= !dev->is_source;
	check_events(device);
	give_hints(dev);
	device->printers = xcalloc(device->listed.len, sizeof(*device->printers));
	if (!dev->profile.event)
		dev->profile.event = dev->events.len == 1 ? dev->events.at[0]->full_name : "events";
	if (dev->plan) {
		dev->table = table_new(dev->plan);
		context->output->shared |= dev->plan->needs_samples != NULL;
	}
	if (monitor->report)
		device->report = report_new(context->output, monitor->name);
	return 0;
}

int device_prepare(struct context *context, const struct cmdline *cmdline, struct device **device,
		   struct error *err)
{
	int r;

	*device = device_new(context, NULL);
	r = prepare(*device, cmdline, err);
	if (r == 0 && any_wants_all_cpus(*device))
		widen_target(*device);
	return r;
}
