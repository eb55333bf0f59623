// SPDX-License-Identifier: GPL-2.0-only
/* How many hits fall in each slice of time. */
#include <inttypes.h>

#include <kscope/plan.h>

#include "slices.h"

#define MAX_SLICES 1000

struct stat_state {
	u64 period_ns;

	unsigned int nr_slices, nr_ended;
	bool ended[MAX_SLICES]; /* not those that kscope was too late for */
	struct hash counts;	/* by instance: for each event, the counts of its slices */
	size_t max_instances;
	u64 turned_away;
	struct event_names names;
};

static const struct option_spec options[] = {
	OPTION_TIME(struct stat_state, period_ns, "period",
		    "Split each interval into slices this long (whole milliseconds)"),
	{},
};

/* NULL if there is no room for a new one. */
static u64 *instance_counts(struct stat_state *stat, u64 instance)
{
	if (stat->counts.len < stat->max_instances)
		return hash_insert(&stat->counts, &instance);
	return hash_find(&stat->counts, &instance);
}

static void stat_slice(struct prof_dev *dev, unsigned int index)
{
	struct stat_state *stat = dev->state;

	index = MIN(index, stat->nr_slices - 1);
	stat->nr_ended = index + 1;
	stat->ended[index] = true;
	table_for_each(row, dev->table) {
		u64 *counts = instance_counts(stat, breakdown_row_instance(dev, row));
		unsigned int event = breakdown_row_event(dev, row);

		breakdown_export(dev, row, stat->names.brief.at[event], 0, row->sum);
		if (counts)
			counts[event * stat->nr_slices + index] += row->sum;
		else
			stat->turned_away += row->sum;
	}
}

static int split_interval(struct prof_dev *dev, struct error *err)
{
	struct stat_state *stat = dev->state;

	if (stat->period_ns % NSEC_PER_MSEC)
		return error_usage(
			err,
			"--period: %" PRIu64 " ns is not a whole number of "
			"milliseconds; give it with its unit, such as 250ms, or use hrcount",
			stat->period_ns);
	prof_dev_slice(dev, stat->period_ns, stat_slice);
	return slices_in_interval(dev, stat->period_ns, MAX_SLICES, &stat->nr_slices, err);
}

static int stat_open(struct prof_dev *dev, struct error *err)
{
	unsigned int count = plan_add_value(dev->plan, PLAN_COUNT);
	struct stat_state *stat = dev->state;
	size_t nr_counts;
	int r;

	breakdown_by_stack(dev);
	if (dev->plan->by_stack && !prof_dev_exporting(dev))
		return error_usage(err, "stat has no place to show stacks; add --export FILE, or "
					"use top -g for a table of them");
	stat->nr_slices = 1;
	r = stat->period_ns ? split_interval(dev, err) : 0;
	if (r < 0)
		return r;
	nr_counts = dev->events.len * stat->nr_slices;
	hash_init(&stat->counts, sizeof(u64), nr_counts * sizeof(u64));
	stat->max_instances = MAX(MIN(dev->plan->max_rows, MAX_COUNTS / nr_counts), 1);
	event_names_init(&stat->names, &dev->events);

	dev->plan->countable = true;
	vec_for_each(event, &dev->events) {
		struct plan_rule *rule;

		r = breakdown_add_rule(dev, *event, &rule, err);
		if (r < 0)
			return r;
		plan_rule_update(rule, count, NULL);
	}
	return 0;
}

static bool read_threads(void *machine, u64 id, struct writer *answer)
{
	__autovec thread_vec threads = {};

	machine_list_threads(machine, &threads);
	vec_for_each(thread, &threads)
		writer_bytes(answer, thread, sizeof(*thread));
	return true;
}

static bool is_selected(const struct prof_dev *dev, const thread_vec *known, struct thread thread)
{
	vec_for_each(each, known)
		if (each->tid == thread.tid)
			return true;
	return pid_vec_has(&dev->target->pids, thread.pid);
}

