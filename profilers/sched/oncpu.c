// SPDX-License-Identifier: GPL-2.0-only
/* Who ran where, and for how long? */
#include <inttypes.h>

#include <kscope/intervals.h>
#include <kscope/monitor.h>
#include <kscope/sampling.h>

/* A task that never switches is found by a tick. */
#define TICK_NS (50 * NSEC_PER_MSEC)
#define NR_RECENT 16

/* What --filter and --prio make of one CPU's run. */
struct verdict {
	bool known, counts;
	/* sched_switch has come for the switch that is under way, and says this of the next run. */
	bool switching, next_counts;
};

struct share_key {
	int cpu;
	pid_t tid;	       /* 0 under --only-comm, */
	char comm[COMM_BYTES]; /* and only then is this set */
};

struct share {
	u64 total_ns, runs, max_ns;
};

struct oncpu {
	const char *filter, *prio;
	bool detail, only_comm;

	u8 priorities[NR_PRIORITIES];
	struct event *sched_switch;
	bool has_records; /* else sched_switch makes the runs too */
	event_field_ref next_prio;
	struct expr *test;
	struct verdict *verdicts; /* by CPU */
	struct hash shares;
	struct share *recent[NR_RECENT]; /* by tid; emptied whenever that table changes */
};

static const struct option_spec options[] = {
	OPTION_FLAG(struct oncpu, detail, "detail", "Add the number of runs, and the longest"),
	OPTION_FLAG(struct oncpu, only_comm, "only-comm", "Merge the threads that have one name"),
	OPTION_STRING(struct oncpu, prio, "prio", "LIST",
		      "Count only these kernel priorities, as in 0-99,120"),
	OPTION_STRING(struct oncpu, filter, "filter", "FILTER",
		      "Count only the runs whose two switches pass this filter of sched_switch"),
	{},
};

/* The kernel's switch records tell neither priorities nor what a filter asks about. */
static int add_sched_switch(struct prof_dev *dev, struct error *err)
{
	struct oncpu *oncpu = dev->state;
	struct event *event = dev->events.at[0];
	int r = 0;

	if (dev->target->kind == TARGET_CGROUPS)
		return error_usage(err, "--prio and --filter cannot see a switch into a cgroup; "
					"use -C or -p with them");
	oncpu->has_records = !streq(event->full_name, SCHED_SWITCH);
	if (oncpu->has_records)
		r = prof_dev_add_tracepoint(dev, SCHED_SWITCH, NULL, &event, err);
	if (r < 0)
		return r;
	oncpu->sched_switch = event;
	sched_watch_switch_in(event);
	r = event_find_fields(event, err, "next_prio", &oncpu->next_prio, NULL);
	if (r == 0 && oncpu->prio)
		r = sample_filter_parse_priorities(oncpu->prio, oncpu->priorities, err);
	/* Were the kernel to filter, two runs of a task and the gap between would look like one. */
	if (r == 0 && oncpu->filter)
		r = expr_compile_ftrace(&event->scope, oncpu->filter, &oncpu->test, err);
	return r;
}

static int oncpu_open(struct prof_dev *dev, struct error *err)
{
	static const struct switch_request request = {
		.name = "oncpu",
		.sampling = { .type = PERF_TYPE_SOFTWARE,
			      .config = PERF_COUNT_SW_CPU_CLOCK,
			      .period = TICK_NS,
			      .exclude_idle = true,
			      .switches = true,
			      .switches_count = true },
		.only_runs = true,
	};
	struct oncpu *oncpu = dev->state;
	int r = prof_dev_watch_switches(dev, &request, err);

	oncpu->verdicts = xcalloc(prof_dev_cpus_end(dev), sizeof(*oncpu->verdicts));
	hash_init(&oncpu->shares, sizeof(struct share_key), sizeof(struct share));
	return r == 0 && (oncpu->prio || oncpu->filter) ? add_sched_switch(dev, err) : r;
}

/* NULL if there is no room for it. */
static struct share *find_share(struct prof_dev *dev, const struct interval *run)
{
	struct oncpu *oncpu = dev->state;
	struct share **recent = &oncpu->recent[(u32)run->thread.tid % NR_RECENT];
	struct share_key key = { run->cpu, oncpu->only_comm ? 0 : run->thread.tid };

