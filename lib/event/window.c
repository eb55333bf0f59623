// SPDX-License-Identifier: GPL-2.0-only
#include <kscope/window.h>

/* A copy cannot wrap, so one that starts in the window may end this far beyond it. */
#define OVERHANG_BYTES (128 * 1024)

struct sample_window {
	struct comms *comms;
	size_t size_bytes;
	size_t oldest, next; /* offsets, each below size_bytes */
	u64 count, overwritten;
	u64 bytes[];
};

struct sample_window *sample_window_new(size_t size_bytes, struct comms *comms)
{
	struct sample_window *window = xcalloc(1, sizeof(*window) + size_bytes + OVERHANG_BYTES);

	window->comms = comms;
	window->size_bytes = size_bytes;
	return window;
}

void sample_window_free(struct sample_window *window)
{
	free(window);
}

static size_t after(const struct sample_window *window, size_t offset, size_t bytes)
{
	return offset + bytes < window->size_bytes ? offset + bytes : 0;
}

const struct sample *sample_window_take(struct sample_window *window)
{
	const struct sample *sample = (const void *)((char *)window->bytes + window->oldest);

	if (!window->count)
		return NULL;
	window->count--;
	window->oldest = after(window, window->oldest, sample_copy_bytes(sample));
	return sample;
}

void sample_window_add(struct sample_window *window, const struct sample *sample)
{
	size_t at = window->next, bytes = sample_copy_bytes(sample);

	while (window->count && window->oldest >= at && window->oldest < at + bytes) {
		sample_window_take(window);
		window->overwritten++;
	}
	sample_copy((char *)window->bytes + at, sample, sample_comm(sample, window->comms));
	window->next = after(window, at, bytes);
	window->count++;
}

void sample_window_hold_stacks(const struct sample_window *window, struct stacks *stacks)
{
	size_t at = window->oldest;

	for (u64 left = window->count; left; left--) {
		const struct sample *sample = (const void *)((const char *)window->bytes + at);

		stacks_hold(stacks, sample->stack);
		at = after(window, at, sample_copy_bytes(sample));
	}
}

u64 sample_window_overwritten(const struct sample_window *window)
{
	return window->overwritten;
}
