// SPDX-License-Identifier: GPL-2.0-only
/* Are events lost, or out of order? Each sample has its counter's value, which shows it. */
#include <kscope/monitor.h>
#include <kscope/plan.h>
#include <kscope/sampling.h>

#define MAX_TRACKED 65536 /* counters, and also CPUs or threads */

struct counter_key {
	u64 id, tid;
};

struct progress {
	u64 accounted; /* the count that its samples, and the reported losses, add up to */
	u64 suspected; /* how far beyond that the counter was at the last sample */
	unsigned int event;
};

struct instance {
	u64 newest_ns;
	struct sample *newest; /* a copy, if it has a stack */
	size_t room_bytes;
};

struct findings {
	u64 samples, lost, out_of_order;
};

struct event_care {
	struct hash counters, instances;
	struct findings *findings; /* by event */
	struct event_names names;
};

static void hold_stacks(struct prof_dev *dev)
{
	struct event_care *state = dev->state;
	const struct instance *instance;

	hash_for_each(instance, &state->instances)
		if (instance->newest)
			stacks_hold(dev->machine->stacks, instance->newest->stack);
}

static int event_care_open(struct prof_dev *dev, struct error *err)
{
	const struct target *target = dev->target;
	struct event_care *state = dev->state;

	dev->picks_events = true;
	dev->hold_stacks = hold_stacks;
	hash_init(&state->counters, sizeof(struct counter_key), sizeof(struct progress));
	hash_init(&state->instances, sizeof(int), sizeof(struct instance));
	if (prof_dev_by_thread(dev) && target->follow && !target->ptrace && !dev->machine->stored &&
	    !sampling_can_inherit_counts())
		return error_system(err, -EOPNOTSUPP,
				    "before Linux 6.12, a new task cannot inherit an event that "
				    "reads its counter; add --ptrace or --no-inherit");
	vec_for_each(each, &dev->events) {
		struct event *event = *each;

		if (event->weighted)
			return error_usage(err,
					   "the counter of %s adds up nanoseconds, so it cannot "
					   "tell how many hits were lost; leave it out",
					   event->full_name);
		event_want_count(event);
	}
	state->findings = xcalloc(dev->events.len, sizeof(*state->findings));
	event_names_init(&state->names, &dev->events);
	return 0;
}

static void forget_all(struct event_care *state)
{
	struct instance *instance;

	hash_for_each(instance, &state->instances)
		free(instance->newest);
	hash_clear(&state->instances);
	hash_clear(&state->counters);
}

/*
 * A hit in an interrupt may be counted between another's count and its sample, and both samples
 * then show the same value. So a shortfall is a loss only if it is still there at the next sample.
 */
static void check_count(struct prof_dev *dev, const struct sample *sample)
{
	const struct sample_chain *chain = sample->chain;
	struct counter_key key = { chain->counter_id,
				   chain->counter_is_inherited ? sample->tid : 0 };
	struct event_care *state = dev->state;
	struct progress *progress = hash_insert(&state->counters, &key);
	u64 shortfall, lost;

	/* It is new, or belongs to a new thread that has an old one's id. */
	if (!progress->accounted || chain->count <= progress->accounted) {
		*progress = (struct progress){ chain->count, .event = sample->event->index };
		return;
	}
	shortfall = chain->count - ++progress->accounted;
	lost = MIN(shortfall, progress->suspected);
	progress->accounted += lost;
	progress->suspected = shortfall - lost;
	if (!lost)
		return;
	state->findings[sample->event->index].lost += lost;
	prof_dev_print_fields(
		dev, sample,
		(struct event_field[]){ { "lost", "lost ", lost, .after = " events" }, {} });
}

static void keep_copy(struct prof_dev *dev, struct instance *instance, const struct sample *sample)
{
	size_t bytes = sample_copy_bytes(sample);

	if (bytes > instance->room_bytes) {
		instance->newest = xreallocarray(instance->newest, 2, bytes);
		instance->room_bytes = 2 * bytes;
	}
	sample_copy(instance->newest, sample, comms_get(dev->machine->comms, sample->tid, -1));
}

static void check_order(struct prof_dev *dev, const struct sample *sample)
{
	int number = prof_dev_by_thread(dev) ? sample->tid : sample->cpu;
	struct event_care *state = dev->state;
	struct instance *instance = hash_insert(&state->instances, &number);

	if (sample->time_ns >= instance->newest_ns) {
		instance->newest_ns = sample->time_ns;
		if (event_has_stack(sample->event))
			keep_copy(dev, instance, sample);
		return;
	}
	state->findings[sample->event->index].out_of_order++;
	prof_dev_print_fields(
		dev, sample,
		(struct event_field[]){ { "time_ns", "out-of-order ", sample->time_ns },
					{ "after_ns", " < ", instance->newest_ns },
					{} });
	if (instance->newest && instance->newest->time_ns == instance->newest_ns)
		prof_dev_print_event(dev, instance->newest);
}

static void event_care_sample(struct prof_dev *dev, const struct sample *sample)
{
	struct event_care *state = dev->state;

	if (MAX(state->counters.len, state->instances.len) == MAX_TRACKED) {
		output_gap(dev->output,
			   "event-care met more than %d counters or threads and started afresh, so "
			   "it may have missed a loss; watch whole CPUs",
			   MAX_TRACKED);
		forget_all(state);
	}
	state->findings[sample->event->index].samples++;
	check_count(dev, sample);
	check_order(dev, sample);
}

/* No later sample will show that a shortfall was no loss. */
static void event_care_drained(struct prof_dev *dev, u64 time_ns, bool last)
{
	struct event_care *state = dev->state;
	const struct progress *progress;

	if (!last)
		return;
	hash_for_each(progress, &state->counters)
		state->findings[progress->event].lost += progress->suspected;
}

static void event_care_report(struct prof_dev *dev, struct report *report)
{
	struct event_care *state = dev->state;

	report_column(report, KEY_COLUMN(COLUMN_TEXT, "event", "event"));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "samples", "samples"));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "lost", "lost"));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "out_of_order", "out-of-order"));
	for (size_t i = 0; i < dev->events.len; i++) {
		report_text(report, state->names.full.at[i]);
		report_unsigned(report, state->findings[i].samples);
		report_unsigned(report, state->findings[i].lost);
		report_unsigned(report, state->findings[i].out_of_order);
		state->findings[i] = (struct findings){};
	}
}

static void event_care_close(struct prof_dev *dev)
{
	struct event_care *state = dev->state;

	forget_all(state);
	hash_free(&state->counters);
	hash_free(&state->instances);
	event_names_free(&state->names);
	free(state->findings);
}

static const char *const examples[] = {
	"event-care -e irq:softirq_entry -m 8",
	"event-care -e irq:irq_handler_entry,sched:sched_switch -g",
	NULL,
};

MONITOR(event_care) = {
	.name = "event-care",
	.subject = SUBJECT_COUNTERS,
	.summary = "Check whether events are lost or out of order",
	.description =
		"Each sample also reads its event's counter, so a step of more than one shows the "
		"hits that never arrived. A sample that is older than the one before it, on its CPU "
		"or in its thread, is out of order; -g then prints both, with their stacks.",
	.examples = examples,
	.flags = MONITOR_EVENTS | MONITOR_KERNEL_STACKS,
	.state_size = sizeof(struct event_care),
	.open = event_care_open,
	.sample = event_care_sample,
	.drained = event_care_drained,
	.report = event_care_report,
	.close = event_care_close,
};
