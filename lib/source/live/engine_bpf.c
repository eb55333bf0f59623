// SPDX-License-Identifier: GPL-2.0-only
/* The BPF engine's operations, which keep its maps and its messages in step. */
#include "aggregate/bpf/engine.h"
#include "aggregate/bpf/layout.h"
#include "source/engine.h"
#include "source/live/uplink.h"

/* Every copy of a stack is news, and until it has been answered more may follow. */
#define STACKS_WATERMARK_BYTES (32 << 10)

struct in_kernel {
	struct engine engine;
	struct context *context;
	struct kernel_request request;
	struct bpf_engine *bpf;
	struct uplink *uplink;
	struct bpf_output output;
	struct timer early; /* to collect, which cannot be done while the rings are read */
	bool is_due;
};

static struct in_kernel *outer(const struct engine *engine)
{
	return container_of(engine, struct in_kernel, engine);
}

static void start(struct engine *engine)
{
	bpf_engine_enable(outer(engine)->bpf);
}

static void stop(struct engine *engine)
{
	bpf_engine_disable(outer(engine)->bpf);
}

/* The interval's stacks and names have to arrive before its rows. */
static int collect(struct engine *engine, struct error *err)
{
	struct in_kernel *self = outer(engine);
	int r = bpf_engine_swap(self->bpf, err);

	context_drain(self->context);
	return r ?: bpf_engine_collect(self->bpf, self->request.table, err);
}

static void collect_early(struct timer *timer, u64 periods)
{
	struct in_kernel *self = container_of(timer, struct in_kernel, early);
	__autoerror struct error err = {};

	timer_start(timer, 0);
	if (bpf_engine_is_filling(self->bpf) && collect(&self->engine, &err) < 0)
		context_fail(self->context, &err);
	self->is_due = false;
}

static void receive(void *arg, struct sample *message)
{
	struct in_kernel *self = arg;

	self->output.receive(self->output.arg, message);
	if (self->is_due || !bpf_engine_is_filling(self->bpf))
		return;
	self->is_due = true;
	timer_start(&self->early, NSEC_PER_MSEC);
}

static bool has_tasks(struct engine *engine)
{
	return bpf_engine_has_tasks(outer(engine)->bpf);
}

static void describe(const struct engine *engine, struct writer *out)
{
	writer_string(out, ", ");
	bpf_engine_describe(outer(engine)->bpf, out);
}

static int end_pairs(struct engine *engine, u64 time_ns, struct error *err)
{
	return bpf_engine_stop(outer(engine)->bpf, outer(engine)->request.origin, time_ns, err);
}

static void hold_stacks(struct engine *engine, struct stacks *stacks)
{
	bpf_engine_hold_stacks(outer(engine)->bpf);
}

static void release(struct engine *engine)
{
	timer_close(&outer(engine)->early);
	uplink_free(outer(engine)->uplink);
	bpf_engine_free(outer(engine)->bpf);
	free(outer(engine));
}

static const struct engine_ops ops = {
	.name = "bpf",
	.start = start,
	.stop = stop,
	.collect = collect,
	.has_tasks = has_tasks,
	.describe = describe,
	.end_pairs = end_pairs,
	.hold_stacks = hold_stacks,
	.free = release,
};

int engine_in_kernel(struct context *context, const struct kernel_request *request,
		     struct engine **result, struct error *err)
{
	struct in_kernel *self = NEW(struct in_kernel);
	bool whole_stacks = plan_has_whole_stacks(request->plan);
	struct uplink_request uplink = {
		.origin = request->origin,
		.ring_bytes = request->ring_bytes ?: uplink_ring_bytes(context, whole_stacks),
	};
	int r = bpf_engine_open(request->plan, request->target, context->machine, uplink.ring_bytes,
				&self->bpf, err);

	self->context = context;
	self->request = *request;
	if (r == 0 && whole_stacks) {
		output_notice(context->output, "user stacks are taken in BPF");
		uplink.watermark_bytes = MIN(STACKS_WATERMARK_BYTES, uplink.ring_bytes / 8);
		r = timer_open(&self->early, &context->loop, collect_early, err);
	}
	if (r == 0 && bpf_engine_sends(self->bpf)) {
		self->output = bpf_engine_output(self->bpf);
		uplink.outputs[0] = (struct bpf_output){ self->output.map, NULL, receive, self };
		r = uplink_new(context, &uplink, &self->uplink, err);
	}
	if (r < 0) {
		release(&self->engine);
		return r;
	}
	self->engine = (struct engine){ &ops, bpf_engine_tally(self->bpf) };
	*result = &self->engine;
	return 0;
}

bool engine_sends(const struct engine *engine)
{
	return engine->ops == &ops && outer(engine)->uplink;
}
