// SPDX-License-Identifier: GPL-2.0-only
/* Which exits from a guest are slow, and was the host's scheduler to blame? */
#include <inttypes.h>
#include <kscope/files.h>

#include "exits.h"
#include "vcpu_time.h"

struct row_key {
	u64 kind, instance;
};

struct row_time {
	struct vcpu_time total;
	u64 max_rundelay_ns;
};

struct slow_exits {
	struct latency latency;
	u64 threshold_ns;
	bool by_thread, sched;
	const char *maxima_path;

	const struct event *exit;
	struct vcpu_times times; /* with `sched` */
	struct hash rows;	 /* struct row_key to struct row_time, for each row of the table */
	struct writer reason;
};

static const struct option_spec options[] = {
	OPTION_TIME(struct slow_exits, threshold_ns, "threshold", "Count only the longer exits"),
	OPTION_FLAG(struct slow_exits, by_thread, "detail", "Make --perins split by thread"),
	OPTION_FLAG(struct slow_exits, sched, "sched",
		    "Also show the time asleep and waiting for a CPU; this copies every event"),
	OPTION_TIME(struct latency, than_ns, "than",
		    "Print each slower exit, and each halt that waited longer for a CPU"),
	OPTION_STRING(struct slow_exits, maxima_path, "output2", "FILE",
		      "Append to FILE each interval's maximum of what --than tests"),
	LATENCY_OPTION_HIST,
	{},
};

/* Rows by thread keep their process in the kind. */
static bool kind_has_pid(const struct prof_dev *dev)
{
	return dev->options->per_instance && !latency_of(dev)->by_process;
}

static void kind_columns(struct prof_dev *dev, struct report *report)
{
	if (kind_has_pid(dev))
		report_column(report, KEY_COLUMN(COLUMN_INTEGER, "pid", "PID"));
	exit_reason_column(dev, report);
}

static void kind_cells(struct prof_dev *dev, struct report *report, u64 kind)
{
	if (kind_has_pid(dev))
		report_unsigned(report, kind >> EXIT_KIND_BITS);
	exit_reason_cell(dev, report, kind);
}

static struct row_key key_of(struct prof_dev *dev, const union table_value *row)
{
	return (struct row_key){ table_key_number(dev->table, row, LATENCY_KIND),
				 breakdown_row_instance(dev, row) };
}

static struct row_time time_of(struct prof_dev *dev, const union table_value *row)
{
	const struct slow_exits *state = dev->state;
	struct row_key key = key_of(dev, row);
	const struct row_time *time = hash_find(&state->rows, &key);

	return time ? *time : (struct row_time){};
}

static void value_columns(struct prof_dev *dev, struct report *report)
{
	if (!((struct slow_exits *)dev->state)->sched)
		return;
	report_column(report, VALUE_COLUMN(COLUMN_DURATION, "wait_ns", "wait(us)"));
	report_column(report, VALUE_COLUMN(COLUMN_DURATION, "rundelay_ns", "rundelay(us)"));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, .name = "switches"));
}

static void value_cells(struct prof_dev *dev, struct report *report, const union table_value *row)
{
	struct vcpu_time total = time_of(dev, row).total;

	if (!((struct slow_exits *)dev->state)->sched)
		return;
	report_unsigned(report, total.wait_ns);
	report_unsigned(report, total.rundelay_ns);
	report_unsigned(report, total.switches);
}

static const char *reason_of(struct prof_dev *dev, const struct pair *pair)
{
	struct writer *reason = &((struct slow_exits *)dev->state)->reason;

	reason->len = 0;
	exit_write_reason(dev, pair->start.tag, reason);
	return writer_text(reason);
}

static void print_exit(struct prof_dev *dev, const struct pair *pair)
{
	const struct slow_exits *state = dev->state;
	struct vcpu_time time =
		state->sched ? vcpu_times_get(&state->times, pair->end->tid) : (struct vcpu_time){};
	const struct event_field fields[] = {
		{ "exit_reason", "", .text = reason_of(dev, pair) },
		{ "latency_ns", " lat ", pair->delay_ns },
		/* Without a name, the list ends here. */
		{ state->sched ? "wait_ns" : NULL, " wait ", time.wait_ns },
		{ "rundelay_ns", " rundelay ", time.rundelay_ns },
		{ "switches", " sw ", time.switches },
		{},
	};

	prof_dev_print_fields(dev, pair->end, fields);
}

