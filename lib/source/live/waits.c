// SPDX-License-Identifier: GPL-2.0-only
#include "source/live/waits.h"

#include <inttypes.h>
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "sched/cycles.h"
#include "sched/waits_hit.h"
#include "source/live/uplink.h"
#include "source/recording/recorder.h"
#include "taker/taker.h"

#define MB (1UL << 20)
/* Stacks have rings of their own, so that they cannot crowd out the cycles. */
#define RING_BYTES (8 * MB)
#define ALL_RINGS_BYTES (128 * MB)
#define LEAST_RING_BYTES (64UL << 10)
#define LEAST_COPIES 32
/* A stack is dear to recognise until user space has walked it. */
#define TAKEN_WATERMARK_BYTES (32UL << 10)

#define SETTLE_NS (250 * NSEC_PER_MSEC)
/* A program that began before this long ago has finished writing. */
#define SETTLE_MARGIN_NS (10 * NSEC_PER_MSEC)

struct waits_source {
	struct source source;
	struct context *context;
	struct waits_request request;
	struct uplink *times, *stacks;
	struct event waker_event;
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

	if (interval->end != END_PENDING || self->cycles.in_parts)
		self->request.sink.interval(self->request.sink.arg, interval);
	if (self->context->recorder)
		recorder_add_interval(self->context->recorder, interval);
}

static void take_batch(void *arg, struct sample *message)
{
	struct waits_source *self = arg;
	struct waits_batch batch;

	/* A record is not aligned. */
	memcpy(&batch, message->record, MIN(message->record_size, sizeof(batch)));
	if (self->exits && batch.exited)
		hash_insert(self->exits, &batch.tid);
	cycles_add_batch(&self->cycles, &batch);
}

static void make_sample(struct waits_source *self, const struct waits_hit *hit,
			struct waits_sample *made)
{
	waits_hit_to_sample(hit, self->request.outliers_events, made);
	made->sample.origin = self->request.origin;
	made->sample.time_ns = hit->time_ns + self->cycles.offset_ns;
	made->sample.stack = stack_keys_find(self->cycles.keys, hit->stack);
}

static void take_outlier(void *arg, struct sample *message)
{
	struct waits_source *self = arg;
	const struct plan *plan = self->request.plan;
	struct pair pair = { .rule = plan->rules.at[0], .outlier = true };
	struct waits_sample start, end;
	struct waits_outlier outlier;
	bool left;

	memcpy(&outlier, message->record, sizeof(outlier));
	make_sample(self, &outlier.start, &start);
	make_sample(self, &outlier.end, &end);
	left = outlier.start.event == WAITS_SWITCH;
	pair.start = (struct pair_start){
		.key = left ? outlier.start.task.tid : outlier.start.other.tid,
		.tag = left ? outlier.start.detail & SCHED_STATE_SLEEPS : 0,
		.time_ns = start.sample.time_ns,
		.stack = start.sample.stack,
		.sample = &start.sample,
	};
	pair.end = &end.sample;
	pair.delay_ns = end.sample.time_ns - start.sample.time_ns;
	if (end.sample.time_ns <= self->cycles.stop_ns)
		plan->pairing.hooks.paired(plan->pairing.hooks.arg, &pair);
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
	self->started = bpf_waits_start(self->request.waits, &err) == 0;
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
	if (counts.stackless)
		context_gap(self->context,
			    "%" PRIu64 " waits have no stack, because the ring was full; raise -m",
			    counts.stackless);
	if (counts.unshown)
		context_gap(self->context,
			    "%" PRIu64
			    " outliers were counted but not printed, because the ring was "
			    "full; raise -m, or the threshold",
			    counts.unshown);
}

