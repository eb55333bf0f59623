// SPDX-License-Identifier: GPL-2.0-only
#include "source/live/waits.h"

#include <inttypes.h>

#include "sched/cycles.h"
#include "source/live/uplink.h"
#include "source/recording/recorder.h"

#define MB (1UL << 20)
/* Room for MAX_UNREAD_STACKS copies, and as much again for cycles. */
#define RING_BYTES (16 * MB)
#define ALL_RINGS_BYTES (256 * MB)
#define LEAST_COPIES 32

#define SETTLE_NS (250 * NSEC_PER_MSEC)
/* A program that began before this long ago has finished writing. */
#define SETTLE_MARGIN_NS (10 * NSEC_PER_MSEC)

struct waits_source {
	struct source source;
	struct context *context;
	struct waits_request request;
	struct uplink *uplink;
	struct cycles cycles;
	struct timer settle;
	struct hash *exits; /* while threads are read: the ids of those that exit meanwhile */
	bool started, finished;
};

static struct waits_source *outer(struct source *source)
{
	return container_of(source, struct waits_source, source);
}

static void take_interval(void *arg, const struct interval *interval)
{
	struct waits_source *self = arg;

	if (interval->end != END_PENDING)
		self->request.sink.interval(self->request.sink.arg, interval);
	if (self->context->recorder)
		recorder_add_interval(self->context->recorder, interval);
}

static void take_batch(void *arg, const struct waits_batch *batch, stack_id stack)
{
	struct waits_source *self = arg;

	if (self->exits && batch->exited)
		hash_insert(self->exits, &batch->tid);
	cycles_add_batch(&self->cycles, batch, stack);
}

static void receive(void *arg, struct sample *message)
{
	bpf_waits_take(((struct waits_source *)arg)->request.waits, message);
}

/* Gives what the threads hold of the time until @until_ns. Returns until when nothing is missing. */
static u64 take_unsent(struct waits_source *self, u64 until_ns)
{
	__autovec waits_copy_vec copies = {};
	__cleanup(hash_free) struct hash exits;
	u64 settled_ns = until_ns;

	hash_init(&exits, sizeof(pid_t), 0);
	bpf_waits_copy_threads(self->request.waits, &copies);
	/* What they had sent by then goes first. */
	self->exits = &exits;
	context_drain(self->context);
	self->exits = NULL;
	if (self->context->order.behind && !self->finished)
		return 0;
	vec_for_each(copy, &copies) {
		pid_t tid = copy->thread.batch.tid;

		if (!tid || hash_find(&exits, &tid))
			continue;
		if (copy->steady)
			cycles_add_unsent(&self->cycles, &copy->thread, until_ns);
		else
			settled_ns = MIN(settled_ns, cycles_given_until(&self->cycles, tid));
	}
	return settled_ns;
}

static void settle(struct timer *timer, u64 periods)
{
	struct waits_source *self = container_of(timer, struct waits_source, settle);
	u64 until_ns = monotonic_ns() + self->cycles.offset_ns - SETTLE_MARGIN_NS;

	recorder_settle_intervals(self->context->recorder, take_unsent(self, until_ns));
}

static void start(struct source *source)
{
	struct waits_source *self = outer(source);
	struct context *context = self->context;
	__autoerror struct error err = {};

	self->cycles.start_ns = event_clock_now(&context->clock);
	self->cycles.offset_ns = event_clock_at(&context->clock, 0);
	self->started = bpf_waits_start(self->request.waits, take_batch, self, &err) == 0;
	if (self->started) {
		timer_start(&self->settle, SETTLE_NS);
		return;
	}
	context->spoiled = true;
	context_fail(context, &err);
}

static void stop(struct source *source)
{
	struct waits_source *self = outer(source);

	self->cycles.stop_ns = monotonic_ns() + self->cycles.offset_ns;
	timer_close(&self->settle);
	bpf_waits_stop(self->request.waits);
}

static void tell_gaps(struct waits_source *self)
{
	struct waits_counts counts = bpf_waits_counts(self->request.waits);

	if (counts.refused)
		context_gap(self->context,
			    "%" PRIu64
			    " threads are left out, since there is room for %d at a time",
			    counts.refused, WAITS_MAX_THREADS);
	if (counts.misses)
		context_gap(self->context,
			    "the kernel withheld %" PRIu64
			    " scheduler events, so as many waits for a CPU may count as blocked",
			    counts.misses);
}

static void collect(struct source *source)
{
	struct waits_source *self = outer(source);

	if (!self->started || self->cycles.stop_ns == UINT64_MAX || self->finished)
		return;
	self->finished = true;
	take_unsent(self, self->cycles.stop_ns);
	tell_gaps(self);
}

static u64 count_lost(struct source *source)
{
	return bpf_waits_dropped(outer(source)->request.waits);
}

static void release(struct source *source)
{
	struct waits_source *self = outer(source);

	timer_close(&self->settle);
	uplink_free(self->uplink);
	cycles_free(&self->cycles);
	free(self);
}

static const struct source_ops ops = {
	.start = start,
	.collect = collect,
	.lost = count_lost,
	.stop = stop,
	.free = release,
};

static size_t ring_size(const struct context *context, const struct waits_request *request)
{
	const struct stack_request *stack = &request->event->stack;
	size_t size = request->ring_bytes ?: RING_BYTES;

	while (!request->ring_bytes && size > MB &&
	       size * perf_cpu_map__nr(context->target.cpus) > ALL_RINGS_BYTES)
		size /= 2;
	while (stack->user == UNWIND_DWARF && size < (size_t)LEAST_COPIES * stack->copy_bytes)
		size *= 2;
	return size;
}

static int open_uplink(struct waits_source *self, struct error *err)
{
	const struct waits_request *request = &self->request;
	struct uplink_request uplink = {
		.outputs = { { bpf_waits_map(request->waits, false), NULL, receive, self },
			     { bpf_waits_map(request->waits, true), request->event, receive,
			       self } },
		.origin = request->origin,
		.ring_bytes = ring_size(self->context, request),
	};
	int r;

	/* The locked-memory limit may allow only smaller ones. */
	while ((r = uplink_new(self->context, &uplink, &self->uplink, err)) == -ENOBUFS &&
	       !request->ring_bytes && uplink.ring_bytes > (size_t)getpagesize())
		uplink.ring_bytes /= 2;
	return r;
}

int waits_source_open(struct context *context, const struct waits_request *request,
		      struct source **result, struct error *err)
{
	struct waits_source *self = NEW(struct waits_source);
	int r;

	*self = (struct waits_source){ { &ops }, context, *request };
	cycles_init(&self->cycles, take_interval, self);
	r = open_uplink(self, err);
	if (r == 0 && context->recorder)
		r = timer_open(&self->settle, &context->loop, settle, err);
	if (r < 0)
		release(&self->source);
	else
		*result = &self->source;
	return r;
}
