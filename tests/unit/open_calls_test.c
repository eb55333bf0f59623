// SPDX-License-Identifier: GPL-2.0-only
/* Which return ends which call. */
#include "unit.h"

#include <kscope/probes.h>

#define ENTRY_IP 0x1000

static struct call_place place(u64 sp, u64 return_address, u64 preserved)
{
	return call_place_of(&(struct call_fields){ sp, return_address, { preserved } }, 1, 0,
			     EXIT_NONE, false);
}

static void enter(struct open_calls *open, struct call_place at, u64 time_ns)
{
	open_calls_enter(open, &at, time_ns, ENTRY_IP);
}

/* When the call began, or 0 if none ends. */
static u64 leave(struct open_calls *open, struct call_place at, enum exit_kind kind)
{
	struct open_call call;

	return open_calls_leave(open, &at, kind, &call) ? call.time_ns : 0;
}

static void coroutines_that_share_a_stack_end_in_any_order(void **state)
{
	__cleanup(open_calls_free) struct open_calls open;
	u64 began_ns[50] = {}, seed = 1;

	open_calls_init(&open, 1000);
	for (u64 now_ns = 1; now_ns < 10000; now_ns++) {
		u64 which = random_below(&seed, ARRAY_SIZE(began_ns));
		struct call_place at = place(0x7000 + which % 2 * 64, 0x2000, which);

		if (began_ns[which])
			assert_int_equal(leave(&open, at, EXIT_SHARED), began_ns[which]);
		else
			enter(&open, at, now_ns);
		began_ns[which] = began_ns[which] ? 0 : now_ns;
	}
}

static void a_call_that_was_thrown_out_of_takes_no_other_calls_return(void **state)
{
	__cleanup(open_calls_free) struct open_calls open;

	open_calls_init(&open, 1000);
	enter(&open, place(0x7000, 0x2000, 1), 5);
	assert_int_equal(leave(&open, place(0x7000, 0x2008, 1), EXIT_SHARED), 0);
	assert_int_equal(leave(&open, place(0x7000, 0x2000, 2), EXIT_SHARED), 0);
	assert_int_equal(open.mismatched, 1);

	enter(&open, place(0x7000, 0x2000, 1), 6);
	assert_int_equal(leave(&open, place(0x7000, 0x2000, 2), EXIT_OWN), 6);
}

static void abandoned_calls_make_room_for_new_ones(void **state)
{
	__cleanup(open_calls_free) struct open_calls open;

	open_calls_init(&open, 100);
	for (u64 i = 1; i <= 1000; i++)
		enter(&open, place(16 * i, 0x2000, 0), i);
	assert_true(open.calls.len <= 100);
	assert_int_equal(open.calls.len + open.forgotten, 1000);
	assert_int_equal(leave(&open, place(16 * 960, 0x2000, 0), EXIT_OWN), 960);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(coroutines_that_share_a_stack_end_in_any_order),
		cmocka_unit_test(a_call_that_was_thrown_out_of_takes_no_other_calls_return),
		cmocka_unit_test(abandoned_calls_make_room_for_new_ones),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
