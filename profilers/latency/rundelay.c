// SPDX-License-Identifier: GPL-2.0-only
/* How long runnable tasks wait for a CPU. While a task runs, it has a mark. */
#include <inttypes.h>

#include <kscope/intervals.h>

#include "chain.h"

struct rundelay {
	struct chain chain;
	const char *comms;

	struct latency_class class; /* for intervals */
};

/* The places in dev->events of the switches that take a task off its CPU, and put it on one. */
struct switches {
	size_t out, in;
};

static const struct option_spec options[] = {
	OPTION_STRING(struct rundelay, comms, "filter", "COMMS",
		      "Only tasks with these names, such as 'nginx,java*'"),
	OPTION_STRING(struct chain, key, "key", "EXPR", "Always the thread", .letter = 'k'),
	LATENCY_OPTIONS,
	LATENCY_DETAIL_OPTIONS,
	{},
};

static bool is_traced(const struct event *event, const char *name)
{
	return chain_traces(event) && streq(event->full_name, name);
}

static size_t count_traced(const struct prof_dev *dev, const char *name)
{
	size_t count = 0;

	vec_for_each(event, &dev->events)
		count += is_traced(*event, name);
	return count;
}

static int check_event(struct prof_dev *dev, const struct event *event, struct error *err)
{
	size_t most =
		is_traced(event, SCHED_SWITCH) ? 2 :
		is_traced(event, sched_wakeup_event(dev)) || is_traced(event, SCHED_WAKEUP_NEW) ?
						 1 :
						 0;

	if (!chain_traces(event))
		return 0;
	if (count_traced(dev, event->full_name) <= most)
		return chain_check_thread_key(event_attribute(event, ATTR_KEY), err);
	return error_usage(err,
			   "rundelay pairs -e 'sched:sched_wakeup*," SCHED_SWITCH
			   "' with -e " SCHED_SWITCH "; leave %s out, or mark it as %s//untraced/",
			   event->full_name, event->source);
}

static int complete_events(struct prof_dev *dev, struct error *err)
{
	const char *const needed[] = { sched_wakeup_event(dev), SCHED_WAKEUP_NEW, SCHED_SWITCH };
	bool has_births;
	int r = sched_require_events(dev, &has_births, err);

	for (size_t i = 0; r == 0 && i < dev->events.len; i++)
		r = check_event(dev, dev->events.at[i], err);
	for (size_t i = 0; r == 0 && i < ARRAY_SIZE(needed); i++)
		if (!count_traced(dev, needed[i]) &&
		    (has_births || !streq(needed[i], SCHED_WAKEUP_NEW)))
			r = prof_dev_add_events(dev, needed[i], 0, err);
	return r;
}

static struct switches find_switches(const struct prof_dev *dev)
{
	struct switches found = { SIZE_MAX };

	for (size_t i = 0; i < dev->events.len; i++)
		if (is_traced(dev->events.at[i], SCHED_SWITCH))
			found = (struct switches){ MIN(found.out, i), i };
	return found;
}

static int add_start(struct prof_dev *dev, size_t place, struct pair_steps_text steps,
		     const char *comm, struct error *err)
{
	const struct rundelay *rundelay = dev->state;
	__autofree char *tag = xasprintf("%zu", place), *named = NULL, *start_if = NULL;
	int r = sched_comm_test(rundelay->comms, comm, &named, err);

	if (r < 0)
		return r;
	start_if = xasprintf("%s && %s", steps.start_if, named);
	steps.start_if = start_if;
	steps.tag = tag;
	return latency_add_rule(dev, dev->events.at[place], &(struct latency_rule){ steps }, NULL,
				err);
}

/* If @whole, every switch is seen, and so whatever is pending is still true. */
static int add_wakeups(struct prof_dev *dev, bool whole, struct error *err)
{
	/* A wake-up changes nothing for a task that is running, or is waiting already. */
	struct pair_steps_text steps = {
		.key = "pid",
		.start_if = whole ? "!_pending && pid != common_pid" : "pid != common_pid",
	};
	int r = 0;

	for (size_t i = 0; r == 0 && i < dev->events.len; i++) {
		struct event *event = dev->events.at[i];

		if (!is_traced(event, sched_wakeup_event(dev)) &&
		    !is_traced(event, SCHED_WAKEUP_NEW))
			continue;
		event_watch_subject(event);
		r = add_start(dev, i, steps, "comm", err);
	}
	return r;
}

