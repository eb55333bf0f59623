// SPDX-License-Identifier: GPL-2.0-only
/* Makes entries, and sends them to the stream or the window. */
#include "export/perfetto/perfetto_private.h"

u64 perfetto_advance(struct perfetto *perfetto, u64 time_ns)
{
	time_ns = to_boot_time(perfetto, time_ns);
	if (perfetto->window)
		perfetto->epoch += window_make_room(perfetto->window, time_ns);
	return time_ns;
}

struct writer *entry_begin(struct perfetto *perfetto, const struct entry *head)
{
	perfetto->scratch.len = 0;
	writer_bytes(&perfetto->scratch, head, sizeof(*head));
	return &perfetto->scratch;
}

void entry_submit(struct perfetto *perfetto)
{
	struct entry *entry = (struct entry *)perfetto->scratch.buf;

	entry->size = perfetto->scratch.len - sizeof(*entry);
	if (unlikely(entry->cpu >= PERFETTO_MAX_CPUS))
		perfetto->beyond_cpus++;
	else if (perfetto->window)
		window_add(perfetto->window, entry);
	else
		trace_file_add(perfetto->stream, entry);
}