static void add_time(struct prof_dev *dev, const struct pair *pair, struct vcpu_time time)
{
	struct expr_value kind = {}, instance = {};
	struct slow_exits *state = dev->state;
	struct row_time *row;

	prof_dev_eval(dev, pair->rule->keys.at[LATENCY_KIND], pair->end, &kind);
	if (dev->options->per_instance)
		prof_dev_eval(dev, pair->rule->keys.at[LATENCY_INSTANCE], pair->end, &instance);
	row = hash_insert(&state->rows, &(struct row_key){ kind.number, instance.number });
	row->total.wait_ns += time.wait_ns;
	row->total.rundelay_ns += time.rundelay_ns;
	row->total.switches += time.switches;
	row->max_rundelay_ns = MAX(row->max_rundelay_ns, time.rundelay_ns);
}

static void take_exit(struct prof_dev *dev, const struct pair *pair)
{
	struct slow_exits *state = dev->state;
	struct vcpu_time time;

	if (dev->is_source && !state->latency.than_ns)
		print_exit(dev, pair);
	if (!state->sched)
		return;
	time = vcpu_times_get(&state->times, pair->end->tid);
	/* Only a pair that is in a row gets here, unless the table is full. */
	if (state->rows.len <= dev->plan->max_rows)
		add_time(dev, pair, time);
	if (exit_is_halt(pair->start.tag) && state->latency.than_ns &&
	    time.rundelay_ns > state->latency.than_ns)
		print_exit(dev, pair);
}

static void take_pair(void *dev, const struct pair *pair)
{
	take_exit(dev, pair);
	latency_take_pair(dev, pair);
}

/* That table names threads. */
static bool is_overdue(struct prof_dev *dev, s64 tag)
{
	return !latency_of(dev)->by_process;
}

static const struct latency_class class = {
	.keys = PAIR_BY_THREAD,
	.mean = true,
	.kind_columns = kind_columns,
	.kind_cells = kind_cells,
	.write_start = exit_write_reason,
	.value_columns = value_columns,
	.value_cells = value_cells,
	.outlier = print_exit,
	.is_overdue = is_overdue,
};

/* The file is opened each time, so that it can be rotated. */
static int append(const char *path, const char *text, struct error *err)
{
	__autoclose int fd = log_file_open(path, "--output2", false, err);

	if (fd < 0)
		return fd;
	if (dprintf(fd, "%s", text) < 0)
		return error_system(err, -errno, "--output2: cannot write %s: %m", path);
	return 0;
}

static int check_maxima_file(struct prof_dev *dev, const char *path, struct error *err)
{
	__autoclose int fd = log_file_open(path, "--output2", false, err);

	return fd < 0 ? fd : prof_dev_check_own_file(dev, "--output2", fd, err);
}

static int add_end(struct prof_dev *dev, struct event *entry, struct error *err)
{
	const struct slow_exits *state = dev->state;
	__autofree char *slow = xasprintf("_delay_ns > %" PRIu64 "ul", state->threshold_ns);
	__autofree char *with_pid = xasprintf(EXIT_KIND " | _pid << %d", EXIT_KIND_BITS);
	const struct latency_rule end = { { .end_if = "1", .pair_if = slow },
					  .kind = kind_has_pid(dev) ? with_pid : EXIT_KIND };

	return latency_add_rule(dev, entry, &end, NULL, err);
}

static int slow_exits_open(struct prof_dev *dev, struct error *err)
{
	struct slow_exits *state = dev->state;
	bool tasks = prof_dev_by_thread(dev);
	struct exit_events events;
	int r;

	hash_init(&state->rows, sizeof(struct row_key), sizeof(struct row_time));
	state->latency.by_process = dev->options->per_instance && !state->by_thread && !tasks;
	state->sched |= !tasks && (state->latency.than_ns || state->maxima_path) &&
			dev->options->engine != ENGINE_BPF;
	r = exits_open(dev, &class, NULL, &events, err);
	r = r ?: add_end(dev, events.entry, err);
	/* Its events are the exits that it counts, not the hits that it pairs. */
	dev->picks_events = true;
	dev->plan->pairing.hooks.paired = take_pair;
	dev->plan->pairing.every_pair = dev->is_source;
	if (r == 0 && state->sched) {
		dev->plan->pairing.every_pair = true;
		dev->plan->needs_samples = "--sched follows each vCPU through the scheduler";
		state->exit = events.exit;
		r = vcpu_times_open(&state->times, dev, err);
	}
	return r == 0 && state->maxima_path ? check_maxima_file(dev, state->maxima_path, err) : r;
}

