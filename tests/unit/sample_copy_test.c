// SPDX-License-Identifier: GPL-2.0-only
/* What a sample's copy keeps of its chain. */
#include <kscope/event.h>
#include "unit.h"

static void copy_keeps_the_numbers_and_nothing_that_points_into_the_ring(void **state)
{
	const u64 ring[4] = {};
	const char comm[COMM_BYTES] = "name";
	const struct sample_chain chain = {
		.addresses = ring,
		.nr_addresses = ARRAY_SIZE(ring),
		.user_stack = ring,
		.user_stack_bytes = sizeof(ring),
		.reading = (const void *)ring,
		.cpu_mode = 2,
		.count = 7,
		.weight = 300,
	};
	const struct sample sample = { &(struct event){}, .chain = &chain };
	__autofree void *room = xcalloc(1, sample_copy_bytes(&sample));
	const struct sample_chain *kept = sample_copy(room, &sample, comm)->chain;

	assert_ptr_not_equal(kept, &chain);
	assert_int_equal(kept->cpu_mode, 2);
	assert_int_equal(kept->count, 7);
	assert_int_equal(kept->weight, 300);
	assert_false(kept->addresses || kept->user_stack || kept->reading);
	assert_int_equal(kept->nr_addresses + kept->user_stack_bytes, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(copy_keeps_the_numbers_and_nothing_that_points_into_the_ring),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
