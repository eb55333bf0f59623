// SPDX-License-Identifier: GPL-2.0-only
/* Who makes locked accesses across cache lines? Each one stalls every CPU. */
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <kscope/arch.h>
#include <kscope/sampling.h>

#include "hardware.h"

#define MAX_PLACES 65536
#define TEST_PAUSE_US 10000

/* Intel's names, then AMD's. */
static const char *const pfm_names[] = {
	"SQ_MISC:SPLIT_LOCK",
	"SQ_MISC:BUS_LOCK",
	"RETIRED_LOCK_INSTRUCTIONS:BUS_LOCK",
	"LOCKS:BUS_LOCK",
	NULL,
};

static const char *const modes[PERF_RECORD_MISC_CPUMODE_MASK + 1] = {
	[PERF_RECORD_MISC_KERNEL] = "host kernel",
	[PERF_RECORD_MISC_USER] = "host user",
	[PERF_RECORD_MISC_GUEST_KERNEL] = "guest kernel",
	[PERF_RECORD_MISC_GUEST_USER] = "guest user",
};

struct place {
	u64 ip, mode;
};

struct cpu_count {
	s64 cpu;
	u64 value, enabled_ns, running_ns, supported;
};

struct split_lock {
	struct hardware hardware;
	s64 period;
	bool per_instance, test;

	struct hash places; /* to their samples */
	u64 turned_away;
	struct writer symbol;
	pid_t tester;
	struct writer *counts; /* while they are read */
};

static const struct option_spec options[] = {
	OPTION_INTEGER(struct split_lock, period, "trigger", "N",
		       "Also sample one in this many, to see where they are made", .letter = 'T',
		       .max = INT32_MAX),
	OPTION_FLAG(struct split_lock, test, "test",
		    "Start a process that makes about 100 a second, to check the counter"),
	OPTION_FLAG(struct split_lock, per_instance, "perins",
		    "Has no effect: each CPU is reported apart anyway"),
	OPTIONS_GUESTS,
	{},
};

static int open_core(struct prof_dev *dev, const struct pmu *pmu, struct error *err)
{
	const struct split_lock *state = dev->state;
	struct sampling sampling = state->hardware.counters->modes;
	struct encoding encoding;
	int r = pmu_encode(pmu, "split-lock", &encoding, err);

	if (r == -ENOENT)
		r = pfm_encode(pmu, pfm_names, &encoding, err);
	if (r < 0)
		return r;
	hardware_count(dev, pmu, 0, "split-lock", &encoding);
	sampling_set_encoding(&sampling, &encoding);
	sampling.period = state->period;
	sampling.address = true;
	return state->period ? hardware_sample(dev, pmu, &sampling, err) : 0;
}

static int split_lock_open(struct prof_dev *dev, struct error *err)
{
	__cleanup(pmus_free) pmu_vec cores = {};
	struct split_lock *state = dev->state;
	int r;

	dev->keeps_no_stacks = true;
	hash_init(&state->places, sizeof(struct place), sizeof(u64));
	dev->profile.event = dev->monitor->name;
	if (state->test && dev->machine->stored)
		return error_usage(err, "--test needs a live run; leave it out with --input");
	if (dev->machine->stored)
		return sampled_add_stored(dev, dev->monitor->name, "split-lock", err);
	if (state->test && dev->target->kind != TARGET_CPUS)
		return error_usage(err,
				   "the process of --test is not in the target; watch whole CPUs");
	if (!state->period && counting_refuse_sampling(dev, err) < 0)
		return error_usage(err, "%s; add -T, such as -T 1", err->text);
	r = hardware_add_counters(dev, 1, err) ?: hardware_find_cores(dev, &cores, err);
	if (r < 0)
		return r;
	vec_for_each(pmu, &cores) {
		r = open_core(dev, pmu, err);
		if (r == -ENOENT && pmu->hybrid)
			output_gap(dev->output, "%s has no known counter, and is not watched",
				   pmu->name);
		else if (r < 0)
			return r;
	}
	return state->hardware.counters->all.len ? 0 : r;
}

/* A process, not a thread, since the kernel may be set to kill whoever does this. */
static void run_tester(pid_t parent, int cpu)
{
	cpu_set_t only = {};

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	close_range(0, ~0U, 0);
	CPU_SET(cpu, &only);
	sched_setaffinity(0, sizeof(only), &only);
	while (getppid() == parent) {
		arch_split_lock();
		usleep(TEST_PAUSE_US);
	}
	_exit(0);
}

static void split_lock_start(struct prof_dev *dev)
{
	struct split_lock *state = dev->state;
	pid_t self = getpid();

	if (state->hardware.counters)
		hardware_start(dev);
	if (!state->test)
		return;
	state->tester = fork();
	if (state->tester == 0)
		run_tester(self, perf_cpu_map__cpu(dev->target->cpus, 0).cpu);
	if (state->tester < 0)
		output_gap(dev->output, "cannot start the process of --test: %s", strerror(errno));
}

