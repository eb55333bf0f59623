// SPDX-License-Identifier: GPL-2.0-only
/* The BPF engine's operations, which keep its maps and its messages in step. */
#include "aggregate/bpf/engine.h"
#include "aggregate/bpf/layout.h"
#include "source/engine.h"
#include "source/live/uplink.h"

/* Until kscope has walked a whole stack, each hit of it costs more. A wake-up for each would too. */
#define STACKS_WATERMARK_BYTES (512 << 10)
#define BUSY_ANSWER_NS (10 * NSEC_PER_MSEC)
#define IDLE_ANSWER_NS (100 * NSEC_PER_MSEC)

struct in_kernel {
	struct engine engine;
	struct context *context;
	struct kernel_request request;
	struct bpf_engine *bpf;
	struct uplink *uplink;
	struct timer answer;
	size_t nr_stacks; /* of the engine, when that last fired */
};

static struct in_kernel *outer(const struct engine *engine)
{
	return container_of(engine, struct in_kernel, engine);
}

static void start(struct engine *engine)
{
	bpf_engine_enable(outer(engine)->bpf);
	timer_start(&outer(engine)->answer, BUSY_ANSWER_NS);
}

static void stop(struct engine *engine)
{
	bpf_engine_disable(outer(engine)->bpf);
	timer_close(&outer(engine)->answer);
}

/* The interval's stacks and names have to arrive before its rows. */
static int collect(struct engine *engine, struct error *err)
{
	struct in_kernel *self = outer(engine);
	int r = bpf_engine_swap(self->bpf, err);

	context_drain(self->context);
	return r ?: bpf_engine_collect(self->bpf, self->request.table, err);
}

static void drain(void *context)
{
	context_drain(context);
}

static void answer(struct timer *timer, u64 periods)
{
	struct in_kernel *self = container_of(timer, struct in_kernel, answer);
	__autoerror struct error err = {};

	context_drain(self->context);
	timer_start(timer, bpf_engine_stacks(self->bpf) == self->nr_stacks ? IDLE_ANSWER_NS :
									     BUSY_ANSWER_NS);
	if (bpf_engine_is_filling(self->bpf) && collect(&self->engine, &err) < 0)
		context_fail(self->context, &err);
	self->nr_stacks = bpf_engine_stacks(self->bpf);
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
	timer_close(&outer(engine)->answer);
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
		bpf_engine_set_meanwhile(self->bpf, (struct meanwhile){ drain, context });
		uplink.watermark_bytes = MIN(STACKS_WATERMARK_BYTES, uplink.ring_bytes / 8);
		r = timer_open(&self->answer, &context->loop, answer, err);
	}
	if (r == 0 && bpf_engine_sends(self->bpf)) {
		uplink.outputs[0] = bpf_engine_output(self->bpf);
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
