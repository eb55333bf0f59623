// SPDX-License-Identifier: GPL-2.0-only
#include "stream/inbox.h"

#include <fcntl.h>
#include <sys/file.h>

#define READ_BYTES (256 * 1024)

/* The item that was last returned points into the buffer, which therefore never moves here. */
static void readable(struct watch *watch)
{
	struct inbox *inbox = container_of(watch, struct inbox, watch);
	struct writer *bytes = &inbox->bytes;
	ssize_t len = read(inbox->fd, bytes->buf + bytes->len,
			   MIN(READ_BYTES, INBOX_MAX_BYTES - bytes->len));

	if (len < 0 && errno == EAGAIN)
		return;
	inbox->error = len < 0 ? -errno : 0;
	inbox->at_end = len <= 0;
	inbox->heard_ns = monotonic_ns();
	bytes->len += MAX(len, 0);
	if (inbox->at_end || bytes->len == INBOX_MAX_BYTES)
		watch_remove(watch);
	inbox->arrived(inbox);
}

static int watch_input(struct inbox *inbox)
{
	if (inbox->is_file)
		return watch_always(&inbox->watch, inbox->loop, readable);
	return watch_add(&inbox->watch, inbox->loop, inbox->fd, EPOLLIN, readable);
}

int inbox_open(struct inbox *inbox, struct error *err)
{
	const struct endpoint *endpoint = &inbox->endpoint;
	int r;

	inbox->fd = endpoint->kind == ENDPOINT_TCP ? endpoint_connect(endpoint, err) :
						     endpoint_open(endpoint, O_RDONLY, err);
	if (inbox->fd < 0)
		return inbox->fd;
	writer_reserve(&inbox->bytes, INBOX_MAX_BYTES);
	inbox->heard_ns = monotonic_ns();
	r = watch_input(inbox);
	if (r == -EPERM) {
		/* No push= will empty it now. */
		flock(inbox->fd, LOCK_SH | LOCK_NB);
		inbox->is_file = true;
		r = watch_input(inbox);
	}
	if (r < 0)
		return error_system(err, r, "cannot poll %s: %s", endpoint->name, strerror(-r));
	return 0;
}

void inbox_close(struct inbox *inbox)
{
	watch_remove(&inbox->watch);
	close_fd(&inbox->fd);
	writer_free(&inbox->bytes);
	*inbox = (struct inbox){ inbox->endpoint, inbox->loop, inbox->arrived, .fd = -1 };
}

static int wait_for_more(struct inbox *inbox, struct error *err)
{
	struct writer *bytes = &inbox->bytes;
	int r;

	bytes->len -= inbox->parsed;
	memmove(bytes->buf, bytes->buf + inbox->parsed, bytes->len);
	inbox->parsed = 0;
	r = inbox->watch.loop ? 0 : watch_input(inbox);
	return r < 0 ? error_system(err, r, "cannot poll it: %s", strerror(-r)) : INBOX_WAIT;
}

int inbox_next(struct inbox *inbox, struct stream_item *item, struct error *err)
{
	size_t left = inbox->bytes.len - inbox->parsed;
	ssize_t taken;

	/* QEMU keeps its socket open after the guest's kscope has ended. */
	if (inbox->parser.ended && inbox->endpoint.kind == ENDPOINT_TCP)
		return INBOX_ENDED;
	/* A device stays connected while one sender follows another. */
	if (unlikely(inbox->parser.ended) && inbox->endpoint.kind == ENDPOINT_DEVICE && left)
		inbox->parser = (struct stream_parser){};
	taken = stream_parse(&inbox->parser, inbox->bytes.buf + inbox->parsed, left, item, err);
	if (taken < 0)
		return (int)taken;
	inbox->parsed += taken;
	if (taken)
		return INBOX_ITEM;
	if (inbox->at_end && inbox->error && inbox->is_file)
		return error_system(err, inbox->error, "%s", strerror(-inbox->error));
	if (inbox->at_end)
		return stream_check_end(&inbox->parser, left, err) ?: INBOX_ENDED;
	return wait_for_more(inbox, err);
}