static void slow_exits_sample(struct prof_dev *dev, const struct sample *sample)
{
	struct slow_exits *state = dev->state;

	if (sample->event == state->exit)
		vcpu_times_reset(&state->times, sample->tid);
}

static void slow_exits_interval(struct prof_dev *dev, const struct interval *interval)
{
	vcpu_times_add(&((struct slow_exits *)dev->state)->times, interval);
}

/* By process under --perins, and otherwise under 0. */
static void find_maxima(struct prof_dev *dev, struct hash *maxima)
{
	if (!dev->options->per_instance)
		hash_insert(maxima, &(u64){ 0 });
	table_for_each(row, dev->table) {
		const struct histogram *delays = row[latency_of(dev)->delay_value].histogram;
		struct row_key key = key_of(dev, row);
		u64 pid = kind_has_pid(dev) ? key.kind >> EXIT_KIND_BITS : key.instance;
		u64 tested_ns = exit_is_halt(key.kind) ? time_of(dev, row).max_rundelay_ns :
							 histogram_figures(delays)->max;
		u64 *most_ns = hash_insert(maxima, &pid);

		*most_ns = MAX(*most_ns, tested_ns);
	}
}

static void write_maxima(struct prof_dev *dev, const char *path)
{
	__cleanup(writer_free) struct writer text = {};
	__cleanup(hash_free) struct hash maxima;
	__autoerror struct error err = {};
	const u64 *most_ns;

	hash_init(&maxima, sizeof(u64), sizeof(u64));
	find_maxima(dev, &maxima);
	hash_for_each(most_ns, &maxima) {
		write_wall_time(&text, prof_dev_wall_time(dev, prof_dev_now(dev)));
		if (dev->options->per_instance)
			writer_printf(&text, " %" PRIu64, *(const u64 *)hash_key(&maxima, most_ns));
		writer_char(&text, ' ');
		write_microseconds(&text, *most_ns);
		writer_char(&text, '\n');
	}
	if (append(path, writer_text(&text), &err) < 0)
		prof_dev_fail(dev, &err);
}

static void slow_exits_report(struct prof_dev *dev, struct report *report)
{
	struct slow_exits *state = dev->state;

	latency_report(dev, report);
	if (state->maxima_path)
		write_maxima(dev, state->maxima_path);
	hash_clear(&state->rows);
}

static void slow_exits_close(struct prof_dev *dev)
{
	struct slow_exits *state = dev->state;

	vcpu_times_free(&state->times);
	hash_free(&state->rows);
	writer_free(&state->reason);
	latency_close(dev);
}

static const char *const examples[] = {
	"bpf:kvm_exit -i 1000 --perins --threshold 200us",
	"bpf:kvm_exit -p 812,940 --perins --than 20ms",
	"bpf:kvm_exit -C 4-7 -i 1000 --sched --output2 worst.log",
	NULL,
};

MONITOR(slow_exits) = {
	.name = "bpf:kvm_exit",
	.subject = SUBJECT_KVM,
	.summary = "Show the slow exits from virtual machines, and what they waited for",
	.description =
		"Like kvm-exit, but counts only the exits that take longer than --threshold. "
		"--perins splits by process; with --detail or a task target, by thread. On "
		"CPUs, --than and --output2 imply --sched.",
	.examples = examples,
	.needs = NEEDS_TRACEPOINTS | NEEDS_KVM,
	.flags = LATENCY_FLAGS,
	.options = options,
	.state_size = sizeof(struct slow_exits),
	.defaults = &(const struct slow_exits){ .threshold_ns = NSEC_PER_MSEC },
	.open = slow_exits_open,
	.sample = slow_exits_sample,
	.interval = slow_exits_interval,
	.report = slow_exits_report,
	.statistics = latency_statistics,
	.close = slow_exits_close,
};
