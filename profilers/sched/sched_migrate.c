// SPDX-License-Identifier: GPL-2.0-only
/* Do tasks keep their cache when they move between CPUs? */
#include <kscope/monitor.h>
#include <kscope/plan.h>

enum { FROM, TO };

struct moves {
	u64 total, same_llc, same_l2;
};

struct sched_migrate {
	const char *filter;
	bool detail;

	event_field_ref pid, from, to;
	caches_vec caches;
};

static const struct option_spec options[] = {
	OPTION_STRING(struct sched_migrate, filter, "filter", "FILTER",
		      "Take only the migrations that pass this filter of sched_migrate_task"),
	OPTION_FLAG(struct sched_migrate, detail, "detail",
		    "Also print each move to another last-level cache"),
	{},
};

static int add_rule(struct prof_dev *dev, struct event *event, struct error *err)
{
	const char *instance = prof_dev_by_thread(dev) ? "pid" : "orig_cpu";
	const char *keys[] = { "orig_cpu", "dest_cpu", dev->options->per_instance ? instance : NULL,
			       NULL };
	struct plan_rule *rule = plan_add_rule(dev->plan, event);

	for (const char **text = keys; *text; text++) {
		struct expr *key;
		int r = event_compile(event, *text, &key, err);

		if (r < 0)
			return r;
		plan_rule_key(rule, key);
	}
	plan_rule_update(rule, plan_add_value(dev->plan, PLAN_COUNT), NULL);
	return 0;
}

static int migrate_open(struct prof_dev *dev, struct error *err)
{
	struct sched_migrate *migrate = dev->state;
	struct event *event;
	int r = prof_dev_add_tracepoint(dev, "sched:sched_migrate_task", migrate->filter, &event,
					err);

	dev->keeps_no_stacks = true;
	if (r < 0)
		return r;
	r = event_find_fields(event, err, "pid", &migrate->pid, "orig_cpu", &migrate->from,
			      "dest_cpu", &migrate->to, NULL);
	if (r < 0)
		return r;
	/* Whoever wakes or balances a task is the one that runs when it is moved. */
	event_watch_subject(event);
	migrate->detail |= event_has_stack(event);
	dev->picks_events = migrate->detail;
	if (migrate->detail)
		dev->plan->needs_samples = "--detail prints single events";
	return add_rule(dev, event, err);
}

static bool read_caches(void *known, u64 cpu, struct writer *answer)
{
	struct cpu_caches caches = caches_of(known, CACHES_SYSFS, cpu);

	writer_bytes(answer, (s64[]){ caches.l2, caches.last_level }, 2 * sizeof(s64));
	return true;
}

static struct cpu_caches ask_caches(struct prof_dev *dev, unsigned int cpu)
{
	static const struct fact fact = { "cpu-caches", true, .bytes = read_caches };
	struct sched_migrate *migrate = dev->state;
	s64 ids[2] = { -1, -1 };

	facts_struct(dev->machine->facts, &fact, &migrate->caches, cpu, ids, sizeof(ids));
	return (struct cpu_caches){ ids[0], ids[1] };
}

static struct cpu_caches caches_at(struct prof_dev *dev, unsigned int cpu)
{
	struct cpu_caches caches = ask_caches(dev, cpu);

	if (caches.last_level < 0)
		output_gap(dev->output,
			   "%s describes no cache of CPU %u, so it is taken to share none",
			   dev->machine->stored ? stored_path(dev->machine->stored) : "sysfs", cpu);
	return caches;
}

static struct moves classify(struct prof_dev *dev, unsigned int from, unsigned int to, u64 count)
{
	struct cpu_caches old = caches_at(dev, from), new = caches_at(dev, to);

	/* The tracepoint also fires when a task is placed on the CPU that it already has. */
	if (from == to)
		return (struct moves){};
	return (struct moves){ count, same_cache(old.last_level, new.last_level) ? count : 0,
			       same_cache(old.l2, new.l2) ? count : 0 };
}

static void migrate_sample(struct prof_dev *dev, const struct sample *sample)
{
	const struct sched_migrate *migrate = dev->state;
	struct moves move;

	if (!migrate->detail)
		return;
	move = classify(dev, sample_number(sample, migrate->from),
			sample_number(sample, migrate->to), 1);
	if (move.total > move.same_llc)
		prof_dev_print_event(dev, sample);
}

static void report_share(struct report *report, u64 part, u64 total)
{
	report_unsigned(report, part);
	report_unsigned(report, total ? (100 * part + total / 2) / total : 0);
}

static void migrate_report(struct prof_dev *dev, struct report *report)
{
	__cleanup(hash_free) struct hash by_instance;
	struct moves *sum;

	hash_init(&by_instance, sizeof(u64), sizeof(struct moves));
	if (!dev->options->per_instance)
		hash_insert(&by_instance, &(u64){ 0 });
	table_for_each(row, dev->table) {
		struct moves moves = classify(dev, table_key_number(dev->table, row, FROM),
					      table_key_number(dev->table, row, TO), row->sum);

		if (!moves.total)
			continue;
		sum = hash_insert(&by_instance, &(u64){ breakdown_row_instance(dev, row) });
		sum->total += moves.total;
		sum->same_llc += moves.same_llc;
		sum->same_l2 += moves.same_l2;
	}

	breakdown_instance_column(dev, report, 1);
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "migrations", "migrations"));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "same_llc", "same LLC"));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, .title = "LLC(%)"));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "same_l2", "same L2"));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, .title = "L2(%)"));
	hash_for_each(sum, &by_instance) {
		breakdown_instance_cell(dev, report, *(const u64 *)hash_key(&by_instance, sum));
		report_unsigned(report, sum->total);
		report_share(report, sum->same_llc, sum->total);
		report_share(report, sum->same_l2, sum->total);
	}
}

static void migrate_close(struct prof_dev *dev)
{
	struct sched_migrate *migrate = dev->state;

	vec_free(&migrate->caches);
}

static const char *const examples[] = {
	"sched-migrate -i 1000",
	"sched-migrate -p 812 --perins",
	"sched-migrate --filter 'comm ~ \"nginx*\"' --detail -g",
	NULL,
};

MONITOR(sched_migrate) = {
	.name = "sched-migrate",
	.subject = SUBJECT_SCHEDULING,
	.summary = "Count task migrations by the caches that they keep",
	.description =
		"Counts the moves of tasks between CPUs, and how many of them stayed within one "
		"last-level cache (LLC) and within one L2 cache.",
	.examples = examples,
	.flags = MONITOR_PLAN | MONITOR_KERNEL_STACKS,
	.options = options,
	.state_size = sizeof(struct sched_migrate),
	.open = migrate_open,
	.sample = migrate_sample,
	.report = migrate_report,
	.close = migrate_close,
};
