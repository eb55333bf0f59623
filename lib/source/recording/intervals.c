// SPDX-License-Identifier: GPL-2.0-only
/* Intervals to rows and back. As with hits, their times stand apart, since the rest repeats. */
#include "source/recording/frames.h"

#include "base/varint.h"
#include "sched/interval_event.h"
#include "source/input.h"
#include "stack/stack_codec.h"

#define BATCH_BYTES (48 * 1024)
#define WORD sizeof(u64)
/* 146 years, so that sums of a few times cannot overflow. */
#define TIME_MAX_NS (UINT64_C(1) << 62)

bool intervals_add(struct interval_batch *batch, const struct interval *interval, u32 stack)
{
	const struct interval_row row = {
		.pid = interval->thread.pid,
		.tid = interval->thread.tid,
		.cgroup = interval->cgroup,
		.other = interval->other,
		.stack = stack,
		.cpu = interval->cpu,
		.call = interval->call,
		.state = interval->state,
		.start = interval->start,
		.end = interval->end,
		.depth = interval->depth,
		.sleep = interval->sleep,
		.blocked = interval->blocked,
		.object = interval->object,
		.waking = interval->waking,
		.flags = interval->timed * ROW_TIMED | (interval->throttled_ns ? ROW_THROTTLED : 0),
	};
	u64 step;

	if (!batch->head.count++)
		batch->head.base_ns = batch->last_ns = interval->from_ns;
	step = interval->from_ns - batch->last_ns;
	batch->last_ns = interval->to_ns;
	write_varint(&batch->times, step << 1 ^ -(step >> 63));
	write_varint(&batch->times, interval_length(interval));
	if (interval->throttled_ns)
		write_varint(&batch->times, interval->throttled_ns);
	writer_bytes(&batch->rows, &row, sizeof(row));
	return batch->rows.len + batch->times.len >= BATCH_BYTES;
}

void intervals_end(struct interval_batch *batch, struct writer *out)
{
	if (!batch->head.count && !batch->head.settled_ns)
		return;
	writer_repeat(&batch->times, '\0', -batch->times.len % WORD);
	batch->head.times_size = batch->times.len;
	batch->head.row_size = sizeof(struct interval_row);
	if (batch->rows.len)
		writer_bytes(&batch->times, batch->rows.buf, batch->rows.len);
	stream_write(out, STREAM_INTERVALS, &batch->head, sizeof(batch->head), batch->times.buf,
		     batch->times.len);
	batch->head = (struct stream_intervals){};
	batch->times.len = batch->rows.len = 0;
}

void intervals_free(struct interval_batch *batch)
{
	writer_free(&batch->times);
	writer_free(&batch->rows);
}

void describe_intervals(const struct stack_request *stack, unsigned int device, struct writer *out)
{
	writer_printf(out, INTERVAL_EVENT "\n%c", '\0');
	writer_printf(out, "device: %u%c", device, '\0');
	writer_printf(out, "kernel-stack: %d%c", stack->kernel, '\0');
	writer_printf(out, "user-stack: %d%c", stack->user, '\0');
	writer_printf(out, "script-stack: %d%c", stack->script, '\0');
}

bool learn_intervals(struct stored_event *event)
{
	if (!streq(event->name, INTERVAL_EVENT))
		return false;
	free(event->format);
	event->format = xstrdup(interval_event_format);
	event->kind = EVENT_TRACEPOINT;
	return true;
}

struct cursor {
	const u8 *at, *end;
};

/* A later version may know more kinds of wait. */
static void take_row(const struct interval_row *row, struct interval *interval)
{
	bool in_call = row->call >= 0 && row->call < WAITS_NR_CALLS;
	u8 sleep = row->sleep & SCHED_STATE_SLEEPS;

	*interval = (struct interval){
		.cgroup = row->cgroup,
		.thread = { MAX(row->pid, 0), row->tid },
		.other = MAX(row->other, WAITS_BY_UNSEEN),
		.cpu = row->cpu,
		.state = row->state,
		.start = row->start,
		.end = row->end,
		.depth = row->depth,
		.sleep = sleep & -sleep,
		.blocked = row->blocked <= WAITS_STOPPED ? row->blocked : WAITS_ASLEEP,
		.call = row->call >= WAITS_NR_CALLS ? WAITS_FOREIGN_CALL :
						      MAX(row->call, WAITS_UNKNOWN_CALL),
		.object = in_call && row->object <= WAITS_ON_EXIT ? row->object : WAITS_ON_UNKNOWN,
		.waking = row->waking,
		.timed = row->flags & ROW_TIMED,
	};
}

static bool take_times(struct cursor *times, bool throttled, u64 *last_ns,
		       struct interval *interval)
{
	u64 step, length_ns, throttled_ns = 0;

	if (!take_varint(&times->at, times->end, &step) ||
	    !take_varint(&times->at, times->end, &length_ns) ||
	    (throttled && !take_varint(&times->at, times->end, &throttled_ns)))
		return false;
	interval->from_ns = interval->new_ns = *last_ns + (step >> 1 ^ -(step & 1));
	interval->to_ns = *last_ns = interval->from_ns + length_ns;
	interval->throttled_ns = MIN(throttled_ns, length_ns);
	return interval->from_ns < TIME_MAX_NS && length_ns < TIME_MAX_NS;
}

int intervals_read(struct input *input, const struct stream_item *item, struct stored_event *stored,
		   const struct stack_decoder *stacks, struct error *err)
{
	const struct input_sink *sink = &input->sink;
	struct stream_intervals head;
	struct cursor times;

	stream_head(item, &head, sizeof(head));
	if (head.times_size > item->data_size ||
	    (head.count && head.row_size < sizeof(struct interval_row)) ||
	    (u64)head.count * head.row_size > item->data_size - head.times_size)
		return input_damaged(err, "some intervals overrun their frame");
	times = (struct cursor){ (const u8 *)item->data, (const u8 *)item->data + head.times_size };
	for (size_t i = 0; i < head.count; i++) {
		struct interval interval;
		struct interval_row row;

		memcpy(&row, times.end + i * head.row_size, sizeof(row));
		take_row(&row, &interval);
		if (!take_times(&times, row.flags & ROW_THROTTLED, &head.base_ns, &interval))
			return input_damaged(err, "an interval has no valid time");
		if (row.tid <= 0 || row.state >= NR_THREAD_STATES || row.start >= NR_STARTS ||
		    row.end >= NR_ENDS)
			return input_damaged(err, "an interval has no valid thread or state");
		if (row.stack && stacks && !stack_decoder_find(stacks, row.stack, &interval.stack))
			return input_damaged(err,
					     "an interval has stack %u, which was never described",
					     row.stack);
		if (sink->interval)
			sink->interval(sink->arg, stored, &interval);
	}
	if (head.settled_ns && sink->settled)
		sink->settled(sink->arg, MIN(head.settled_ns, TIME_MAX_NS));
	return 0;
}
