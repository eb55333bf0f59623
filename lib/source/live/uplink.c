// SPDX-License-Identifier: GPL-2.0-only
/* Opens the events that programs send to, and joins their rings to the loop and the merge. */
#include "source/live/uplink.h"

#include <linux/perf_event.h>

#include "perf/callchain.h"
#include "source/changes.h"
#include "source/live/cpu_watch.h"
#include "source/source.h"
#include "taker/taker.h"
#include "target/cpus.h"

/* A ring's size is halved, down to the minimum, until all of them fit in ALL_RINGS_BYTES. */
#define RING_MAX_BYTES (2 << 20)
#define RING_MIN_BYTES (256 << 10)
#define ALL_RINGS_BYTES (32 << 20)
/* Some 4,000 records. */
#define NAMES_RING_BYTES (256 << 10)

struct uplink_ring {
	struct order_input input;
	struct watch watch;
	struct uplink *uplink;
	/* By output. */
	int fds[UPLINK_MAX_OUTPUTS];
	u64 ids[UPLINK_MAX_OUTPUTS];
	size_t nr_open;
};

struct uplink {
	struct source source;
	struct context *context;
	struct uplink_request request;
	struct perf_event_attr attrs[UPLINK_MAX_OUTPUTS];
	size_t nr_outputs;
	struct cpu_watch cpu_watch;
	int nr_rings;
	struct uplink_ring rings[]; /* by CPU */
};

DEFINE_CLEANUP(struct uplink *, uplink_free)

static void deliver(struct uplink *uplink, size_t index, const struct sample_record *record,
		    struct sample *message)
{
	const struct bpf_output *output = &uplink->request.outputs[index];
	struct machine *machine = uplink->context->machine;
	struct sample_chain chain;

	message->event = output->event;
	record_decode(record, &uplink->attrs[index], message, &chain);
	if (output->event && output->event->taken)
		callchain_find_taken(machine, message, &chain);
	if (output->event && event_has_stack(output->event))
		message->stack = callchain_resolve(machine, message);
	output->receive(output->arg, message);
}

static void keep_names(struct context *context, const struct perf_event_header *record, u64 time_ns)
{
	struct task_change change;

	if (task_change_decode(record, time_ns, &change))
		context_change_task(context, &change, false);
	else if (record->type == PERF_RECORD_LOST)
		output_gap(context->output,
			   "records of forks and execs were lost, so task names may be wrong");
}

static void consume(struct order_input *input, const struct perf_event_header *header, u64 time_ns)
{
	struct uplink_ring *ring = container_of(input, struct uplink_ring, input);
	const struct sample_record *record = (const void *)header;
	struct sample message = { .origin = ring->uplink->request.origin,
				  .time_ns = time_ns,
				  .cpu = input->ring.cpu };

	if (header->type == PERF_RECORD_LOST)
		taker_lose(ring->uplink->context->machine->taker, input->ring.cpu);
	if (ring->uplink->request.task_names)
		keep_names(ring->uplink->context, header, time_ns);
	for (size_t i = 0; header->type == PERF_RECORD_SAMPLE && i < ring->nr_open; i++)
		if (record->id == ring->ids[i])
			deliver(ring->uplink, i, record, &message);
}

static void ring_ready(struct watch *watch)
{
	context_drain(container_of(watch, struct uplink_ring, watch)->uplink->context);
}

static int open_output(struct uplink_ring *ring, size_t index)
{
	struct uplink *uplink = ring->uplink;
	int fd = bpf_output_open(&uplink->attrs[index], &ring->input.ring,
				 uplink->request.outputs[index].map, &ring->ids[index]);

	if (fd >= 0)
		ring->fds[ring->nr_open++] = fd;
	return MIN(fd, 0);
}