/* Threads come and go, so a recording keeps the list that each report had. */
static void list_threads(struct prof_dev *dev, thread_vec *threads)
{
	static const struct fact fact = { "stat-threads", .bytes = read_threads };
	size_t len;
	const char *listed = facts_bytes(dev->machine->facts, &fact, dev->machine, 0, &len);
	bool narrowed = dev->machine->stored &&
			(dev->options->target.pids.len || dev->options->target.tids.len);
	__autovec thread_vec known = {};
	struct thread thread;

	if (!listed || narrowed)
		machine_list_threads(dev->machine, listed ? &known : threads);
	for (size_t at = 0; listed && at + sizeof(thread) <= len; at += sizeof(thread)) {
		memcpy(&thread, listed + at, sizeof(thread));
		if (!narrowed || is_selected(dev, &known, thread))
			vec_push(threads, thread);
	}
}

/* No hits is an answer too, so everything that is being watched gets its rows. */
static void add_idle_instances(struct prof_dev *dev)
{
	__autovec thread_vec threads = {};
	struct perf_cpu cpu;
	int i;

	if (!dev->options->per_instance) {
		instance_counts(dev->state, 0);
	} else if (prof_dev_by_thread(dev)) {
		list_threads(dev, &threads);
		vec_for_each(thread, &threads)
			instance_counts(dev->state, thread->tid);
	} else {
		perf_cpu_map__for_each_cpu(cpu, i, dev->target->cpus)
			instance_counts(dev->state, cpu.cpu);
	}
}

static void report_instance(struct prof_dev *dev, struct report *report, const u64 *counts)
{
	struct stat_state *stat = dev->state;
	u64 instance = *(const u64 *)hash_key(&stat->counts, counts);

	for (size_t event = 0; event < dev->events.len; event++, counts += stat->nr_slices) {
		u64 total = 0, shown[MAX_SLICES];

		for (unsigned int slice = 0; slice < stat->nr_ended; slice++) {
			total += counts[slice];
			shown[slice] = stat->ended[slice] ? counts[slice] : SLICE_MISSED;
		}
		breakdown_cells(dev, report, &stat->names, instance, event);
		report_series(report, shown, stat->nr_ended);
		report_unsigned(report, total);
	}
}

static void stat_report(struct prof_dev *dev, struct report *report)
{
	struct stat_state *stat = dev->state;
	const u64 *counts;

	if (!stat->nr_ended)
		stat_slice(dev, 0);
	add_idle_instances(dev);

	breakdown_columns(dev, report);
	report_column(report,
		      VALUE_COLUMN(COLUMN_SERIES, stat->period_ns ? "slices" : NULL, "slices"));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "count", "total"));
	hash_for_each(counts, &stat->counts)
		report_instance(dev, report, counts);

	if (stat->turned_away)
		output_gap(dev->output,
			   "%" PRIu64 " hits are in no row, as one report holds at most %zu "
			   "instances; raise --max-keys or --period, or drop --perins",
			   stat->turned_away, stat->max_instances);
	hash_clear(&stat->counts);
	memset(stat->ended, 0, sizeof(stat->ended));
	stat->nr_ended = stat->turned_away = 0;
}

static void stat_close(struct prof_dev *dev)
{
	struct stat_state *stat = dev->state;

	hash_free(&stat->counts);
	event_names_free(&stat->names);
}

static const char *const examples[] = {
	"stat -e sched:sched_switch,irq:softirq_entry --perins",
	"stat -e raw_syscalls:sys_enter -p 812 --period 250ms",
	"stat -e 'syscalls:sys_exit_openat/ret<0/alias=failed/,syscalls:sys_exit_openat' -i 0 -- make",
	NULL,
};

MONITOR(stat) = {
	.name = "stat",
	.subject = SUBJECT_COUNTERS,
	.summary = "Count events in each slice of time",
	.description = "Counts the hits of each event. With --period, a report shows each slice "
		       "of its interval, oldest first, which brings out bursts and stalls.",
	.examples = examples,
	.event_template = "/./[alias=./][cpus=./]",
	.flags = MONITOR_EVENTS | MONITOR_PLAN | MONITOR_KERNEL_STACKS,
	.options = options,
	.state_size = sizeof(struct stat_state),
	.interval_ns = NSEC_PER_SEC,
	.open = stat_open,
	.report = stat_report,
	.close = stat_close,
};
