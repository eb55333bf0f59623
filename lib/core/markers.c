// SPDX-License-Identifier: GPL-2.0-only
#include "core/markers.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#define READ_BYTES 4096

static void emit(struct markers *markers, const char *text, size_t len)
{
	if (markers->skipping)
		return;
	if (len && text[len - 1] == '\r')
		len--;
	device_fire(markers->device, (struct tick){ TICK_MARKER, .text = text, .text_len = len });
}

/* Lines that arrive together have no events between them, so one tick serves them all. */
static void emit_lines(struct markers *markers)
{
	struct writer *pending = &markers->pending;
	char *line = pending->buf, *end = pending->buf + pending->len, *newline;
	struct output *output = markers->context->output;

	if (!memchr(line, '\n', pending->len) && pending->len <= MARKER_MAX_BYTES)
		return;
	output->shared = true;
	if (!markers->skipping || memchr(line, '\n', pending->len))
		device_fire(markers->device, (struct tick){ TICK_BREAK });
	for (; (newline = memchr(line, '\n', end - line)); line = newline + 1) {
		emit(markers, line, newline - line);
		markers->skipping = false;
	}
	if (end - line > MARKER_MAX_BYTES) {
		if (!markers->skipping)
			output_warn(output, "a line on stdin was cut to %d bytes",
				    MARKER_MAX_BYTES);
		emit(markers, line, MARKER_MAX_BYTES);
		markers->skipping = true;
		line = end;
	}
	pending->len = end - line;
	memmove(pending->buf, line, pending->len);
}

/* Whoever shares stdin may have taken the line first, and must not find it made non-blocking. */
static ssize_t read_stdin(const struct markers *markers, char *buf, size_t size)
{
	__autoclose int own = -1;

	if (S_ISSOCK(markers->mode))
		return recv(STDIN_FILENO, buf, size, MSG_DONTWAIT);
	if (S_ISFIFO(markers->mode) || isatty(STDIN_FILENO))
		own = open("/proc/self/fd/0", O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	return read(own < 0 ? STDIN_FILENO : own, buf, size);
}

static void stdin_ready(struct watch *watch)
{
	struct markers *markers = container_of(watch, struct markers, watch);
	struct writer *pending = &markers->pending;
	ssize_t len = read_stdin(markers, writer_reserve(pending, READ_BYTES), READ_BYTES);

	if (len < 0 && (errno == EAGAIN || errno == EINTR))
		return;
	if (len > 0)
		pending->len += len;
	else if (pending->len)
		writer_char(pending, '\n');
	emit_lines(markers);
	if (len <= 0)
		markers_close(markers);
}

void markers_open(struct markers *markers, struct context *context, struct device *device)
{
	struct stat status = {};

	markers->context = context;
	markers->device = device;
	fstat(STDIN_FILENO, &status);
	markers->mode = status.st_mode;
	/* epoll refuses /dev/null too, which then stays unwatched. */
	if (S_ISREG(status.st_mode))
		watch_always(&markers->watch, &context->loop, stdin_ready);
	else
		watch_add(&markers->watch, &context->loop, STDIN_FILENO, EPOLLIN, stdin_ready);
}

void markers_close(struct markers *markers)
{
	watch_remove(&markers->watch);
	writer_free(&markers->pending);
}