static int open_ring(struct uplink *uplink, int cpu, struct error *err)
{
	const struct ring_options options = { .size_bytes = uplink->request.ring_bytes,
					      .watermark_bytes = uplink->request.watermark_bytes,
					      .monotonic = uplink->context->clock.monotonic,
					      .whole_cpu = true,
					      .task_records = uplink->request.task_names };
	struct uplink_ring *ring = &uplink->rings[cpu];
	int r = ring_open(&ring->input.ring, cpu, &options, err);

	if (r < 0)
		return r;
	ring->input.consume = consume;
	ring->uplink = uplink;
	order_add(&uplink->context->order, &ring->input);
	r = watch_add(&ring->watch, &uplink->context->loop, ring->input.ring.fd, EPOLLIN,
		      ring_ready);
	for (size_t i = 0; r == 0 && i < uplink->nr_outputs; i++)
		r = open_output(ring, i);
	return r < 0 ? error_system(err, r, "cannot open a ring on CPU %d: %s", cpu, strerror(-r)) :
		       0;
}

static void close_ring(struct uplink *uplink, int cpu)
{
	struct uplink_ring *ring = &uplink->rings[cpu];

	while (ring->nr_open)
		close(ring->fds[--ring->nr_open]);
	watch_remove(&ring->watch);
	order_remove(&uplink->context->order, &ring->input);
	ring_close(&ring->input.ring);
}

/* While a CPU has no ring, the programs count what they cannot send. */
static void cpu_arrived(struct cpu_watch *watch, const struct hotplug_cpu *cpu)
{
	struct uplink *uplink = container_of(watch, struct uplink, cpu_watch);
	__autoerror struct error err = {};

	context_drain(uplink->context);
	close_ring(uplink, cpu->cpu);
	if (cpu->life && open_ring(uplink, cpu->cpu, &err) < 0)
		output_gap(uplink->context->output, "%s", err.text);
}

size_t uplink_ring_bytes(const struct context *context, bool for_copies)
{
	size_t nr_rings = perf_cpu_map__nr(context->target.cpus), scale = for_copies ? 8 : 1;
	size_t size = RING_MAX_BYTES * scale;

	while (size > RING_MIN_BYTES && size * nr_rings > ALL_RINGS_BYTES * scale)
		size /= 2;
	return size;
}

static void describe_output(const struct bpf_output *output, bool monotonic,
			    struct perf_event_attr *attr)
{
	bpf_output_describe(attr, monotonic);
	if (output->event)
		callchain_select(output->event, attr);
}

int uplink_new(struct context *context, const struct uplink_request *request,
	       struct uplink **result, struct error *err)
{
	__cleanup(perf_cpu_map__putp) struct perf_cpu_map *cpus =
		request->task_names ? cpus_online() : perf_cpu_map__get(context->target.cpus);
	int nr_rings = cpus_possible_end(), i, r;
	size_t size_bytes = request->ring_bytes ?: uplink_ring_bytes(context, false);
	__cleanup(uplink_freep) struct uplink *uplink =
		xcalloc(1, sizeof(*uplink) + nr_rings * sizeof(*uplink->rings));
	struct perf_cpu cpu;

	*uplink = (struct uplink){ .context = context, .request = *request, .nr_rings = nr_rings };
	uplink->request.ring_bytes = size_bytes;
	uplink->request.watermark_bytes = request->watermark_bytes ?: size_bytes / 8;
	for (i = 0; i < UPLINK_MAX_OUTPUTS && request->outputs[i].receive; i++)
		describe_output(&request->outputs[i], context->clock.monotonic, &uplink->attrs[i]);
	uplink->nr_outputs = i;
	perf_cpu_map__for_each_cpu(cpu, i, cpus) {
		r = open_ring(uplink, cpu.cpu, err);
		if (r < 0)
			return r;
	}
	r = cpu_watch_open(&uplink->cpu_watch, &context->loop,
			   request->task_names ? NULL : context->target.chosen, cpu_arrived, err);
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

static void release(struct source *source)
{
	uplink_free(container_of(source, struct uplink, source));
}

int uplink_watch_names(struct context *context, struct source **result, struct error *err)
{
	static const struct source_ops ops = { .free = release };
	const struct uplink_request request = { .ring_bytes = NAMES_RING_BYTES,
						.task_names = true };
	struct uplink *uplink;
	int r = uplink_new(context, &request, &uplink, err);

	if (r)
		return r;
	uplink->source.ops = &ops;
	*result = &uplink->source;
	return 0;
}