static void collect(struct source *source)
{
	struct waits_source *self = outer(source);

	if (!self->started || self->finished)
		return;
	if (self->cycles.stop_ns == UINT64_MAX) {
		if (self->request.at_reports)
			take_unsent(self, event_clock_now(&self->context->clock));
		return;
	}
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
	uplink_free(self->times);
	uplink_free(self->stacks);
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

/* What this user may lock for the rings of each CPU. */
static size_t lockable_bytes(size_t nr_cpus)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct has[_LINUX_CAPABILITY_U32S_3] = {};
	s64 granted_kb = file_read_number("/proc/sys/kernel", "perf_event_mlock_kb");
	struct rlimit limit;

	syscall(SYS_capget, &header, has);
	if (has->effective & CAP_TO_MASK(CAP_IPC_LOCK) || getrlimit(RLIMIT_MEMLOCK, &limit) < 0 ||
	    limit.rlim_cur == RLIM_INFINITY)
		return SIZE_MAX;
	/* Both can be had, unless the user's other processes have taken the first. */
	return MAX(granted_kb > 0 ? (size_t)granted_kb * 1024 : 0, limit.rlim_cur / nr_cpus);
}

size_t waits_ring_bytes(const struct context *context, const struct stack_request *stack,
			size_t asked_bytes)
{
	size_t nr_cpus = perf_cpu_map__nr(context->target.cpus), size = asked_bytes ?: RING_BYTES;
	/* There are two of these, and the capture's. */
	size_t most = lockable_bytes(nr_cpus) / 3;

	while (!asked_bytes && size > MB && size * nr_cpus > ALL_RINGS_BYTES)
		size /= 2;
	while (stack->user == UNWIND_DWARF && size < (size_t)LEAST_COPIES * stack->copy_bytes)
		size *= 2;
	while (!asked_bytes && size > LEAST_RING_BYTES && size > most)
		size /= 2;
	return size;
}

static int open_uplinks(struct waits_source *self, struct error *err)
{
	struct bpf_waits *waits = self->request.waits;
	struct event *event = bpf_waits_asked(waits)->event;
	struct uplink_request times = {
		.outputs = { { bpf_waits_map(waits, WAITS_BATCHES), NULL, take_batch, self },
			     { bpf_waits_map(waits, WAITS_OUTLIERS), NULL, take_outlier, self } },
		.ring_bytes = waits_ring_bytes(self->context, &(struct stack_request){},
					       self->request.ring_bytes),
		.origin = self->request.origin,
	};
	struct uplink_request stacks = {
		.outputs = { { bpf_waits_map(waits, WAITS_STACKS), event, bpf_waits_take_stack,
			       waits },
			     { bpf_waits_map(waits, WAITS_WAKERS), &self->waker_event,
			       bpf_waits_take_stack, waits } },
		.ring_bytes = bpf_waits_asked(waits)->ring_bytes,
		.origin = self->request.origin,
	};

	self->waker_event.stack.kernel = true;
	if (event->taken) {
		stacks.outputs[2] =
			(struct bpf_output){ bpf_waits_map(waits, WAITS_TAKEN), NULL, taker_receive,
					     self->context->machine->taker };
		stacks.watermark_bytes = MIN(TAKEN_WATERMARK_BYTES, stacks.ring_bytes / 8);
	}
	return uplink_new(self->context, &times, &self->times, err) ?:
		       uplink_new(self->context, &stacks, &self->stacks, err);
}

int waits_source_open(struct context *context, const struct waits_request *request,
		      struct source **result, struct error *err)
{
	struct waits_source *self = NEW(struct waits_source);
	int r;

	*self = (struct waits_source){ { &ops }, context, *request };
	cycles_init(&self->cycles, bpf_waits_keys(request->waits), take_interval, self);
	self->cycles.no_wakeups = !bpf_waits_asked(request->waits)->wakeups;
	self->cycles.in_parts = request->at_reports;
	r = open_uplinks(self, err);
	if (r == 0 && context->recorder)
		r = timer_open(&self->settle, &context->loop, settle, err);
	if (r < 0)
		release(&self->source);
	else
		*result = &self->source;
	return r;
}
