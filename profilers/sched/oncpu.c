// SPDX-License-Identifier: GPL-2.0-only
/* Who ran where, and for how long? */
#include <inttypes.h>

#include <kscope/machine.h>
#include <kscope/monitor.h>
#include <kscope/plan.h>
#include <kscope/sampling.h>

/* A task that never switches is found by a tick. */
#define TICK_NS (50 * NSEC_PER_MSEC)

/* What one CPU is running. */
struct run {
	pid_t tid;     /* 0 for nothing that counts */
	bool known;    /* else it has had some one task, or none, since `booked_ns` */
	bool rejected; /* by --filter or --prio, at the last switch */
	u64 began_ns, booked_ns;
	bool judged; /* `rejected` is about the switch that is under way */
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
	struct event *sched_switch, *exec;
	event_field_ref next_prio;
	struct expr *test;
	struct run *runs;
	int nr_cpus;
	struct hash shares;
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
	struct event *event;
	int r;

	if (dev->target->kind == TARGET_CGROUPS)
		return error_usage(err, "--prio and --filter cannot see a switch into a cgroup; "
					"use -C or -p with them");
	r = prof_dev_add_tracepoint(dev, "sched:sched_switch", NULL, &event, err);
	if (r < 0)
		return r;
	oncpu->sched_switch = event;
	r = event_find_fields(event, err, "next_pid", &event->about, "next_prio", &oncpu->next_prio,
			      NULL);
	if (r == 0 && oncpu->prio)
		r = sample_filter_parse_priorities(oncpu->prio, oncpu->priorities, err);
	/* Were the kernel to filter, two runs of a task and the gap between would look like one. */
	if (r == 0 && oncpu->filter)
		r = expr_compile_ftrace(&event->scope, oncpu->filter, &oncpu->test, err);
	return r;
}

static int oncpu_open(struct prof_dev *dev, struct error *err)
{
	struct oncpu *oncpu = dev->state;
	const struct sampling ticks = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.period = TICK_NS,
		.exclude_idle = true,
		.switches = true,
		.switches_count = true,
	};
	int r = prof_dev_add_sampled(dev, "oncpu", &ticks, err);

	oncpu->nr_cpus = cpus_end(dev->target->cpus);
	oncpu->runs = xcalloc(oncpu->nr_cpus, sizeof(*oncpu->runs));
	hash_init(&oncpu->shares, sizeof(struct share_key), sizeof(struct share));
	if (r == 0 && dev->target->on_exec)
		r = prof_dev_add_tracepoint(dev, "sched:sched_process_exec", NULL, &oncpu->exec,
					    err);
	if (r == 0 && (oncpu->prio || oncpu->filter))
		r = add_sched_switch(dev, err);
	return r;
}

static void oncpu_start(struct prof_dev *dev)
{
	struct oncpu *oncpu = dev->state;

	/* A launched command is not running yet, and begins with its exec. */
	for (int cpu = 0; cpu < oncpu->nr_cpus; cpu++)
		oncpu->runs[cpu] =
			(struct run){ .known = oncpu->exec, .booked_ns = prof_dev_now(dev) };
}

/* Credits @cpu's run up to @until_ns. */
static void book(struct prof_dev *dev, int cpu, u64 until_ns)
{
	struct oncpu *oncpu = dev->state;
	struct run *run = &oncpu->runs[cpu];
	struct share_key key = { cpu, oncpu->only_comm ? 0 : run->tid };
	struct share *share;

	if (run->tid <= 0 || until_ns <= run->booked_ns)
		return;
	if (oncpu->only_comm)
		memcpy(key.comm, comms_get(dev->machine->comms, run->tid, cpu), COMM_BYTES);
	if (oncpu->shares.len < (size_t)dev->options->max_keys || hash_find(&oncpu->shares, &key)) {
		share = hash_insert(&oncpu->shares, &key);
		share->total_ns += until_ns - run->booked_ns;
		share->runs += run->booked_ns == run->began_ns;
		share->max_ns = MAX(share->max_ns, until_ns - run->began_ns);
	} else {
		output_gap(
			dev->output,
			"oncpu left out the time of tasks beyond %zu in one interval; shorten -i",
			oncpu->shares.len);
	}
	run->booked_ns = until_ns;
}

