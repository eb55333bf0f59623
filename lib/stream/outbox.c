// SPDX-License-Identifier: GPL-2.0-only
#include "stream/outbox.h"

/* Leaves room for the frames that are never dropped, before the queue would double. */
#define FULL_BYTES (OUTBOX_MAX_BYTES - 2 * STREAM_FRAME_MAX_BYTES)

struct outbox *outbox_new(const char *name, int fd, const struct writer *greeting)
{
	struct outbox *outbox = NEW(struct outbox);

	outbox->name = xstrdup(name);
	outbox->fd = fd;
	writer_bytes(&outbox->queue, greeting->buf, greeting->len);
	outbox->frame = greeting->len;
	return outbox;
}

void outbox_free(struct outbox *outbox)
{
	close(outbox->fd);
	writer_free(&outbox->queue);
	free(outbox->name);
	free(outbox);
}

static const struct stream_frame *frame_at(const struct outbox *outbox, size_t offset)
{
	return (const struct stream_frame *)(outbox->queue.buf + offset);
}

/* Moving the rest costs no more than writing what is dropped did. */
static void drop_written(struct outbox *outbox)
{
	struct writer *queue = &outbox->queue;
	size_t done;

	if (outbox_is_empty(outbox))
		outbox->frame = queue->len;
	while (outbox->frame < outbox->written &&
	       outbox->frame + frame_at(outbox, outbox->frame)->size <= outbox->written)
		outbox->frame += frame_at(outbox, outbox->frame)->size;
	done = outbox->frame;
	if (done > outbox->written || done < queue->len / 2)
		return;
	memmove(queue->buf, queue->buf + done, queue->len - done);
	queue->len -= done;
	outbox->written -= done;
	outbox->frame = 0;
}

void outbox_write(struct outbox *outbox)
{
	struct writer *queue = &outbox->queue;

	while (!outbox->error && !outbox_is_empty(outbox)) {
		ssize_t len = write(outbox->fd, queue->buf + outbox->written,
				    queue->len - outbox->written);

		if (len < 0 && errno != EAGAIN)
			outbox->error = -errno;
		if (len <= 0)
			break;
		outbox->written += len;
	}
	drop_written(outbox);
	outbox->write_at = queue->len + WRITER_BATCH_BYTES;
}

static bool has_room(const struct outbox *outbox)
{
	return outbox->queue.len < FULL_BYTES;
}

static inline void tell_loss(struct outbox *outbox)
{
	if (likely(!outbox->untold.to_stamp && !outbox->untold.count))
		return;
	stream_write(&outbox->queue, STREAM_LOSS, &outbox->untold, STREAM_PUSHED_LOSS_BYTES, NULL,
		     0);
	outbox->untold = (struct stream_loss){};
}

void outbox_add_loss(struct outbox *outbox, const struct stream_loss *loss)
{
	struct stream_loss *untold = &outbox->untold;

	untold->from_stamp = untold->to_stamp ? untold->from_stamp : loss->from_stamp;
	untold->to_stamp = MAX(untold->to_stamp, loss->to_stamp);
	untold->count += loss->count;
}

void outbox_add_sample(struct outbox *outbox, const struct stream_sample *sample,
		       const void *record)
{
	if (unlikely(!has_room(outbox))) {
		outbox->missed++;
		outbox_add_loss(outbox, &(struct stream_loss){ sample->stamp, sample->stamp, 1 });
		return;
	}
	tell_loss(outbox);
	stream_write(&outbox->queue, STREAM_SAMPLE, sample, sizeof(*sample), record,
		     sample->record_size);
	outbox->nr_samples++;
	if (unlikely(outbox->queue.len >= outbox->write_at))
		outbox_write(outbox);
}

void outbox_add_progress(struct outbox *outbox, u64 stamp)
{
	if (!has_room(outbox))
		return;
	tell_loss(outbox);
	stream_write(&outbox->queue, STREAM_PROGRESS, &stamp, sizeof(stamp), NULL, 0);
}

void outbox_add_end(struct outbox *outbox)
{
	tell_loss(outbox);
	stream_write(&outbox->queue, STREAM_END, &outbox->nr_samples, sizeof(u64), NULL, 0);
}

u64 outbox_unsent(const struct outbox *outbox)
{
	u64 count = outbox->missed;

	for (size_t at = outbox->frame; at < outbox->queue.len; at += frame_at(outbox, at)->size)
		count += frame_at(outbox, at)->type == STREAM_SAMPLE;
	return count;
}
