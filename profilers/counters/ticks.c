// SPDX-License-Identifier: GPL-2.0-only
#include "ticks.h"

#include <kscope/sampling.h>

int ticks_open(struct prof_dev *dev, struct ticks *ticks, const struct sampling *timer,
	       struct error *err)
{
	int r;

	event_names_init(&ticks->names, &dev->events);
	ticks->nr_events = dev->events.len;
	r = counting_add_led(dev, ticks->nr_events, timer, &ticks->counters, err) ?:
		    counting_leave_unsampled(dev, err);
	if (r == 0)
		r = dev->machine->stored ? counting_check_stored(dev, ticks->nr_events, err) :
					   sampling_check_period(timer->period, err);
	if (r < 0)
		return r;
	if (dev->target->kind != TARGET_CPUS)
		return error_usage(
			err,
			"%s watches whole CPUs, since the clock of a task or cgroup stops "
			"while it sleeps; use -C and --duration, or stat --period",
			dev->monitor->name);
	for (size_t i = 0; i < ticks->nr_events; i++)
		counters_add(ticks->counters, (struct counter){ i, dev->events.at[i] });
	ticks->nr_cpus = cpus_end(dev->target->cpus);
	ticks->lacks_base = xcalloc(ticks->nr_cpus, sizeof(bool));
	ticks->gains = xcalloc(ticks->nr_events + 1, sizeof(u64));
	ticks->taken = xcalloc(ticks->nr_cpus * ticks->nr_events + 1, sizeof(u64));
	return 0;
}

void ticks_close(struct ticks *ticks)
{
	event_names_free(&ticks->names);
	free(ticks->gains);
	free(ticks->taken);
	free(ticks->lacks_base);
}

/* Turns the totals in `gains` into gains. A tick may be older than the reading at the start. */
static void subtract_taken(struct ticks *ticks, int cpu)
{
	u64 *taken = &ticks->taken[cpu * ticks->nr_events];

	for (size_t i = 0; i < ticks->nr_events; i++) {
		ticks->gains[i] -= MIN(ticks->gains[i], taken[i]);
		taken[i] += ticks->gains[i];
	}
}

void ticks_take(struct ticks *ticks, const struct sample *tick)
{
	counters_decode(ticks->counters, tick->cpu, tick->chain->reading, ticks->gains);
	subtract_taken(ticks, tick->cpu);
	if (unlikely(ticks->lacks_base[tick->cpu]))
		memset(ticks->gains, 0, ticks->nr_events * sizeof(u64));
	ticks->lacks_base[tick->cpu] = false;
}

/* Nothing clears the rows, so they hold the totals as of the last reading. */
static bool read_totals(void *arg, u64 cpu, struct writer *answer)
{
	const struct ticks *ticks = arg;
	const struct count *totals = hash_find(&ticks->counters->rows, &(int){ (int)cpu });

	for (size_t i = 0; i < ticks->nr_events; i++)
		writer_bytes(answer, &(u64){ totals ? totals[i].value : 0 }, sizeof(u64));
	return true;
}

bool ticks_take_rest(struct ticks *ticks, int cpu)
{
	static const struct fact fact = { "counter-totals", .bytes = read_totals };
	size_t size = ticks->nr_events * sizeof(u64);
	bool known;

	memset(ticks->gains, 0, size);
	known = facts_struct(ticks->counters->machine->facts, &fact, ticks, cpu, ticks->gains,
			     size);
	subtract_taken(ticks, cpu);
	return known;
}

void ticks_start(struct ticks *ticks)
{
	counters_read(ticks->counters);
	for (int cpu = 0; cpu < ticks->nr_cpus; cpu++)
		ticks->lacks_base[cpu] = !ticks_take_rest(ticks, cpu);
}

void ticks_lost(struct prof_dev *dev, const struct loss *loss)
{
	output_gap(
		dev->output,
		"CPU %d missed ticks, as its ring was full or the kernel paused its timer, which "
		"may pause the counters too; raise -m, or lengthen --period",
		loss->cpu);
}
