// SPDX-License-Identifier: GPL-2.0-only
/* A ring for each CPU, with only the records of forks, exits and changes of name. */
#include "source/live/name_watch.h"

#include "source/live/cpu_watch.h"
#include "perf/libperf.h"

/* Some 4,000 records. */
#define RING_BYTES (256 << 10)

struct name_ring {
	struct order_input input;
	struct watch watch;
	struct context *context;
};

struct name_watch {
	struct source source;
	struct cpu_watch cpu_watch;
	int nr_rings;
	struct name_ring rings[]; /* by CPU */
};

static void consume(struct order_input *input, const struct perf_event_header *record, u64 time_ns)
{
	struct context *context = container_of(input, struct name_ring, input)->context;
	const struct comm_record *comm = (const void *)record;
	const struct task_record *task = (const void *)record;
	struct comms *comms = context->machine->comms;

	if (record->type == PERF_RECORD_COMM)
		comms_rename(comms, comm->tid, comm->name);
	else if (record->type == PERF_RECORD_FORK)
		comms_fork(comms, task->parent_tid, task->tid);
	else if (record->type == PERF_RECORD_EXIT)
		comms_exit(comms, task->tid);
	else if (record->type == PERF_RECORD_LOST)
		output_gap(context->output,
			   "records of forks and execs were lost, so task names may be wrong");
}

static void ring_ready(struct watch *watch)
{
	context_drain(container_of(watch, struct name_ring, watch)->context);
}

static int open_ring(struct name_ring *each, int cpu)
{
	__cleanup(perf_cpu_map__putp) struct perf_cpu_map *cpus = cpus_single(cpu);
	struct context *context = each->context;
	struct ring *ring = &each->input.ring;
	struct perf_event_attr attr;
	int r;

	ring_init_attr(&attr, context->clock.monotonic);
	attr.disabled = false;
	attr.task = attr.comm = attr.watermark = true;
	attr.wakeup_watermark = RING_BYTES / 8;
	*ring = (struct ring){ .cpu = cpu, .owner = perf_evsel__new(&attr) };
	each->input.consume = consume;
	r = libperf_open(ring->owner, cpus, -1, 0);
	if (r == 0)
		r = ring_map(ring, libperf_fd(ring->owner, 0), RING_BYTES);
	if (r == 0)
		r = watch_add(&each->watch, &context->loop, ring->fd, EPOLLIN, ring_ready);
	if (r == 0)
		order_add(&context->order, &each->input);
	return r;
}

static void close_ring(struct name_ring *each)
{
	watch_remove(&each->watch);
	order_remove(&each->context->order, &each->input);
	ring_close(&each->input.ring);
}

static void cpu_arrived(struct cpu_watch *watch, const struct hotplug_cpu *cpu)
{
	struct name_ring *ring =
		&container_of(watch, struct name_watch, cpu_watch)->rings[cpu->cpu];

	context_drain(ring->context);
	close_ring(ring);
	open_ring(ring, cpu->cpu);
}

static void name_watch_free(struct name_watch *names)
{
	cpu_watch_close(&names->cpu_watch);
	for (int cpu = 0; cpu < names->nr_rings; cpu++)
		close_ring(&names->rings[cpu]);
	free(names);
}

DEFINE_CLEANUP(struct name_watch *, name_watch_free)

static void release(struct source *source)
{
	name_watch_free(container_of(source, struct name_watch, source));
}

static const struct source_ops ops = { .free = release };

int name_watch_open(struct context *context, struct source **result, struct error *err)
{
	/* A task may be born, or run exec, on a CPU that -C leaves out. */
	__cleanup(perf_cpu_map__putp) struct perf_cpu_map *cpus = cpus_online();
	int nr_rings = cpus_possible_end(), i, r;
	__cleanup(name_watch_freep) struct name_watch *names =
		xcalloc(1, sizeof(*names) + nr_rings * sizeof(*names->rings));
	struct perf_cpu cpu;

	names->source.ops = &ops;
	while (names->nr_rings < nr_rings)
		names->rings[names->nr_rings++].context = context;
	perf_cpu_map__for_each_cpu(cpu, i, cpus) {
		r = open_ring(&names->rings[cpu.cpu], cpu.cpu);
		if (r < 0)
			return error_system(err, r,
					    "cannot follow the names of tasks on CPU %d: %s",
					    cpu.cpu, strerror(-r));
	}
	r = cpu_watch_open(&names->cpu_watch, &context->loop, NULL, cpu_arrived, err);
	if (r == 0)
		*result = &TAKE(names)->source;
	return r;
}
