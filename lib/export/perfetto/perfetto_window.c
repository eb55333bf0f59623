// SPDX-License-Identifier: GPL-2.0-only
/* The flight recorder's memory: a queue of chunks, each of which describes its own tasks. */
#include "export/perfetto/perfetto_private.h"

#define CHUNK_BYTES (256UL * 1024)
/* What is added at once may run over the end. */
#define CHUNK_SPARE_BYTES (8UL * 1024)
/* A snapshot may be asked for a little after its window has ended. */
#define GRACE_NS (250 * NSEC_PER_MSEC)

struct chunk {
	struct chunk *next;
	struct writer entries;
	u64 newest_ns;
};

struct window {
	struct perfetto_window limits;
	struct chunk *oldest, *newest;
	size_t closed_bytes; /* of all but the newest */
	u64 dropped_ns;	     /* the newest time that is gone */
};

static struct chunk *chunk_new(void)
{
	struct chunk *chunk = NEW(struct chunk);

	chunk->entries.buf = xreallocarray(NULL, CHUNK_BYTES, 1);
	chunk->entries.cap = CHUNK_BYTES;
	return chunk;
}

struct window *window_new(struct perfetto_window limits)
{
	struct window *window = NEW(struct window);

	window->limits = limits;
	window->oldest = window->newest = chunk_new();
	return window;
}

static void drop_oldest(struct window *window)
{
	struct chunk *chunk = window->oldest;

	window->oldest = chunk->next;
	window->closed_bytes -= chunk->entries.cap;
	window->dropped_ns = MAX(window->dropped_ns, chunk->newest_ns);
	writer_free(&chunk->entries);
	free(chunk);
}

void window_free(struct window *window)
{
	while (window->oldest)
		drop_oldest(window);
	free(window);
}

static bool must_drop(const struct window *window, u64 now_ns)
{
	u64 age_ns = now_ns - MIN(now_ns, window->oldest->newest_ns + GRACE_NS);

	return window->closed_bytes + CHUNK_BYTES > window->limits.max_bytes ||
	       age_ns > window->limits.span_ns;
}

bool window_make_room(struct window *window, u64 now_ns)
{
	if (likely(window->newest->entries.len < CHUNK_BYTES - CHUNK_SPARE_BYTES))
		return false;
	window->closed_bytes += window->newest->entries.cap;
	window->newest->next = chunk_new();
	window->newest = window->newest->next;
	while (window->oldest != window->newest && must_drop(window, now_ns))
		drop_oldest(window);
	return true;
}

static size_t stride(const struct entry *entry)
{
	return roundup(sizeof(*entry) + entry->size, sizeof(u64));
}

void window_add(struct window *window, const struct entry *entry)
{
	struct chunk *chunk = window->newest;

	memcpy(writer_reserve(&chunk->entries, stride(entry)), entry, sizeof(*entry) + entry->size);
	chunk->entries.len += stride(entry);
	chunk->newest_ns = MAX(chunk->newest_ns, entry->time_ns);
}

static void replay(const struct window *window, u64 start_ns, u64 end_ns, bool tasks,
		   struct trace_file *trace)
{
	for (const struct chunk *chunk = window->oldest; chunk; chunk = chunk->next) {
		for (size_t at = 0; chunk->newest_ns >= start_ns && at < chunk->entries.len;) {
			const struct entry *entry = (const void *)(chunk->entries.buf + at);

			if (entry->kind == ENTRY_TASK ? tasks :
							!tasks && entry->time_ns >= start_ns &&
								entry->time_ns <= end_ns)
				trace_file_add(trace, entry);
			at += stride(entry);
		}
	}
}

bool window_replay(const struct window *window, u64 end_ns, struct trace_file *trace)
{
	u64 start_ns = end_ns - MIN(end_ns - 1, window->limits.span_ns);

	replay(window, start_ns, end_ns, true, trace);
	replay(window, start_ns, end_ns, false, trace);
	return window->dropped_ns < start_ns;
}
