// SPDX-License-Identifier: GPL-2.0-only
/* What a chain's keys are, and whether they are threads, which can exit and have names. */
#include <kscope/intervals.h>

#include "chain.h"

/* Each CPU has an idle task, and all have the id 0. */
#define OWN_THREAD_OR_IDLE "common_pid ? common_pid : -1 - _cpu"

static const struct thread_field {
	const char *id, *comm; /* without `comm` it is the hit's own thread */
} thread_fields[] = {
	{ "common_pid" },
	{ "_tid" },
	{ "pid", "comm" },
	{ "prev_pid", "prev_comm" },
	{ "next_pid", "next_comm" },
};

const char *chain_key(struct prof_dev *dev, const struct event *event)
{
	const struct chain *chain = dev->state;

	return event_attribute(event, ATTR_KEY) ?: chain->key;
}

static const struct thread_field *find_thread_field(const char *key)
{
	for (size_t i = 0; i < ARRAY_SIZE(thread_fields); i++)
		if (streq(key, thread_fields[i].id))
			return &thread_fields[i];
	return NULL;
}

int chain_check_thread_key(const char *key, struct error *err)
{
	if (!key || find_thread_field(key))
		return 0;
	return error_usage(err, "these events are paired by thread, not by '%s'; leave the key out",
			   key);
}

int chain_check_own_thread_key(const char *key, struct error *err)
{
	const struct thread_field *field = key ? find_thread_field(key) : NULL;

	if (field && field->comm)
		return error_usage(
			err,
			"these events have no '%s', and are paired by thread; leave the key out",
			key);
	return chain_check_thread_key(key, err);
}

static bool key_is_live_thread(const struct event *event, const char *key)
{
	const struct thread_field *field = find_thread_field(key);

	if (!field || streq(event->full_name, "sched:sched_process_exit") ||
	    streq(event->full_name, "sched:sched_process_free"))
		return false;
	/* Elsewhere, `pid` may as well be a process or an argument. */
	return !field->comm || event->about || streq(event->full_name, "sched:sched_switch");
}

static int check_key(struct prof_dev *dev, struct event *event, struct error *err)
{
	const char *what = event_attribute(event, ATTR_KEY) ? "key=" : "-k";
	const char *printkey = event_attribute(event, ATTR_PRINTKEY);
	__cleanup(expr_freep) struct expr *expr = NULL;
	const char *key = chain_key(dev, event);
	struct latency *latency = dev->state;
	int r = key ? breakdown_compile(event, what, key, &expr, err) : 0;

	if (r < 0)
		return r;
	if (expr)
		latency->signed_key |= expr_kind(expr) == EXPR_SIGNED;
	if (key && !key_is_live_thread(event, key))
		dev->plan->pairing.keys = PAIR_BY_VALUE;
	if (printkey && !latency->key_printer)
		return key_printer_new(dev, printkey, EXPR_UNSIGNED, &latency->key_printer, err);
	return 0;
}

/* Between two such events a task can sleep or move, and another takes its CPU. */
static void warn_of_cpu_keys(struct prof_dev *dev)
{
	vec_for_each(each, &dev->events) {
		const struct event *event = *each;

		if (!chain_traces(event) || !(event_fires_in_user_mode(event) ||
					      skip_prefix(event->full_name, "raw_syscalls:")))
			continue;
		output_warn(dev->output,
			    "%s: without a key, events pair within a CPU, so one task's %s can "
			    "pair with another's event; add -k common_pid",
			    dev->monitor->name, event->full_name);
		return;
	}
}

static bool has_keys(struct prof_dev *dev)
{
	vec_for_each(event, &dev->events)
		if (chain_traces(*event) && chain_key(dev, *event))
			return true;
	return false;
}

int chain_settle_keys(struct prof_dev *dev, struct error *err)
{
	const struct event *keyed = NULL, *unkeyed = NULL;
	bool calls = chain_times_calls(dev);
	struct chain *chain = dev->state;
	struct latency *latency = dev->state;

	chain_key_goroutines(dev);
	/* A task can sleep or move in a call, and another return on its CPU. */
	if (calls && !prof_dev_by_thread(dev) && !has_keys(dev)) {
		chain->key = "common_pid";
		latency->by_cpu = true;
	}
	dev->plan->pairing.keys = PAIR_BY_THREAD;
	vec_for_each(event, &dev->events) {
		int r;

		if (!chain_traces(*event))
			continue;
		r = check_key(dev, *event, err);
		if (r < 0)
			return r;
		if (chain_key(dev, *event))
			keyed = keyed ?: *event;
		else
			unkeyed = unkeyed ?: *event;
	}
	if (keyed && unkeyed)
		return error_usage(
			err,
			"%s has a key and %s has none, so they would pair only by chance; "
			"add -k EXPR, or write %s//key=EXPR/",
			keyed->full_name, unkeyed->full_name, unkeyed->source);
	if (keyed)
		latency->key_name = chain->by_goroutine ? "goroutine" : chain_key(dev, keyed);
	else if (!prof_dev_by_thread(dev))
		dev->plan->pairing.keys = PAIR_BY_CPU;
	if (dev->plan->pairing.keys == PAIR_BY_CPU)
		warn_of_cpu_keys(dev);
	chain->on_cpus =
		calls && (dev->plan->pairing.keys == PAIR_BY_THREAD || chain->by_goroutine) ?
			latency_watch_all_cpus(dev) :
			xstrdup("1");
	return 0;
}

static bool traces(const struct prof_dev *dev, const char *prefix)
{
	vec_for_each(event, &dev->events)
		if (chain_traces(*event) && skip_prefix((*event)->full_name, prefix))
			return true;
	return false;
}

void chain_suggest_keys(struct prof_dev *dev)
{
	const char *advice = "the key must have one value in both events: choose it with -k EXPR, "
			     "or with key=EXPR for each";
	struct tally tally = prof_dev_tally(dev);
	u64 starts = tally.unpaired[UNPAIRED_REPLACED] + tally.unpaired[UNPAIRED_THREAD_EXITED];

	/* A thread whose only start is still pending may simply hang. */
	if (dev->plan->pairing.keys != PAIR_BY_THREAD)
		starts += tally.unpaired[UNPAIRED_NEVER_ENDED];
	if (tally.events || tally.overflowed || !starts)
		return;
	if (traces(dev, "sched:sched_wak") && traces(dev, "sched:sched_switch"))
		advice = "give the wake-up key=pid and sched_switch key=next_pid, or use rundelay";
	output_warn(dev->output, "%s: no start found its end; %s", dev->monitor->name, advice);
}

void chain_key_rule(struct prof_dev *dev, struct event *event, struct latency_rule *rule)
{
	const char *key = chain_key(dev, event);
	const struct thread_field *field;

	rule->steps.key = key;
	if (!key || dev->plan->pairing.keys != PAIR_BY_THREAD)
		return;
	field = find_thread_field(key);
	rule->comm = field->comm;
	if (streq(key, "next_pid"))
		sched_watch_switch_in(event);
	if (field->comm)
		return;
	if (!prof_dev_by_thread(dev))
		rule->steps.key = OWN_THREAD_OR_IDLE;
	/* Inside a PID namespace, the target goes by other ids than the events' fields. */
	else if (!event->about && machine_in_initial_pid_namespace(dev->machine))
		rule->steps.key = NULL;
}
