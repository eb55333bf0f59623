// SPDX-License-Identifier: GPL-2.0-only
/* The ring engine's operations. */
#include "aggregate/starts.h"
#include "source/engine.h"

struct on_samples {
	struct engine engine;
	struct ring_engine *ring;
};

static struct ring_engine *ring_of(struct engine *engine)
{
	return container_of(engine, struct on_samples, engine)->ring;
}

static bool add(struct engine *engine, const struct sample *sample, u64 hits)
{
	return ring_engine_add(ring_of(engine), sample, hits);
}

static void lose(struct engine *engine, const struct loss *loss)
{
	ring_engine_lose(ring_of(engine), loss);
}

static void take_exit(struct engine *engine, pid_t tid, u64 time_ns)
{
	ring_engine_exit(ring_of(engine), tid, time_ns);
}

static int end_pairs(struct engine *engine, u64 time_ns, struct error *err)
{
	ring_engine_stop(ring_of(engine), time_ns);
	return 0;
}

static void hold_stacks(struct engine *engine, struct stacks *stacks)
{
	for (size_t i = 0; engine->starts && i < starts_count(engine->starts); i++)
		stacks_hold(stacks, starts_at(engine->starts, i)->stack);
}

static void release(struct engine *engine)
{
	ring_engine_free(ring_of(engine));
	free(container_of(engine, struct on_samples, engine));
}

static const struct engine_ops ops = {
	.name = "ring",
	.add = add,
	.lose = lose,
	.exit = take_exit,
	.end_pairs = end_pairs,
	.hold_stacks = hold_stacks,
	.free = release,
};

static bool is_member(const void *members, pid_t tid)
{
	return members_find(members, tid);
}

struct engine *engine_on_samples(const struct plan *plan, struct table *table,
				 const struct members *members)
{
	struct on_samples *self = NEW(struct on_samples);

	self->ring = ring_engine_new(plan, table);
	if (members)
		ring_engine_watch(self->ring, (struct thread_test){ is_member, members });
	self->engine = (struct engine){ &ops, ring_engine_tally(self->ring),
					ring_engine_starts(self->ring) };
	return &self->engine;
}
