// SPDX-License-Identifier: GPL-2.0-only
#include "source/order.h"

#include <linux/perf_event.h>

#include "base/spool.h"

#define RECORDS_PER_CHECK 256

void order_add(struct order *order, struct order_input *input)
{
	vec_push(&order->inputs, input);
}

void order_remove(struct order *order, struct order_input *input)
{
	vec_for_each(each, &order->inputs)
		if (*each == input)
			vec_swap_remove(&order->inputs, each);
}

void order_remove_feed(struct order *order, struct order_feed *feed)
{
	vec_for_each(each, &order->feeds)
		if (*each == feed)
			vec_swap_remove(&order->feeds, each);
}

void order_free(struct order *order)
{
	vec_free(&order->feeds);
	vec_free(&order->inputs);
	vec_free(&order->heap);
}

static inline void sift_down(struct order *order, size_t at)
{
	struct order_input **heap = order->heap.at, *moving = heap[at];

	for (size_t child; (child = 2 * at + 1) < order->heap.len; at = child) {
		if (child + 1 < order->heap.len &&
		    heap[child + 1]->ring.time_ns < heap[child]->ring.time_ns)
			child++;
		if (heap[child]->ring.time_ns >= moving->ring.time_ns)
			break;
		heap[at] = heap[child];
	}
	heap[at] = moving;
}

/* Returns the number of rings that are short of their goal. */
static size_t begin_pass(struct order *order)
{
	size_t behind = 0;

	vec_for_each(input, &order->inputs) {
		(*input)->goal = ring_refresh(&(*input)->ring);
		behind += (*input)->goal != (*input)->ring.position;
	}
	order->heap.len = 0;
	vec_for_each(input, &order->inputs) {
		ring_refresh(&(*input)->ring);
		if (ring_peek(&(*input)->ring))
			vec_push(&order->heap, *input);
	}
	for (size_t at = order->heap.len / 2; at-- > 0;)
		sift_down(order, at);
	return behind;
}

/* Whether a ring that was read to its known head has more after all. */
static bool resume_after_full(struct order *order, struct order_input *input)
{
	struct ring *ring = &input->ring;

	ring_release(ring);
	if (!ring->was_full)
		return false;
	ring_refresh(ring);
	if (ring_peek(ring))
		return true;
	ring->was_full = false;
	order->maybe_lost++;
	if (input->maybe_lost)
		input->maybe_lost(input);
	return false;
}

static inline u64 place_in_time(struct order *order, const struct order_input *input)
{
	const struct ring *ring = &input->ring;

	if (unlikely(input->early_id) && ring->record->type == PERF_RECORD_SAMPLE &&
	    ((const struct sample_record *)ring->record)->id == input->early_id)
		return ring->time_ns;
	if (likely(ring->time_ns >= order->newest_ns))
		return order->newest_ns = ring->time_ns;
	order->late += ring->record->type == PERF_RECORD_SAMPLE;
	return order->strict ? order->newest_ns : ring->time_ns;
}

/* Delivers the feeds' items up to @time_ns. False if one of them may yet send an older one. */
static bool drain_feeds(struct order *order, u64 time_ns)
{
	for (;;) {
		struct order_feed *oldest = NULL;

		vec_for_each(feed, &order->feeds)
			if (!oldest || (*feed)->time_ns < oldest->time_ns ||
			    ((*feed)->time_ns == oldest->time_ns && (*feed)->ready))
				oldest = *feed;
		if (!oldest || oldest->time_ns > time_ns)
			return true;
		if (!oldest->ready)
			return oldest->time_ns == time_ns;
		oldest->take(oldest);
	}
}

void order_drain(struct order *order)
{
	size_t behind = begin_pass(order);

	for (size_t done = 0; behind; done++) {
		struct order_input *input = order->heap.at[0];
		struct ring *ring = &input->ring;

		if (unlikely(done % RECORDS_PER_CHECK == 0) && order->output &&
		    spool_congested(order->output))
			break;
		if (unlikely(order->feeds.len) && !drain_feeds(order, ring->time_ns) &&
		    ring->time_ns >= order->overdue_ns)
			break;
		input->consume(input, ring->record, place_in_time(order, input));
		ring_advance(ring);
		behind -= ring->position == input->goal;
		if (unlikely(!ring_peek(ring)) && !resume_after_full(order, input))
			vec_swap_remove(&order->heap, order->heap.at);
		sift_down(order, 0);
	}
	vec_for_each(input, &order->heap)
		ring_release(&(*input)->ring);
	/* What the feeds hold arrived before the pass began, so no ring can have anything older. */
	order->behind = behind || !drain_feeds(order, UINT64_MAX);
}
