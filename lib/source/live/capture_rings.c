// SPDX-License-Identifier: GPL-2.0-only
/* Sizes a capture's rings, and joins them to the loop and the merge. */
#include "source/live/capture_private.h"

#include "perf/libperf.h"
#include "target/cpus.h"

#define KB 1024UL
#define MB (1024 * KB)

/* A ring of 16 MB lasts some 40 ms at the rate of back-to-back system calls. */
#define DEFAULT_RING_BYTES (16 * MB)
#define DEFAULT_TOTAL_BYTES (256 * MB)
/* A stack copy takes its full size in the ring, however little of the stack is in use. */
#define BURST_RING_BYTES (128 * MB)
#define BURST_TOTAL_BYTES (1024 * MB)
#define TASK_RECORDS_BYTES MB
#define MAPPING_RECORDS_BYTES (512 * KB)
/* Rare enough that waking costs nothing, and early enough that the records are still cached. */
#define WATERMARK_BYTES (512 * KB)
/* Wake-ups for each pass through a ring of stack copies, where 512 KB is only a few dozen hits. */
#define BURST_WAKE_UPS 16
#define EAGER_BYTES KB

/* Room for this many samples with a copy of the stack, whatever -m says. */
#define LEAST_COPIES 32

static size_t least_size(const struct capture *capture)
{
	size_t size = getpagesize();

	vec_for_each(event, capture->request.events)
		while ((*event)->stack.user == UNWIND_DWARF &&
		       size < LEAST_COPIES * (*event)->stack.copy_bytes)
			size *= 2;
	return size;
}

/* Of perf's copies. A tracepoint gets those only where there is no better way, or when asked to. */
static bool has_bursts(const struct capture *capture)
{
	vec_for_each(each, capture->request.events) {
		const struct stack_request *stack = &(*each)->stack;

		if (stack->copied ?
			    stack->bursts :
			    !capture->announcers && stack->user == UNWIND_DWARF && (*each)->format)
			return true;
	}
	return false;
}

static size_t default_size(const struct capture *capture)
{
	size_t size = DEFAULT_RING_BYTES, total = DEFAULT_TOTAL_BYTES;

	if (capture->request.counting)
		return TASK_RECORDS_BYTES;
	if (!capture->request.events->len)
		return MAPPING_RECORDS_BYTES;
	if (has_bursts(capture)) {
		size = BURST_RING_BYTES;
		total = BURST_TOTAL_BYTES;
	}
	while (size > MB && size * capture->nr_rings > total)
		size /= 2;
	return size;
}

static size_t watermark(const struct capture *capture, size_t size)
{
	s64 percent = capture->request.options->watermark;
	size_t usual = MAX(WATERMARK_BYTES, has_bursts(capture) ? size / BURST_WAKE_UPS : 0);

	if (percent < 0)
		return MIN(size / 4, MAX(usual, capture->announcers ? 0 : 2 * least_size(capture)));
	return MAX(size * percent / 100, 1);
}

static void ring_ready(struct watch *watch)
{
	struct capture *capture = container_of(watch, struct capture_ring, watch)->capture;

	capture->context->woken_eagerly |= capture->ring_options.watermark_bytes < EAGER_BYTES;
	context_drain(capture->context);
}

static int map_rings(struct capture *capture, size_t size, struct error *err)
{
	const struct target *target = &capture->context->target;
	struct perf_cpu cpu;
	int i;

	capture->ring_options = (struct ring_options){
		.size_bytes = size,
		.watermark_bytes = watermark(capture, size),
		.monotonic = capture->context->clock.monotonic,
		.whole_cpu = target->kind != TARGET_TASKS,
	};
	for (size_t each = 0; each < capture->nr_rings; each++)
		ring_close(&capture->rings[each].input.ring);
	perf_cpu_map__for_each_cpu(cpu, i, target->cpus) {
		struct ring *ring = &capture->rings[i].input.ring;
		int r = ring_open(ring, cpu.cpu, &capture->ring_options, err);

		if (r < 0)
			return r;
		capture->ring_fds[cpu.cpu] = ring->fd;
	}
	return 0;
}

static int join_ring(struct capture *capture, struct capture_ring *ring, struct error *err)
{
	struct context *context = capture->context;
	int r;

	ring->capture = capture;
	ring->input.consume = capture_consume;
	ring->input.maybe_lost = capture_maybe_lost;
	order_add(&context->order, &ring->input);
	r = watch_add(&ring->watch, &context->loop, ring->input.ring.fd, EPOLLIN, ring_ready);
	return r < 0 ? error_system(err, r, "cannot poll a ring: %s", strerror(-r)) : 0;
}

int capture_open_rings(struct capture *capture, struct error *err)
{
	struct context *context = capture->context;
	size_t page = getpagesize(), asked = capture->request.options->mmap_pages * page, size;
	int r;

	capture->nr_rings = perf_cpu_map__nr(context->target.cpus);
	capture->rings = xcalloc(cpus_possible_end(), sizeof(*capture->rings));
	capture->ring_fds = xcalloc(cpus_possible_end(), sizeof(int));

	size = MAX(asked ?: default_size(capture), least_size(capture));
	while ((r = map_rings(capture, size, err)) == -ENOBUFS && !asked && size > page)
		size /= 2;
	if (r < 0)
		return r;
	if (!asked && size < default_size(capture))
		output_notice(context->output,
			      "the locked-memory limit allows rings of only %zu KB", size / KB);

	for (size_t i = 0; r == 0 && i < capture->nr_rings; i++)
		r = join_ring(capture, &capture->rings[i], err);
	return r;
}

int capture_ring_for(struct capture *capture, int cpu, struct capture_ring **result,
		     struct error *err)
{
	struct capture_ring *ring = capture->rings, *end = ring + capture->nr_rings;
	int r;

	while (ring < end && ring->input.ring.cpu != cpu)
		ring++;
	*result = ring;
	if (ring < end)
		return 0;
	r = ring_open(&ring->input.ring, cpu, &capture->ring_options, err);
	if (r < 0) {
		ring_close(&ring->input.ring);
		return r;
	}
	ring->input.ring.previous_ns = event_clock_now(&capture->context->clock);
	capture->ring_fds[cpu] = ring->input.ring.fd;
	capture->nr_rings++;
	return join_ring(capture, ring, err);
}

void capture_enable(struct capture *capture, struct event *event)
{
	event->pulled = false;
	vec_for_each(evlist, &capture->evlists)
		vec_for_each(descriptor, &(*evlist)->descriptors)
			if (descriptor->channel->event == event)
				perf_evsel__enable_cpu(descriptor->evsel, descriptor->cpu_index);
}

void capture_close_rings(struct capture *capture)
{
	for (size_t i = 0; i < capture->nr_rings; i++) {
		struct capture_ring *ring = &capture->rings[i];

		watch_remove(&ring->watch);
		order_remove(&capture->context->order, &ring->input);
		ring_close(&ring->input.ring);
	}
	free(capture->rings);
	free(capture->ring_fds);
}
