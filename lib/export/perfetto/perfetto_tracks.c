// SPDX-License-Identifier: GPL-2.0-only
/* What is drawn on tracks: markers, sleeps, counters, and the machine's load. */
#include "export/perfetto/perfetto_private.h"

#include <inttypes.h>

enum { STATS_MEMINFO = 1, STATS_CPU = 3, STATS_KHZ = 11 };
enum { MEMINFO_MEM_FREE = 2, MEMINFO_SWAP_FREE = 16 };

/* Takes over @name. Returns the uuid. */
static u64 add_track(struct perfetto *perfetto, char *name, enum track_unit unit)
{
	vec_push(&perfetto->tracks, { name, unit });
	return perfetto->tracks.len;
}

/* The caller adds further members to the entry. */
static size_t event_begin(struct perfetto *perfetto, u64 time_ns, u64 uuid,
			  enum track_event_type type)
{
	struct writer *out =
		entry_begin(perfetto, &(struct entry){ time_ns, .kind = ENTRY_PACKET });
	size_t start = wire_begin(out, PACKET_TRACK_EVENT);

	wire_number(out, EVENT_TYPE, type);
	wire_number(out, EVENT_TRACK, uuid);
	return start;
}

static void event_end(struct perfetto *perfetto, size_t start)
{
	wire_end(&perfetto->scratch, start);
	entry_submit(perfetto);
}

void tracks_add_instant(struct perfetto *perfetto, u64 time_ns, u64 uuid, const char *name,
			size_t len)
{
	size_t start = event_begin(perfetto, time_ns, uuid, INSTANT);

	wire_text(&perfetto->scratch, EVENT_NAME, name, len);
	event_end(perfetto, start);
}

void perfetto_add_marker(struct perfetto *perfetto, u64 time_ns, const char *text, size_t len)
{
	size_t start, name;

	if (!perfetto->marker_track)
		perfetto->marker_track = add_track(perfetto, xstrdup("markers"), UNIT_NONE);
	start = event_begin(perfetto, perfetto_advance(perfetto, time_ns), perfetto->marker_track,
			    INSTANT);
	name = wire_begin(&perfetto->scratch, EVENT_NAME);
	write_escaped(&perfetto->scratch, text, len);
	wire_end(&perfetto->scratch, name);
	event_end(perfetto, start);
}

/* Perfetto weighs all samples alike, so one that stands for a long sleep becomes a slice. */
void tracks_add_sleep(struct perfetto *perfetto, u64 end_ns, u64 uuid,
		      const struct profile_sample *sample)
{
	struct entry head = { end_ns - sample->value, .kind = ENTRY_SLEEP, .pid = uuid >> 32,
			      .tid = (u32)uuid };
	struct stack_entry sleep = { .stack = sample->stack };

	writer_bytes(entry_begin(perfetto, &head), &sleep, sizeof(sleep));
	entry_submit(perfetto);
	event_end(perfetto, event_begin(perfetto, end_ns, uuid, SLICE_END));
}

static void add_count(struct perfetto *perfetto, u64 time_ns, u64 uuid, u64 value)
{
	size_t start = event_begin(perfetto, time_ns, uuid, COUNTER);

	wire_number(&perfetto->scratch, EVENT_INTEGER, value);
	event_end(perfetto, start);
}

void perfetto_add_dispatch(struct perfetto *perfetto, u64 time_ns, u64 queue, u64 latency_ns,
			   u32 nr_queued)
{
	u64 *uuid = hash_find(&perfetto->queue_tracks, &queue);

	if (!uuid && perfetto->queue_tracks.len == PERFETTO_MAX_QUEUES) {
		perfetto->beyond_queues++;
		return;
	}
	if (!uuid) {
		uuid = hash_insert(&perfetto->queue_tracks, &queue);
		*uuid = add_track(perfetto, xasprintf("DSQ %" PRIu64 " latency ns", queue),
				  UNIT_NS);
		add_track(perfetto, xasprintf("DSQ %" PRIu64 " nr_queued", queue), UNIT_COUNT);
	}
	time_ns = perfetto_advance(perfetto, time_ns);
	add_count(perfetto, time_ns, *uuid, latency_ns);
	add_count(perfetto, time_ns, *uuid + 1, nr_queued);
}

static void add_ratio(struct perfetto *perfetto, u64 time_ns, u64 uuid, u64 part, u64 whole)
{
	size_t start = event_begin(perfetto, time_ns, uuid, COUNTER);

	wire_double(&perfetto->scratch, EVENT_DOUBLE, whole ? 100.0 * part / whole : 0);
	event_end(perfetto, start);
}

static void write_meminfo(struct writer *out, u32 key, u64 value_kb)
{
	size_t start = wire_begin(out, STATS_MEMINFO);

	wire_number(out, 1, key);
	wire_number(out, 2, value_kb);
	wire_end(out, start);
}

void perfetto_add_load(struct perfetto *perfetto, u64 time_ns, const struct load *load)
{
	struct entry head = { perfetto_advance(perfetto, time_ns), .kind = ENTRY_PACKET };
	struct writer *out = entry_begin(perfetto, &head);
	size_t start = wire_begin(out, PACKET_SYS_STATS);

	write_meminfo(out, MEMINFO_MEM_FREE, load->memory_free_kb);
	write_meminfo(out, MEMINFO_SWAP_FREE, load->swap_free_kb);
	vec_for_each(cpu, &load->cpus) {
		size_t times = wire_begin(out, STATS_CPU);

		wire_number(out, 1, cpu->cpu);
		for (u32 state = 0; state < NR_CPU_STATES; state++)
			wire_number(out, 2 + state, cpu->spent_ns[state]);
		wire_end(out, times);
	}
	vec_for_each(khz, &load->khz)
		wire_number(out, STATS_KHZ, *khz);
	event_end(perfetto, start);

	if (!perfetto->memory_track) {
		perfetto->memory_track = add_track(perfetto, xstrdup("mem_ratio"), UNIT_PERCENT);
		perfetto->swap_track = add_track(perfetto, xstrdup("swap_ratio"), UNIT_PERCENT);
	}
	add_ratio(perfetto, head.time_ns, perfetto->memory_track, load->memory_free_kb,
		  load->memory_kb);
	add_ratio(perfetto, head.time_ns, perfetto->swap_track, load->swap_free_kb, load->swap_kb);
}
