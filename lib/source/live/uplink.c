// SPDX-License-Identifier: GPL-2.0-only
/* Joins the BPF engine's rings to the loop and the merge. The programs count what finds them full. */
#include "source/live/uplink.h"

#include "source/live/cpu_watch.h"
#include "perf/libperf.h"

/* The rings shrink from the first size towards the second as CPUs multiply, to fit the third. */
#define RING_MAX_BYTES (2 << 20)
#define RING_MIN_BYTES (256 << 10)
#define ALL_RINGS_BYTES (32 << 20)

struct uplink_ring {
	struct order_input input;
	struct watch watch;
	struct uplink *uplink;
};

struct uplink {
	struct context *context;
	struct bpf_engine *engine;
	struct prof_dev *dev;
	struct perf_event_attr attr;
	struct cpu_watch cpu_watch;
	size_t ring_bytes;
	int nr_rings;
	struct uplink_ring rings[]; /* by CPU */
};

DEFINE_CLEANUP(struct uplink *, uplink_free)

static void consume(struct order_input *input, const struct perf_event_header *record, u64 time_ns)
{
	struct uplink *uplink = container_of(input, struct uplink_ring, input)->uplink;
	struct sample message = { .origin = uplink->dev,
				  .time_ns = time_ns,
				  .cpu = input->ring.cpu };
	struct sample_chain chain;

	if (record->type != PERF_RECORD_SAMPLE)
		return;
	record_decode((const void *)record, &uplink->attr, &message, &chain);
	bpf_engine_receive(uplink->engine, &message);
}

static void ring_ready(struct watch *watch)
{
	context_drain(container_of(watch, struct uplink_ring, watch)->uplink->context);
}

static int open_ring(struct uplink *uplink, int cpu, struct error *err)
{
	struct uplink_ring *each = &uplink->rings[cpu];
	size_t size_bytes = uplink->ring_bytes;
	__cleanup(perf_cpu_map__putp) struct perf_cpu_map *cpus = cpus_single(cpu);
	struct ring *ring = &each->input.ring;
	int r;

	*ring = (struct ring){ .cpu = cpu, .owner = perf_evsel__new(&uplink->attr) };
	each->input.consume = consume;
	each->uplink = uplink;
	r = libperf_open(ring->owner, cpus, -1, 0);
	if (r == 0)
		r = ring_map(ring, libperf_fd(ring->owner, 0), size_bytes);
	if (r == 0)
		r = watch_add(&each->watch, &uplink->context->loop, ring->fd, EPOLLIN, ring_ready);
	if (r < 0)
		return error_system(err, r, "cannot open a ring of %zu KB for BPF on CPU %d: %s",
				    size_bytes >> 10, cpu, strerror(-r));
	order_add(&uplink->context->order, &each->input);
	return bpf_engine_connect(uplink->engine, cpu, ring->fd, err);
}

static void close_ring(struct uplink *uplink, int cpu)
{
	watch_remove(&uplink->rings[cpu].watch);
	order_remove(&uplink->context->order, &uplink->rings[cpu].input);
	ring_close(&uplink->rings[cpu].input.ring);
}

/* Until then, the programs count what they cannot send. */
static void cpu_arrived(struct cpu_watch *watch, const struct hotplug_cpu *cpu)
{
	struct uplink *uplink = container_of(watch, struct uplink, cpu_watch);
	__autoerror struct error err = {};

	context_drain(uplink->context);
	close_ring(uplink, cpu->cpu);
	if (cpu->life && open_ring(uplink, cpu->cpu, &err) < 0)
		output_gap(uplink->context->output, "%s", err.text);
}

static size_t default_size(size_t nr_rings)
{
	size_t size = RING_MAX_BYTES;

	while (size > RING_MIN_BYTES && size * nr_rings > ALL_RINGS_BYTES)
		size /= 2;
	return size;
}

int uplink_open(struct context *context, struct bpf_engine *engine, struct prof_dev *dev,
		size_t asked_bytes, struct uplink **result, struct error *err)
{
	int nr_rings = cpus_possible_end(), i, r;
	size_t size_bytes = asked_bytes ?: default_size(perf_cpu_map__nr(context->target.cpus));
	__cleanup(uplink_freep) struct uplink *uplink =
		xcalloc(1, sizeof(*uplink) + nr_rings * sizeof(*uplink->rings));
	struct perf_event_attr *attr = &uplink->attr;
	struct perf_cpu cpu;

	*uplink = (struct uplink){ context, engine, dev, .ring_bytes = size_bytes,
				   .nr_rings = nr_rings };
	ring_init_attr(attr, context->clock.monotonic);
	attr->config = PERF_COUNT_SW_BPF_OUTPUT;
	attr->sample_type |= PERF_SAMPLE_RAW;
	attr->sample_period = 1;
	attr->disabled = false;
	attr->watermark = true;
	attr->wakeup_watermark = size_bytes / 8;
	perf_cpu_map__for_each_cpu(cpu, i, context->target.cpus) {
		r = open_ring(uplink, cpu.cpu, err);
		if (r < 0)
			return r;
	}
	r = cpu_watch_open(&uplink->cpu_watch, &context->loop, context->target.chosen, cpu_arrived,
			   err);
	if (r == 0)
		*result = TAKE(uplink);
	return r;
}

void uplink_free(struct uplink *uplink)
{
	if (!uplink)
		return;
	cpu_watch_close(&uplink->cpu_watch);
	for (int cpu = 0; cpu < uplink->nr_rings; cpu++)
		close_ring(uplink, cpu);
	free(uplink);
}
