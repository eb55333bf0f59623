// SPDX-License-Identifier: GPL-2.0-only
/*
 * What is a CPU doing as it nears a lockup?
 *
 * The kernel's watchdog is a timer on each CPU, which wakes that CPU's migration thread. A timer
 * that is overdue means that interrupts are off; a thread that does not run, that nothing can.
 */
#include <inttypes.h>

#include <kscope/monitor.h>
#include <kscope/sampling.h>

#define SYSCTL "/proc/sys/kernel"
#define TIMER_SLACK_NS (200 * NSEC_PER_MSEC)

struct cpu_watch {
	u64 expired_ns; /* when the timer last expired, or was last assumed to be on time */
	u64 woken_ns;	/* when it first woke the thread; 0 once that has run */
	bool soft;
};

struct watchdog {
	s64 frequency_hz;

	u64 period_ns;
	struct event *expiry, *thread;
	struct cpu_watch *cpus;
	int nr_cpus;
};

static const struct option_spec options[] = {
	OPTION_INTEGER(struct watchdog, frequency_hz, "freq", "HZ",
		       "Sample a stuck CPU this many times a second", .letter = 'F', .min = 1,
		       .max = 1000),
	{},
};

/* Three lines: kernel.watchdog, watchdog_thresh and watchdog_cpumask. */
static bool read_sysctls(void *arg, u64 id, struct writer *answer)
{
	__autofree char *mask = file_read_line(SYSCTL, "watchdog_cpumask");

	writer_printf(answer, "%" PRId64 "\n%" PRId64 "\n%s", file_read_number(SYSCTL, "watchdog"),
		      file_read_number(SYSCTL, "watchdog_thresh"), mask ?: "");
	return mask;
}

static const char *ask_sysctls(struct prof_dev *dev, bool at_start)
{
	static const struct fact first = { "watchdog-at-start", true, .bytes = read_sysctls };
	static const struct fact now = { "watchdog", .bytes = read_sysctls };
	struct facts *facts = dev->machine->facts;
	const char *answer = at_start ? NULL : facts_bytes(facts, &now, NULL, 0, NULL);

	return answer ?: facts_bytes(facts, &first, NULL, 0, NULL);
}

/* The period of the timer, and which of the target's CPUs have one. */
static int read_settings(struct prof_dev *dev, u64 *period_ns, struct perf_cpu_map **cpus,
			 struct error *err)
{
	const char *sysctls = ask_sysctls(dev, !*period_ns);
	__cleanup(perf_cpu_map__putp) struct perf_cpu_map *guarded = NULL;
	char *mask;
	s64 enabled = strtoll(sysctls ?: "", &mask, 10);
	s64 threshold_s = strtoll(mask, &mask, 10);

	mask += *mask == '\n';
	if (!sysctls && dev->machine->stored)
		return stored_lacks(dev->machine->stored, "the settings of the watchdog", err);
	if (!sysctls || threshold_s < 0)
		return error_system(err, -ENOENT,
				    "this kernel has no watchdog; it needs CONFIG_LOCKUP_DETECTOR");
	if (!threshold_s || enabled <= 0)
		return error_system(
			err, -ENODEV,
			"the kernel's watchdog is off; turn it on with: sysctl kernel.%s",
			threshold_s ? "watchdog=1" : "watchdog_thresh=10");
	if (cpus_parse(mask, &guarded, err) < 0 ||
	    !(*cpus = cpus_intersect(guarded, dev->target->cpus)))
		return error_system(err, -ENODEV,
				    "the kernel's watchdog guards none of the CPUs to watch; "
				    "kernel.watchdog_cpumask is '%s'",
				    mask);
	*period_ns = (u64)threshold_s * 2 * NSEC_PER_SEC / 5;
	return 0;
}

static int add_tracepoints(struct prof_dev *dev, struct error *err)
{
	u64 function = kallsyms_address(dev->machine->kallsyms, "watchdog_timer_fn");
	__autofree char *filter = xasprintf("function == %#" PRIx64, function);
	struct watchdog *watchdog = dev->state;
	int r;

	if (!function)
		return error_system(err, -EPERM,
				    "/proc/kallsyms gives no address for watchdog_timer_fn; run "
				    "kscope as root, with kernel.kptr_restrict below 2");
	r = prof_dev_add_tracepoint(dev, "timer:hrtimer_expire_entry", filter, &watchdog->expiry,
				    err);
	if (r < 0)
		return r;
	/* Leaving counts too: a thread that is running already does the work without a switch. */
	return prof_dev_add_tracepoint(dev, "sched:sched_switch",
				       "(next_comm ~ \"migration/*\" && next_prio < 100) || "
				       "(prev_comm ~ \"migration/*\" && prev_prio < 100)",
				       &watchdog->thread, err);
}

static int add_ticks(struct prof_dev *dev, struct error *err)
{
	struct sampling_options asked = dev->options->sampling;
	const struct watchdog *watchdog = dev->state;
	struct sampling ticks;
	int r;

	if (dev->machine->stored)
		return sampled_add_stored(dev, "watchdog", NULL, err);
	asked.frequency_hz = watchdog->frequency_hz;
	asked.prefers_cycles = true;
	r = sampling_init_ticks(&ticks, &asked, err);
	if (r < 0)
		return r;
	if (ticks.type != PERF_TYPE_HARDWARE)
		output_warn(
			dev->output,
			"without a cycle counter, a hard lockup is seen only once it has ended");
	return prof_dev_add_sampled(dev, "watchdog", &ticks, err);
}