	if (oncpu->only_comm)
		memcpy(key.comm, comms_get(dev->machine->comms, run->thread.tid, run->cpu),
		       COMM_BYTES);
	if (*recent && !memcmp(hash_key(&oncpu->shares, *recent), &key, sizeof(key)))
		return *recent;
	*recent = hash_find(&oncpu->shares, &key);
	if (*recent || oncpu->shares.len >= (size_t)dev->options->max_keys)
		return *recent;
	memset(oncpu->recent, 0, sizeof(oncpu->recent));
	return *recent = hash_insert(&oncpu->shares, &key);
}

/* Credits @run from @from_ns on. */
static void book(struct prof_dev *dev, const struct interval *run, u64 from_ns)
{
	struct oncpu *oncpu = dev->state;
	struct share *share;

	if (run->to_ns == from_ns)
		return;
	share = find_share(dev, run);
	if (!share) {
		output_gap(
			dev->output,
			"oncpu left out the time of tasks beyond %zu in one interval; shorten -i",
			oncpu->shares.len);
		return;
	}
	share->total_ns += run->to_ns - from_ns;
	share->runs += from_ns == run->from_ns;
	share->max_ns = MAX(share->max_ns, interval_length(run));
}

static bool is_listed(const struct oncpu *oncpu, int priority)
{
	/* Deadline tasks have -1, and rank with the highest. */
	return !oncpu->prio || oncpu->priorities[MIN(MAX(priority, 0), NR_PRIORITIES - 1)];
}

static void oncpu_interval(struct prof_dev *dev, const struct interval *run)
{
	struct oncpu *oncpu = dev->state;
	struct verdict *verdict;

	if (run->state != THREAD_RUNNING)
		return;
	if (!oncpu->sched_switch) {
		book(dev, run, run->new_ns);
		return;
	}
	verdict = &oncpu->verdicts[run->cpu];
	/* Its first switch was not seen. */
	if (!verdict->known)
		verdict->counts =
			!oncpu->filter &&
			is_listed(oncpu, machine_task_priority(dev->machine, run->thread.tid));
	verdict->known = run->end == END_PENDING;
	/* Under a filter, only a run's last switch tells whether it counts. */
	if (verdict->counts && !oncpu->filter)
		book(dev, run, run->new_ns);
	else if (verdict->counts && verdict->switching && run->end <= END_EXIT)
		book(dev, run, run->from_ns);
}

/* This comes before the switch ends a run, */
static bool oncpu_keep(struct prof_dev *dev, struct sample *sample)
{
	struct oncpu *oncpu = dev->state;
	struct expr_value passes = { true };
	struct verdict *verdict;

	if (sample->event != oncpu->sched_switch)
		return true;
	if (oncpu->test && !prof_dev_eval(dev, oncpu->test, sample, &passes))
		passes.number = false;
	verdict = &oncpu->verdicts[sample->cpu];
	verdict->counts &= passes.number != 0;
	verdict->switching = true;
	verdict->next_counts =
		passes.number && is_listed(oncpu, (int)sample_number(sample, oncpu->next_prio));
	return true;
}

/* and this after it has begun the next. The two events are not enabled at the same instant. */
static void oncpu_sample(struct prof_dev *dev, const struct sample *sample)
{
	struct oncpu *oncpu = dev->state;
	struct verdict *verdict = &oncpu->verdicts[sample->cpu];

	if (oncpu->has_records ? sample->kind == SAMPLE_SWITCH_IN :
				 sample->event == oncpu->sched_switch)
		*verdict = (struct verdict){ verdict->switching, verdict->next_counts };
}

static void oncpu_lost(struct prof_dev *dev, const struct loss *loss)
{
	((struct oncpu *)dev->state)->verdicts[loss->cpu] = (struct verdict){};
}

/* The CPU or thread that a line of text is about. */
static struct share_key line_of(struct prof_dev *dev, const struct share_key *key)
{
	struct share_key thread = *key;

	thread.cpu = 0;
	return prof_dev_by_thread(dev) ? thread : (struct share_key){ key->cpu };
}

