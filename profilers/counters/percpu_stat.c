// SPDX-License-Identifier: GPL-2.0-only
/* What is each CPU busy with? */
#include <kscope/counters.h>
#include <kscope/monitor.h>

/* Neighbours that have one name add up. */
static const struct activity {
	const char *name, *title;
	const char *system, *tracepoint, *filter;
	u64 software; /* the counter, if there is no tracepoint */
} activities[] = {
	{ "context_switches", "csw", .software = PERF_COUNT_SW_CONTEXT_SWITCHES },
	{ "cpu_migrations", "cpu-mig", .software = PERF_COUNT_SW_CPU_MIGRATIONS },
	{ "minor_faults", "minflt", .software = PERF_COUNT_SW_PAGE_FAULTS_MIN },
	{ "major_faults", "majflt", .software = PERF_COUNT_SW_PAGE_FAULTS_MAJ },
	{ "syscalls", "syscalls", "raw_syscalls", "sys_enter" },
	{ "hardirqs", "hardirq", "irq", "irq_handler_entry" },
	{ "softirqs", "softirq", "irq", "softirq_entry" },
	{ "hrtimers", "hrtimer", "timer", "hrtimer_expire_entry" },
	{ "work_items", "workqueue", "workqueue", "workqueue_execute_start" },
	{ "kvm_exits", "kvm-exit", "kvm", "kvm_exit" },
	{ "net_received", "recv", "net", "netif_receive_skb" },
	{ "net_sent", "xmit", "net", "net_dev_xmit" },
	{ "net_gro", "gro", "net", "napi_gro_receive_entry" },
	{ "page_allocations", "alloc", "kmem", "mm_page_alloc" },
	{ "compactions", "compact", "compaction", "mm_compaction_migratepages" },
	/* A task reclaims when the machine, its cgroup or its NUMA node is short of memory. */
	{ "direct_reclaims", "reclaim", "vmscan", "mm_vmscan_direct_reclaim_begin" },
	{ "direct_reclaims", "reclaim", "vmscan", "mm_vmscan_memcg_reclaim_begin" },
	{ "direct_reclaims", "reclaim", "vmscan", "mm_vmscan_node_reclaim_begin" },
	{ "page_migrations", "migrate", "migrate", "mm_migrate_pages" },
	{ "page_cache_adds", "cache", "filemap", "mm_filemap_add_to_page_cache" },
	{ "writebacks", "wb-pages", "writeback", "wbc_writepage" },
	/* It also fires on the way out, with a state of PWR_EVENT_EXIT. */
	{ "idle_entries", "idle", "power", "cpu_idle", "state != 4294967295" },
};

struct percpu_stat {
	bool syscalls;

	struct counters *counters;
	const struct activity *columns[ARRAY_SIZE(activities)];
	unsigned int nr_columns;
	u64 totals[ARRAY_SIZE(activities)];
};

static const struct option_spec options[] = {
	OPTION_FLAG(struct percpu_stat, syscalls, "syscalls",
		    "Count system calls too, which slows each one a little"),
	{},
};

static int add_activity(struct prof_dev *dev, struct counters *counters,
			const struct activity *activity, struct error *err)
{
	struct percpu_stat *state = dev->state;
	struct counter counter = { .encoding = { PERF_TYPE_SOFTWARE, activity->software } };

	if (activity->tracepoint) {
		__autofree char *name = xasprintf("%s:%s", activity->system, activity->tracepoint);
		u64 id;
		int r = tracefs_read_id(activity->system, activity->tracepoint, &id, err);

		if (r == -ENOENT) {
			output_notice(dev->output, "this kernel has no %s", name);
			error_clear(err);
			return 0;
		}
		r = r ?: prof_dev_add_tracepoint(dev, name, activity->filter, &counter.event, err);
		if (r < 0)
			return r;
	}
	if (!state->nr_columns ||
	    !streq(state->columns[state->nr_columns - 1]->name, activity->name))
		state->columns[state->nr_columns++] = activity;
	counter.column = state->nr_columns - 1;
	counters_add(counters, counter);
	return 0;
}

static int percpu_stat_open(struct prof_dev *dev, struct error *err)
{
	struct percpu_stat *state = dev->state;
	int r = counting_refuse_sampling(dev, err);

	state->counters = counting_add(dev, ARRAY_SIZE(activities));
	for (size_t i = 0; r == 0 && i < ARRAY_SIZE(activities); i++)
		if (state->syscalls || !streq(activities[i].name, "syscalls"))
			r = add_activity(dev, state->counters, &activities[i], err);
	return r ?: counting_leave_unsampled(dev, err);
}

static void percpu_stat_start(struct prof_dev *dev)
{
	struct percpu_stat *state = dev->state;

	counting_start(state->counters);
}

static void report_cpu(struct prof_dev *dev, struct report *report, int cpu,
		       const struct count *counts)
{
	__autofree char *label = xasprintf("[%03d]", cpu);
	struct percpu_stat *state = dev->state;

	report_signed(report, cpu);
	report_text(report, label);
	for (unsigned int i = 0; i < state->nr_columns; i++) {
		counting_cell(report, &counts[i]);
		state->totals[i] += counts[i].value;
	}
}

static void percpu_stat_report(struct prof_dev *dev, struct report *report)
{
	struct percpu_stat *state = dev->state;

	report_column(report, KEY_COLUMN(COLUMN_INTEGER, .name = "cpu"));
	report_column(report, KEY_COLUMN(COLUMN_TEXT, .title = "[CPU]"));
	for (unsigned int i = 0; i < state->nr_columns; i++)
		report_column(report, VALUE_COLUMN(COLUMN_INTEGER, state->columns[i]->name,
						   state->columns[i]->title));
	memset(state->totals, 0, sizeof(state->totals));
	counting_report(dev, state->counters, report, report_cpu);

	report_missing(report, "");
	report_text(report, "[ALL]");
	for (unsigned int i = 0; i < state->nr_columns; i++)
		report_unsigned(report, state->totals[i]);
	report_mark_total(report);
}

static const char *const examples[] = {
	"percpu-stat",
	"percpu-stat -C 0-7 --syscalls",
	"percpu-stat -i 0 -- make",
	NULL,
};

MONITOR(percpu_stat) = {
	.name = "percpu-stat",
	.subject = SUBJECT_COUNTERS,
	.summary = "Count what each CPU is busy with",
	.description = "Counts switches, faults, interrupts, timers, packets and memory management "
		       "on each CPU. It reads counters only, so no event crosses a ring.",
	.examples = examples,
	.flags = MONITOR_LIVE_ONLY,
	.options = options,
	.state_size = sizeof(struct percpu_stat),
	.interval_ns = NSEC_PER_SEC,
	.open = percpu_stat_open,
	.start = percpu_stat_start,
	.report = percpu_stat_report,
};