static int watchdog_open(struct prof_dev *dev, struct error *err)
{
	__cleanup(perf_cpu_map__putp) struct perf_cpu_map *cpus = NULL;
	struct watchdog *watchdog = dev->state;
	int r;

	dev->keeps_no_stacks = true;
	if (dev->target->kind != TARGET_CPUS)
		return error_usage(
			err, "watchdog watches whole CPUs; use -C, and --duration to end the run");
	dev->picks_events = true;
	r = read_settings(dev, &watchdog->period_ns, &cpus, err);
	if (r == 0)
		r = add_tracepoints(dev, err);
	if (r == 0)
		r = add_ticks(dev, err);
	if (r < 0)
		return r;
	vec_for_each(event, &dev->events)
		event_set_cpus(*event, cpus);
	event_drop_stack(watchdog->thread);
	watchdog->nr_cpus = cpus_end(dev->target->cpus);
	watchdog->cpus = xcalloc(watchdog->nr_cpus, sizeof(*watchdog->cpus));
	return 0;
}

static void watchdog_start(struct prof_dev *dev)
{
	struct watchdog *watchdog = dev->state;

	for (int cpu = 0; cpu < watchdog->nr_cpus; cpu++)
		watchdog->cpus[cpu] = (struct cpu_watch){ prof_dev_now(dev) };
}

/* A timer also falls silent when someone stops it or slows it down. */
static bool settings_explain_silence(struct prof_dev *dev, int cpu)
{
	__cleanup(perf_cpu_map__putp) struct perf_cpu_map *cpus = NULL;
	struct watchdog *watchdog = dev->state;
	u64 old_period_ns = watchdog->period_ns;
	__autoerror struct error err = {};

	if (read_settings(dev, &watchdog->period_ns, &cpus, &err) < 0 || !cpus_have(cpus, cpu)) {
		output_gap(dev->output, "the watchdog of CPU %d was turned off during the run",
			   cpu);
		return true;
	}
	return watchdog->period_ns != old_period_ns;
}

/* The machine may hang before it writes its buffers back. */
static void warn(struct prof_dev *dev, const struct sample *sample, const char *kind, u64 since_ns)
{
	const struct event_field fields[] = {
		{ "lockup", "WILL: ", .text = kind, .after = " lockup" },
		{ "cpu", " - CPU#", sample->cpu },
		{ "stuck_ns", " stuck for ", sample->time_ns - since_ns, .after = " ns" },
		{},
	};

	prof_dev_print_fields(dev, sample, fields);
	if (dev->machine->stored)
		return;
	writer_sync(&dev->output->results);
	fdatasync(dev->output->results.fd);
}

static void watchdog_sample(struct prof_dev *dev, const struct sample *sample)
{
	struct watchdog *watchdog = dev->state;
	struct cpu_watch *cpu = &watchdog->cpus[sample->cpu];
	bool hard = sample->time_ns > cpu->expired_ns + watchdog->period_ns + TIMER_SLACK_NS;

	if (sample->event == watchdog->thread) {
		if (cpu->woken_ns)
			output_notice(dev->output, "CPU %d can schedule", sample->cpu);
		*cpu = (struct cpu_watch){ cpu->expired_ns };
		return;
	}
	if (hard && settings_explain_silence(dev, sample->cpu)) {
		watchdog_start(dev);
		return;
	}
	cpu->soft |= sample->event == watchdog->expiry && cpu->woken_ns;
	if (hard)
		warn(dev, sample, "hard", cpu->expired_ns + watchdog->period_ns);
	else if (cpu->soft)
		warn(dev, sample, "soft", cpu->woken_ns);
	if (sample->event == watchdog->expiry) {
		output_notice(dev->output, "CPU %d takes interrupts", sample->cpu);
		cpu->expired_ns = sample->time_ns;
		cpu->woken_ns = cpu->woken_ns ?: sample->time_ns;
	}
}

static void watchdog_lost(struct prof_dev *dev, const struct loss *loss)
{
	struct watchdog *watchdog = dev->state;

	watchdog->cpus[loss->cpu] = (struct cpu_watch){ loss->to_ns };
}

static void watchdog_close(struct prof_dev *dev)
{
	struct watchdog *watchdog = dev->state;

	free(watchdog->cpus);
}

static const char *const examples[] = {
	"watchdog -g -o lockup.log",
	"watchdog -C 0-3 -F 10 -g",
	NULL,
};

MONITOR(watchdog) = {
	.name = "watchdog",
	.subject = SUBJECT_SCHEDULING,
	.summary = "Sample a CPU that is heading for a lockup",
	.description =
		"Follows the kernel's lockup watchdog, and is silent while that is well. Once a CPU "
		"misses its timer (a hard lockup) or fails to schedule (a soft one), prints that "
		"CPU's samples and syncs each to disk, well before the kernel would act.",
	.examples = examples,
	.needs = NEEDS_TRACEPOINTS | NEEDS_WHOLE_CPUS | NEEDS_KERNEL_ADDRESSES,
	.flags = MONITOR_KERNEL_STACKS,
	.options = options,
	.state_size = sizeof(struct watchdog),
	.defaults = &(const struct watchdog){ .frequency_hz = 2 },
	.open = watchdog_open,
	.start = watchdog_start,
	.sample = watchdog_sample,
	.lost = watchdog_lost,
	.close = watchdog_close,
};
