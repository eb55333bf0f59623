// SPDX-License-Identifier: GPL-2.0-only
/* The merge, on constructed rings. */
#include <linux/perf_event.h>
#include <sys/mman.h>

#include "source/order.h"
#include "unit.h"

#define RING_BYTES (256 * 1024)
#define NR_RINGS 7

struct seen {
	u32 type;
	u64 time_ns;
	u32 serial;
};

struct fixture {
	struct order order;
	struct fake {
		struct order_input input;
		struct fixture *fixture;
		struct perf_event_mmap_page *page;
		int maybe_lost;
	} rings[NR_RINGS];
	VEC(struct seen) seen;
};

static void consume(struct order_input *input, const struct perf_event_header *record, u64 time_ns)
{
	const struct sample_record *sample = (const void *)record;
	struct seen seen = { record->type, time_ns };

	if (record->type == PERF_RECORD_SAMPLE) {
		seen.serial = sample->tid;
		for (u32 i = 0; i < (record->size - sizeof(*sample)) / 8; i++)
			assert_int_equal(sample->rest[i], seen.serial + i);
	}
	vec_push(&container_of(input, struct fake, input)->fixture->seen, seen);
}

static void maybe_lost(struct order_input *input)
{
	container_of(input, struct fake, input)->maybe_lost++;
}

static int setup(void **state)
{
	struct fixture *fixture = *state = NEW(struct fixture);

	for (int i = 0; i < NR_RINGS; i++) {
		struct fake *fake = &fixture->rings[i];
		__autoclose int fd = memfd_create("ring", 0);

		assert_int_equal(ftruncate(fd, getpagesize() + RING_BYTES), 0);
		assert_int_equal(ring_map(&fake->input.ring, fd, RING_BYTES), 0);
		fake->page = (void *)(fake->input.ring.data - getpagesize());
		fake->fixture = fixture;
		fake->input.consume = consume;
		fake->input.maybe_lost = maybe_lost;
		order_add(&fixture->order, &fake->input);
	}
	return 0;
}

static int teardown(void **state)
{
	struct fixture *fixture = *state;

	for (int i = 0; i < NR_RINGS; i++)
		ring_close(&fixture->rings[i].input.ring);
	order_free(&fixture->order);
	vec_free(&fixture->seen);
	free(fixture);
	return 0;
}

/* As the kernel does: false if there is no room. */
static bool put(struct fake *fake, const void *bytes)
{
	const struct perf_event_header *record = bytes;
	char *data = (char *)fake->input.ring.data;

	if (fake->page->data_head + record->size - fake->page->data_tail >= RING_BYTES)
		return false;
	for (size_t i = 0; i < record->size; i++)
		memcpy(data + fake->page->data_head++ % RING_BYTES, (const char *)bytes + i, 1);
	return true;
}

static bool put_sample(struct fake *fake, u64 time_ns, u32 serial, u32 words)
{
	__autofree struct sample_record *sample = xcalloc(1, sizeof(*sample) + 8 * words);

	sample->header.type = PERF_RECORD_SAMPLE;
	sample->header.size = sizeof(*sample) + 8 * words;
	sample->time_ns = time_ns;
	sample->tid = serial;
	for (u32 i = 0; i < words; i++)
		sample->rest[i] = serial + i;
	return put(fake, &sample->header);
}

static void records_come_out_whole_and_in_time_order(void **state)
{
	struct fixture *fixture = *state;
	u64 seed = 1;
	u32 serial = 0;

	/* Enough to wrap every ring several times. */
	for (int pass = 0; pass < 100; pass++) {
		for (u64 left = random_below(&seed, 400); left; left--, serial++)
			assert_true(put_sample(&fixture->rings[random_below(&seed, NR_RINGS)],
					       1000 + serial, serial, random_below(&seed, 100)));
		order_drain(&fixture->order);
		assert_int_equal(fixture->seen.len, serial);
	}
	for (u32 i = 0; i < serial; i++)
		assert_int_equal(fixture->seen.at[i].serial, i);
	assert_true(fixture->rings[0].page->data_tail > 2 * RING_BYTES);
	assert_int_equal(fixture->order.late, 0);
	assert_int_equal(fixture->order.maybe_lost, 0);
}

static void a_late_record_is_fixed_only_when_strict(void **state)
{
	struct fixture *fixture = *state;

	put_sample(&fixture->rings[0], 50, 0, 1);
	order_drain(&fixture->order);
	put_sample(&fixture->rings[1], 40, 1, 1);
	order_drain(&fixture->order);
	fixture->order.strict = true;
	put_sample(&fixture->rings[2], 45, 2, 1);
	order_drain(&fixture->order);

	assert_int_equal(fixture->seen.at[1].time_ns, 40);
	assert_int_equal(fixture->seen.at[2].time_ns, 50);
	assert_int_equal(fixture->order.late, 2);
}

static void a_loss_is_delivered_where_it_starts(void **state)
{
	struct fixture *fixture = *state;
	struct {
		struct lost_record lost;
		struct record_trailer trailer;
	} record = { { { PERF_RECORD_LOST, 0, sizeof(record) }, 0, 9 }, { .time_ns = 90 } };

	put_sample(&fixture->rings[0], 10, 0, 1);
	put(&fixture->rings[0], &record.lost.header);
	put_sample(&fixture->rings[0], 90, 2, 1);
	put_sample(&fixture->rings[1], 50, 1, 1);
	order_drain(&fixture->order);

	assert_int_equal(fixture->seen.len, 4);
	assert_int_equal(fixture->seen.at[1].type, PERF_RECORD_LOST);
	assert_int_equal(fixture->seen.at[2].serial, 1);
}

static void a_ring_that_filled_up_is_suspected_once(void **state)
{
	struct fixture *fixture = *state;
	u32 serial = 0;

	while (put_sample(&fixture->rings[3], serial, serial, 10))
		serial++;
	order_drain(&fixture->order);
	assert_int_equal(fixture->seen.len, serial);
	put_sample(&fixture->rings[3], serial, serial, 10);
	order_drain(&fixture->order);
	assert_int_equal(fixture->rings[3].maybe_lost, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(records_come_out_whole_and_in_time_order, setup,
						teardown),
		cmocka_unit_test_setup_teardown(a_late_record_is_fixed_only_when_strict, setup,
						teardown),
		cmocka_unit_test_setup_teardown(a_loss_is_delivered_where_it_starts, setup,
						teardown),
		cmocka_unit_test_setup_teardown(a_ring_that_filled_up_is_suspected_once, setup,
						teardown),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
