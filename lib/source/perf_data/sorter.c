// SPDX-License-Identifier: GPL-2.0-only
#include "source/perf_data/sorter.h"

struct chunk *sorter_get_chunk(struct sorter *sorter)
{
	struct chunk *chunk = sorter->spare ?: NEW(struct chunk);

	sorter->spare = chunk->next_spare;
	sorter->chunk_bytes += sizeof(*chunk);
	chunk->users = 1;
	chunk->len = chunk->queued.len = 0;
	return chunk;
}

void sorter_put_chunk(struct sorter *sorter, struct chunk *chunk)
{
	if (!chunk || --chunk->users)
		return;
	sorter->chunk_bytes -= sizeof(*chunk) + chunk->queued.len * sizeof(struct queued);
	chunk->next_spare = sorter->spare;
	sorter->spare = chunk;
}

void sorter_free(struct sorter *sorter)
{
	vec_for_each(run, &sorter->heap)
		sorter_put_chunk(sorter, run->chunk);
	sorter_put_chunk(sorter, sorter->growing.chunk);
	sorter_put_chunk(sorter, sorter->lent);
	vec_free(&sorter->heap);
	for (struct chunk *chunk; (chunk = sorter->spare); free(chunk)) {
		sorter->spare = chunk->next_spare;
		vec_free(&chunk->queued);
	}
}

static bool precedes(const struct run *a, const struct run *b)
{
	return a->time_ns < b->time_ns || (a->time_ns == b->time_ns && a->number < b->number);
}

static void date_run(struct run *run, u64 time_ns)
{
	run->time_ns = time_ns;
	for (u32 i = run->first; i < run->end; i++)
		run->chunk->queued.at[i].time_ns = time_ns;
}

static void end_run(struct sorter *sorter)
{
	struct run run = sorter->growing;
	size_t at = sorter->heap.len;

	if (!run.chunk)
		return;
	if (run.time_ns == TIME_OF_NEXT)
		date_run(&run, sorter->last_ns);
	sorter->growing.chunk = NULL;
	vec_push(&sorter->heap, run);
	for (; at && precedes(&run, &sorter->heap.at[(at - 1) / 2]); at = (at - 1) / 2)
		sorter->heap.at[at] = sorter->heap.at[(at - 1) / 2];
	sorter->heap.at[at] = run;
}

static bool continues_run(struct sorter *sorter, const struct chunk *chunk, u64 time_ns)
{
	struct run *run = &sorter->growing;

	if (!run->chunk)
		return false;
	if (unlikely(run->time_ns == TIME_OF_NEXT)) {
		if (time_ns != TIME_OF_NEXT)
			date_run(run, time_ns);
		return run->chunk == chunk;
	}
	return run->chunk == chunk && time_ns >= sorter->last_ns && time_ns != TIME_OF_NEXT;
}

void sorter_add(struct sorter *sorter, struct chunk *chunk, struct queued queued)
{
	if (unlikely(!continues_run(sorter, chunk, queued.time_ns))) {
		end_run(sorter);
		sorter->growing =
			(struct run){ queued.time_ns, sorter->nr_runs++, chunk, chunk->queued.len };
		chunk->users++;
	}
	vec_push(&chunk->queued, queued);
	sorter->growing.end = chunk->queued.len;
	sorter->chunk_bytes += sizeof(queued);
	if (likely(queued.time_ns != TIME_OF_NEXT))
		sorter->last_ns = queued.time_ns;
}

static void sift_down(struct run *heap, size_t len)
{
	for (size_t at = 0, child; (child = 2 * at + 1) < len; at = child) {
		struct run parent;

		child += child + 1 < len && precedes(&heap[child + 1], &heap[child]);
		if (!precedes(&heap[child], &heap[at]))
			return;
		parent = heap[at];
		heap[at] = heap[child];
		heap[child] = parent;
	}
}

char *sorter_take(struct sorter *sorter, u64 until_ns, struct queued *queued)
{
	struct chunk *chunk;
	struct run *run;

	sorter_put_chunk(sorter, TAKE(sorter->lent));
	end_run(sorter);
	run = sorter->heap.at;
	if (!sorter->heap.len || run->time_ns > until_ns)
		return NULL;
	chunk = run->chunk;
	*queued = chunk->queued.at[run->first++];
	if (run->first < run->end) {
		run->time_ns = chunk->queued.at[run->first].time_ns;
	} else {
		sorter->lent = chunk;
		vec_swap_remove(&sorter->heap, run);
	}
	sift_down(sorter->heap.at, sorter->heap.len);
	return chunk->bytes + queued->offset;
}