static int add_switch_in(struct prof_dev *dev, size_t place, bool whole, struct error *err)
{
	__autofree char *kind = xasprintf("_tag * %" PRIu64 " + %zu", chain_kind(1, 0), place);
	__autofree char *on_cpu = latency_watch_all_cpus(dev);
	__autofree char *pair_if = xasprintf("_tag >= 0 && %s", on_cpu);
	struct latency_rule rule = {
		{ .key = "next_pid",
		  .end_if = "1",
		  .pair_if = pair_if,
		  .start_if = whole ? "_key" : NULL,
		  .tag = "-1" },
		.kind = kind,
		.comm = "next_comm",
	};

	sched_watch_switch_in(dev->events.at[place]);
	return latency_add_rule(dev, dev->events.at[place], &rule, NULL, err);
}

static bool sees_every_hit(const struct event *event)
{
	return !event->filter_text && !event->cpus;
}

/* The rows of a recording of intervals go by the events that would have begun and ended them. */
static const char *start_name(u64 start)
{
	return start == START_WAKEUP ? SCHED_WAKEUP :
	       start == START_BIRTH  ? SCHED_WAKEUP_NEW :
				       SCHED_SWITCH;
}

static void interval_cells(struct prof_dev *dev, struct report *report, u64 kind)
{
	__autofree char *both =
		xasprintf("%s => sched_switch", skip_prefix(start_name(kind), "sched:"));

	report_text(report, start_name(kind));
	report_text(report, SCHED_SWITCH);
	report_text(report, both);
}

static void write_interval_start(struct prof_dev *dev, s64 tag, struct writer *out)
{
	writer_string(out, start_name(tag));
}

static void write_interval_kind(struct prof_dev *dev, u64 kind, struct writer *out)
{
	writer_printf(out, "%s-sched_switch", skip_prefix(start_name(kind), "sched:"));
}

static int open_on_intervals(struct prof_dev *dev, struct error *err)
{
	struct rundelay *rundelay = dev->state;

	if (latency_of(dev)->detail_spec.wanted)
		return error_usage(
			err,
			"%s has intervals, and no events in between for --detail; --than alone names who had the CPU",
			stored_path(dev->machine->stored));
	rundelay->class = chain_class;
	rundelay->class.kind_cells = interval_cells;
	rundelay->class.write_start = write_interval_start;
	rundelay->class.write_kind = write_interval_kind;
	return latency_open(dev, &rundelay->class, err) ?:
		       sched_pair_intervals(dev, "state == 0", "began", rundelay->comms, err);
}

static int rundelay_open(struct prof_dev *dev, struct error *err)
{
	static const struct pair_steps_text switch_out = {
		.key = "prev_pid",
		.end_if = "1",
		.start_if = "_key && !" SCHED_STATE_TEST(SCHED_STATE_ALL),
	};
	struct switches switches;
	bool whole;
	int r = chain_check_thread_key(((struct chain *)dev->state)->key, err);

	if (r < 0)
		return r;
	if (prof_dev_has_intervals(dev) && !dev->events.len)
		return open_on_intervals(dev, err);
	r = prof_dev_check_switches(dev, err) ?:
		    complete_events(dev, err) ?:
						chain_open(dev, &chain_class, err);
	if (r < 0)
		return r;
	switches = find_switches(dev);
	whole = sees_every_hit(dev->events.at[switches.out]) &&
		sees_every_hit(dev->events.at[switches.in]);
	r = add_wakeups(dev, whole, err);
	r = r ?: add_start(dev, switches.out, switch_out, "prev_comm", err);
	r = r ?: add_switch_in(dev, switches.in, whole, err);
	return r ?: latency_open_detail(dev, NULL, err);
}

static const char *const examples[] = {
	"rundelay -i 1000",
	"rundelay -p 812 --perins --hist",
	"rundelay --filter 'nginx*' -i 1000 --than 5ms",
	"rundelay -p 812 --than 5ms --detail=samecpu",
	NULL,
};

MONITOR(rundelay) = {
	.name = "rundelay",
	.subject = SUBJECT_SCHEDULING,
	.summary = "Show how long runnable tasks wait for a CPU",
	.description = "A wait begins when a task is woken, created or preempted, and ends when it "
		       "is switched in. -C chooses the waits that end on those CPUs. Tasks that "
		       "are overdue at exit are listed.",
	.examples = examples,
	.event_template = "/./[stack/][untraced/][trigger/]",
	.flags = LATENCY_FLAGS | MONITOR_SOURCES,
	.options = options,
	.state_size = sizeof(struct rundelay),
	.open = rundelay_open,
	.sample = latency_sample,
	.lost = latency_lost,
	.drained = latency_drained,
	.report = latency_report,
	.statistics = latency_statistics,
	.close = chain_close,
};