static void add_columns(struct prof_dev *dev, struct report *report)
{
	const struct oncpu *oncpu = dev->state;
	bool tids = !oncpu->only_comm;
	struct column cpu = KEY_COLUMN(COLUMN_INTEGER, "cpu", .sort_rank = 2);
	struct column tid = KEY_COLUMN(COLUMN_INTEGER, tids ? "tid" : NULL);
	struct column comm = { tids ? COLUMN_LABEL : COLUMN_KEY, COLUMN_TEXT, "comm" };
	__autofree char *items = xasprintf("%s(ms%s)",
					   prof_dev_by_thread(dev) ? "CPU" :
					   tids			   ? "COMM:TID" :
								     "COMM",
					   oncpu->detail ? "/runs/longest" : "");

	if (prof_dev_by_thread(dev)) {
		tid.title = tids ? "THREAD" : NULL;
		comm.title = "COMM";
		tid.sort_rank = comm.sort_rank = 1;
	} else {
		cpu.title = "CPU";
	}
	report_column(report, cpu);
	report_column(report, tid);
	report_column(report, comm);
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "total_ns", .sort_rank = 3));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "runs"));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "max_ns"));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, .title = "SUM(ms)"));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, .title = oncpu->detail ? "RUNS" : NULL));
	report_column(report, VALUE_COLUMN(COLUMN_ITEM, .title = items));
}

static void add_row(struct prof_dev *dev, struct report *report, const struct share_key *key,
		    const struct share *share, const struct share *line)
{
	const char *comm =
		key->tid ? comms_get(dev->machine->comms, key->tid, key->cpu) : key->comm;
	__cleanup(writer_free) struct writer item = {};
	const struct oncpu *oncpu = dev->state;

	if (prof_dev_by_thread(dev))
		writer_u64(&item, key->cpu);
	else
		writer_printf(&item, key->tid ? "%s:%d" : "%s", comm, key->tid);
	writer_printf(&item, "(%.1f", (double)share->total_ns / NSEC_PER_MSEC);
	if (oncpu->detail)
		writer_printf(&item, "/%" PRIu64 "/%.1f", share->runs,
			      (double)share->max_ns / NSEC_PER_MSEC);
	writer_char(&item, ')');

	report_signed(report, key->cpu);
	report_signed(report, key->tid);
	report_text(report, comm);
	report_unsigned(report, share->total_ns);
	report_unsigned(report, share->runs);
	report_unsigned(report, share->max_ns);
	report_unsigned(report, (line->total_ns + NSEC_PER_MSEC / 2) / NSEC_PER_MSEC);
	report_unsigned(report, line->runs);
	report_text(report, writer_text(&item));
}

static void oncpu_report(struct prof_dev *dev, struct report *report)
{
	__cleanup(hash_free) struct hash lines;
	struct oncpu *oncpu = dev->state;
	const struct share *share;

	hash_init(&lines, sizeof(struct share_key), sizeof(struct share));
	hash_for_each(share, &oncpu->shares) {
		struct share_key key = line_of(dev, hash_key(&oncpu->shares, share));
		struct share *line = hash_insert(&lines, &key);

		line->total_ns += share->total_ns;
		line->runs += share->runs;
	}
	add_columns(dev, report);
	hash_for_each(share, &oncpu->shares) {
		struct share_key key = line_of(dev, hash_key(&oncpu->shares, share));

		add_row(dev, report, hash_key(&oncpu->shares, share), share,
			hash_find(&lines, &key));
	}
	hash_clear(&oncpu->shares);
	memset(oncpu->recent, 0, sizeof(oncpu->recent));
}

static void oncpu_close(struct prof_dev *dev)
{
	struct oncpu *oncpu = dev->state;

	expr_freep(&oncpu->test);
	free(oncpu->verdicts);
	hash_free(&oncpu->shares);
}

static const char *const examples[] = {
	"oncpu -C 0-3 --detail",
	"oncpu --only-comm --prio 0-99",
	"oncpu -p 812",
	NULL,
};

MONITOR(oncpu) = {
	.name = "oncpu",
	.subject = SUBJECT_SCHEDULING,
	.summary = "Show who ran on each CPU, or where each thread ran",
	.description =
		"Lists the tasks that each CPU ran, longest first and without the idle task. "
		"For a process or a command, lists the CPUs that each thread ran on.",
	.examples = examples,
	.options = options,
	.state_size = sizeof(struct oncpu),
	.interval_ns = NSEC_PER_SEC,
	.open = oncpu_open,
	.keep = oncpu_keep,
	.sample = oncpu_sample,
	.interval = oncpu_interval,
	.lost = oncpu_lost,
	.report = oncpu_report,
	.close = oncpu_close,
};