static void print_lock(struct prof_dev *dev, const struct sample *sample)
{
	struct split_lock *state = dev->state;
	const struct event_field fields[] = {
		{ "symbol", "ip ", .text = hardware_symbol(dev, sample, &state->symbol) },
		{ "mode", " in ", .text = modes[sample->chain->cpu_mode] ?: "unknown" },
		{},
	};

	prof_dev_print_fields(dev, sample, fields);
}

static void split_lock_sample(struct prof_dev *dev, const struct sample *sample)
{
	struct place place = { sample->ip, sample->chain->cpu_mode };
	struct split_lock *state = dev->state;
	u64 *samples = state->places.len < MAX_PLACES ? hash_insert(&state->places, &place) :
							hash_find(&state->places, &place);

	++*(samples ?: &state->turned_away);
	if (dev->output->verbosity > 0 || event_has_stack(sample->event))
		print_lock(dev, sample);
}

static void report_places(struct prof_dev *dev, struct report *report)
{
	struct split_lock *state = dev->state;
	const u64 *samples;

	report_table(report, "sampled-rip", NULL);
	report_column(report, KEY_COLUMN(COLUMN_INTEGER, .name = "ip", .sort_rank = 2));
	report_column(report, LABEL_COLUMN(COLUMN_TEXT, .title = "SAMPLED_RIP"));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "samples", "N", 1));
	report_column(report, KEY_COLUMN(COLUMN_TEXT, "mode", "MODE"));
	hash_for_each(samples, &state->places) {
		const struct place *place = hash_key(&state->places, samples);
		__autofree char *address = xasprintf("%016" PRIx64, place->ip);

		report_unsigned(report, place->ip);
		report_text(report, address);
		report_unsigned(report, *samples);
		report_text(report, modes[place->mode] ?: "unknown");
	}
	if (state->turned_away)
		output_gap(dev->output,
			   "%" PRIu64
			   " samples are in no row, as a report has at most %d; shorten -i",
			   state->turned_away, MAX_PLACES);
	hash_clear(&state->places);
	state->turned_away = 0;
}

static void add_count(struct prof_dev *dev, struct report *report, int cpu,
		      const struct count *count)
{
	struct cpu_count row = { cpu, count->value, count->enabled_ns, count->running_ns,
				 count->supported };

	if (!count_is_known(count) || count->value)
		writer_bytes(((struct split_lock *)dev->state)->counts, &row, sizeof(row));
}

static bool read_counts(void *dev, u64 id, struct writer *answer)
{
	((struct split_lock *)((struct prof_dev *)dev)->state)->counts = answer;
	hardware_report(dev, NULL, add_count);
	return true;
}

static void report_counts(struct prof_dev *dev, struct report *report)
{
	static const struct fact fact = { "split-locks", .bytes = read_counts };
	size_t len;
	const char *rows = facts_bytes(dev->machine->facts, &fact, dev, 0, &len);
	struct cpu_count row;

	if (!rows)
		output_gap(dev->output,
			   "the counter was read only at the recorded intervals; leave "
			   "out -i, --from and --to to see its counts");
	for (size_t at = 0; rows && at + sizeof(row) <= len; at += sizeof(row)) {
		struct count count;

		memcpy(&row, rows + at, sizeof(row));
		count = (struct count){ row.value, row.enabled_ns, row.running_ns, row.supported };
		report_signed(report, row.cpu);
		counting_cell(report, &count);
		counting_coverage_cell(report, &count, 1);
	}
}

static void split_lock_report(struct prof_dev *dev, struct report *report)
{
	struct split_lock *state = dev->state;

	report_places(dev, report);
	report_table(report, "split-lock", NULL);
	report_column(report, CPU_COLUMN);
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "split_locks", "SPLIT_LOCKS"));
	report_column(report, RUN_COLUMN);
	report_counts(dev, report);

	if (state->tester > 0 && waitpid(state->tester, NULL, WNOHANG)) {
		state->tester = 0;
		output_gap(dev->output, "the process of --test was killed, as happens with "
					"split_lock_detect=fatal on the kernel's command line");
	}
}

static void split_lock_close(struct prof_dev *dev)
{
	struct split_lock *state = dev->state;

	if (state->tester > 0 && !waitpid(state->tester, NULL, WNOHANG)) {
		kill(state->tester, SIGKILL);
		waitpid(state->tester, NULL, 0);
	}
	hash_free(&state->places);
	writer_free(&state->symbol);
}

static const char *const examples[] = {
	"split-lock",
	"split-lock -T 100 -i 1000",
	"split-lock -T 1 -g -G",
	NULL,
};

MONITOR(split_lock) = {
	.name = "split-lock",
	.subject = SUBJECT_HARDWARE,
	.summary = "Count the locked accesses that cross a cache line",
	.description = "Such an access locks the bus, and so stalls every CPU. Only the intervals "
		       "and CPUs that have some are shown. With -T, -v or -g prints each sample.",
	.examples = examples,
	.needs = NEEDS_COUNTERS,
	.options = options,
	.state_size = sizeof(struct split_lock),
	.interval_ns = NSEC_PER_SEC,
	.open = split_lock_open,
	.start = split_lock_start,
	.sample = split_lock_sample,
	.print = print_lock,
	.report = split_lock_report,
	.close = split_lock_close,
};