/* For a run whose last switch is not seen. Under a filter, only that tells whether it counts. */
static void book_unended(struct prof_dev *dev, int cpu, u64 until_ns)
{
	const struct oncpu *oncpu = dev->state;

	if (!oncpu->filter)
		book(dev, cpu, until_ns);
}

static bool is_listed(const struct oncpu *oncpu, int priority)
{
	/* Deadline tasks have -1, and rank with the highest. */
	return !oncpu->prio || oncpu->priorities[MIN(MAX(priority, 0), NR_PRIORITIES - 1)];
}

/* For a run whose first switch was not seen. */
static void begin_unseen(struct oncpu *oncpu, struct run *run, pid_t tid, u64 began_ns)
{
	bool counts = !oncpu->filter && (!oncpu->prio || is_listed(oncpu, proc_priority(tid)));

	*run = (struct run){ counts ? tid : 0, true, false, began_ns, began_ns };
}

/* This comes just before the records of the same switch. */
static void judge_switch(struct prof_dev *dev, struct run *run, const struct sample *sample)
{
	struct oncpu *oncpu = dev->state;
	struct expr_value passes = { true };

	if (oncpu->test && !prof_dev_eval(dev, oncpu->test, sample, &passes))
		passes.number = false;
	if (!passes.number)
		run->tid = 0;
	run->judged = true;
	run->rejected =
		!passes.number || !is_listed(oncpu, (int)sample_number(sample, oncpu->next_prio));
}

static void oncpu_sample(struct prof_dev *dev, const struct sample *sample)
{
	struct oncpu *oncpu = dev->state;
	struct run *run = &oncpu->runs[sample->cpu];
	u64 now_ns = sample->time_ns;

	if (sample->event == oncpu->sched_switch) {
		judge_switch(dev, run, sample);
	} else if (sample->event == oncpu->exec) {
		if (run->tid != sample->tid)
			begin_unseen(oncpu, run, sample->tid, now_ns);
	} else if (sample->kind == SAMPLE_SWITCH_IN && oncpu->sched_switch && !run->judged) {
		/* The two events are not enabled, or disabled, at the same instant. */
		begin_unseen(oncpu, run, sample->tid, now_ns);
	} else if (sample->kind == SAMPLE_SWITCH_IN) {
		*run = (struct run){ run->rejected ? 0 : sample->tid, true, false, now_ns, now_ns };
	} else if (sample->kind == SAMPLE_EXIT) {
		/* A thread's own events end here, before its last switch. */
		if (prof_dev_by_thread(dev) && run->tid == sample->tid) {
			book_unended(dev, sample->cpu, now_ns);
			run->tid = 0;
		}
	} else {
		if (!run->known)
			begin_unseen(oncpu, run, sample->tid, run->booked_ns);
		if (sample->kind == SAMPLE_SWITCH_OUT) {
			book(dev, sample->cpu, now_ns);
			run->tid = 0;
		}
	}
}

static void oncpu_lost(struct prof_dev *dev, const struct loss *loss)
{
	struct oncpu *oncpu = dev->state;

	book_unended(dev, loss->cpu, loss->from_ns);
	oncpu->runs[loss->cpu] = (struct run){ .booked_ns = loss->to_ns };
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

	for (int cpu = 0; cpu < oncpu->nr_cpus; cpu++)
		book_unended(dev, cpu, prof_dev_now(dev));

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
}

static void oncpu_close(struct prof_dev *dev)
{
	struct oncpu *oncpu = dev->state;

	expr_freep(&oncpu->test);
	free(oncpu->runs);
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
	.start = oncpu_start,
	.sample = oncpu_sample,
	.lost = oncpu_lost,
	.report = oncpu_report,
	.close = oncpu_close,
};
