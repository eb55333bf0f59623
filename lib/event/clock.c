// SPDX-License-Identifier: GPL-2.0-only
#include "event/clock.h"

#include <linux/perf_event.h>
#include <sys/mman.h>

#include "perf/libperf.h"
#include "perf/ring.h"

#define ANCHOR_AGE_NS (30 * NSEC_PER_SEC)
#define ANCHOR_TRIES 3

bool perf_clock_is_coarse(void)
{
	__autofree char *name = file_read_line("/sys/devices/system/clocksource/clocksource0",
					       "current_clocksource");

	return name && (streq(name, "hpet") || streq(name, "acpi_pm"));
}

bool perf_clock_to_tsc(struct clock_scale *scale)
{
	__cleanup(ring_close) struct ring ring = {};
	const volatile struct perf_event_mmap_page *page;
	struct perf_event_attr attr;
	bool known;
	u32 version;

	ring_init_attr(&attr, false);
	attr.exclude_kernel = true;
	attr.disabled = false;
	ring.owner = perf_evsel__new(&attr);
	if (libperf_open(ring.owner, NULL, 0, 0) < 0 ||
	    ring_map(&ring, libperf_fd(ring.owner, 0), getpagesize()) < 0)
		return false;
	page = (const void *)(ring.data - getpagesize());
	do {
		version = page->lock;
		known = page->cap_user_time_zero && !page->cap_user_time_short;
		*scale = (struct clock_scale){ .from = page->time_zero,
					       .multiplier = UINT64_C(1) << page->time_shift,
					       .divisor = page->time_mult };
	} while (page->lock != version);
	return known && scale->divisor;
}

/* Takes a page fault, and reads its time stamp. Returns how long that took. */
static u64 time_page_fault(struct ring *ring, volatile char *page, u64 *offset_ns)
{
	u64 before = monotonic_ns(), after, stamp = 0;

	*page = 1;
	after = monotonic_ns();
	for (ring_refresh(ring); ring_peek(ring); ring_advance(ring))
		stamp = ring->time_ns;
	*offset_ns = stamp - (before + (after - before) / 2);
	return stamp ? after - before : UINT64_MAX;
}

/* No system call reads the perf clock, so sample an event of our own between two readings. */
static void measure_perf_clock(u64 *offset_ns)
{
	size_t page_size = getpagesize();
	char *pages = mmap(NULL, ANCHOR_TRIES * page_size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	__cleanup(ring_close) struct ring ring = {};
	struct perf_event_attr attr;
	u64 best_ns = UINT64_MAX;

	if (pages == MAP_FAILED)
		return;
	ring_init_attr(&attr, false);
	attr.config = PERF_COUNT_SW_PAGE_FAULTS;
	attr.sample_period = 1;
	attr.exclude_kernel = true;
	attr.disabled = false;
	ring.owner = perf_evsel__new(&attr);
	if (libperf_open(ring.owner, NULL, 0, 0) == 0 &&
	    ring_map(&ring, libperf_fd(ring.owner, 0), page_size) == 0) {
		for (int i = 0; i < ANCHOR_TRIES; i++) {
			u64 offset,
				took_ns = time_page_fault(&ring, pages + i * page_size, &offset);

			if (took_ns < best_ns) {
				best_ns = took_ns;
				*offset_ns = offset;
			}
		}
	}
	munmap(pages, ANCHOR_TRIES * page_size);
}

void event_clock_anchor(struct event_clock *clock)
{
	u64 wall_ns, boot_ns;

	if (clock->held ||
	    (clock->anchored_ns && monotonic_ns() - clock->anchored_ns < ANCHOR_AGE_NS))
		return;
	if (!clock->monotonic)
		measure_perf_clock(&clock->from_monotonic_ns);
	/* Being preempted between the readings would shift every time. */
	do {
		clock->anchored_ns = monotonic_ns();
		wall_ns = clock_ns(CLOCK_REALTIME);
		boot_ns = clock_ns(CLOCK_BOOTTIME);
	} while (monotonic_ns() - clock->anchored_ns > 100 * NSEC_PER_USEC);
	clock->to_wall_ns = wall_ns - clock->anchored_ns - clock->from_monotonic_ns;
	clock->to_boot_ns = boot_ns - clock->anchored_ns - clock->from_monotonic_ns;
	clock->version++;
}

u64 event_clock_at(struct event_clock *clock, u64 monotonic_time_ns)
{
	event_clock_anchor(clock);
	return monotonic_time_ns + clock->from_monotonic_ns;
}

/* @difference may be negative, and the result wraps as the counters do. */
static u64 rescale(u64 difference, u64 multiplier, u64 divisor)
{
	return (u64)((__int128)(s64)difference * multiplier / divisor);
}

u64 event_clock_stamp(const struct event_clock *clock, u64 time_ns)
{
	u64 stamp = time_ns;

	for (unsigned int i = 0; i < clock->nr_scales; i++) {
		const struct clock_scale *scale = &clock->scales[i];

		stamp = scale->to + rescale(stamp - scale->from, scale->multiplier, scale->divisor);
	}
	return stamp + clock->stamp_offset;
}

u64 event_clock_from_stamp(const struct event_clock *clock, u64 stamp)
{
	u64 time = stamp - clock->stamp_offset;

	for (unsigned int i = clock->nr_scales; i-- > 0;) {
		const struct clock_scale *scale = &clock->scales[i];

		time = scale->from + rescale(time - scale->to, scale->divisor, scale->multiplier);
	}
	return time;
}

const char *event_clock_name(const struct event_clock *clock)
{
	if (clock->nr_scales)
		return clock->nr_scales == NR_SCALES ? "kvmclock" : "tsc";
	return clock->monotonic ? "monotonic" : "perf";
}
