// SPDX-License-Identifier: GPL-2.0-only
#include "perf/ring.h"

#include <time.h>

#include "event/event.h"
#include "perf/libperf.h"
#include "target/cpus.h"

/* A record's size has 16 bits, so with more room than this nothing was dropped. */
#define RECORD_MAX_BYTES (64 * 1024)

void ring_init_attr(struct perf_event_attr *attr, bool monotonic)
{
	*attr = (struct perf_event_attr){
		.size = sizeof(*attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = RECORD_SAMPLE_TYPE,
		.sample_id_all = true,
		.disabled = true,
		.use_clockid = monotonic,
		.clockid = monotonic ? CLOCK_MONOTONIC : 0,
	};
}

int ring_map(struct ring *ring, int fd, size_t size_bytes)
{
	ring->fd = fd;
	ring->size_bytes = size_bytes;
	return libperf_map(fd, size_bytes, &ring->map, &ring->data);
}

int ring_open(struct ring *ring, int cpu, const struct ring_options *options, struct error *err)
{
	__cleanup(perf_cpu_map__putp) struct perf_cpu_map *cpus = cpus_single(cpu);
	struct perf_event_attr attr;
	int r;

	/*
	 * The ring belongs to an event that never fires. One of the target's would hang up for good
	 * when its thread exits, though other threads still write here.
	 */
	ring_init_attr(&attr, options->monotonic);
	attr.exclude_kernel = true;
	attr.task = attr.comm = options->task_records;
	attr.disabled &= !options->task_records;
	attr.watermark = true;
	attr.wakeup_watermark = options->watermark_bytes;
	*ring = (struct ring){ .cpu = cpu, .owner = perf_evsel__new(&attr) };
	r = libperf_open(ring->owner, cpus, options->whole_cpu ? -1 : 0, 0);
	if (r < 0)
		return event_open_error(NULL, r, err);

	r = ring_map(ring, libperf_fd(ring->owner, 0), options->size_bytes);
	if (r < 0)
		return error_system(
			err, r == -EPERM || r == -ENOMEM ? -ENOBUFS : r,
			"cannot map a ring of %zu KB for CPU %d: %s; lower -m, or raise "
			"the locked-memory limit (ulimit -l)",
			options->size_bytes >> 10, cpu, strerror(-r));
	return 0;
}

void ring_close(struct ring *ring)
{
	if (ring->map)
		libperf_unmap(ring->map);
	if (ring->owner) {
		perf_evsel__close(ring->owner);
		perf_evsel__delete(ring->owner);
	}
	*ring = (struct ring){};
}

u64 ring_refresh(struct ring *ring)
{
	return ring->head = libperf_head(ring->map);
}

void ring_release(struct ring *ring)
{
	size_t margin = MIN(ring->size_bytes, RECORD_MAX_BYTES);

	if (ring->released == ring->position)
		return;
	libperf_release(ring->map, ring->position);
	if (libperf_head(ring->map) - ring->released > ring->size_bytes - margin)
		ring->was_full = true;
	ring->released = ring->position;
}

const struct perf_event_header *ring_wrapped_record(struct ring *ring)
{
	return libperf_record(ring->map, ring->position);
}
