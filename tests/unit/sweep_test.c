// SPDX-License-Identifier: GPL-2.0-only
/* Freeing stacks, frames and modules that nobody holds. */
#include "workshop.h"

#include "symbol/modules.h"
#include "runtime/python/python.h"
#include "stack/stacks.h"

#define PID ABSENT_PID
#define NR_HELD 64

static void sweep(struct workshop *w, const stack_id *held, size_t nr_held)
{
	if (!stacks_want_sweep(w->stacks))
		return;
	stacks_begin_sweep(w->stacks);
	for (size_t i = 0; i < nr_held; i++)
		stacks_hold(w->stacks, held[i]);
	stacks_sweep(w->stacks);
}

static u32 frame_called(struct workshop *w, unsigned int number)
{
	char name[16];

	snprintf(name, sizeof(name), "%u", number);
	return stacks_script_frame(w->stacks, name, "app.py", 1);
}

static stack_id stack_called(struct workshop *w, unsigned int number)
{
	struct raw_stack raw = { .len = 2,
				 .frames = { { frame_called(w, number), RAW_PYTHON },
					     { frame_called(w, number / 7), RAW_PYTHON } } };

	return stacks_intern(w->stacks, &raw);
}

static u64 nr_lost(struct workshop *w)
{
	__cleanup(string_vec_free) string_vec ignored = {};
	u64 lost;

	stacks_shortcomings(w->stacks, &ignored, &lost);
	return lost;
}

static void what_is_held_keeps_its_id_and_its_names(void **state)
{
	struct workshop *w = *state;
	unsigned int numbers[NR_HELD] = {}, seed = 1;
	stack_id held[NR_HELD] = {};
	struct raw_stack raw = {};

	for (unsigned int number = 1; number < 60000; number++) {
		size_t at = rand_r(&seed) % (100 * NR_HELD);
		char name[32];

		stack_called(w, number);
		if (number == 5000)
			python_call(spaces_find(w->spaces, PID), PID, frame_called(w, 4242));
		sweep(w, held, NR_HELD);
		if (at >= NR_HELD)
			continue;
		snprintf(name, sizeof(name), "%u;%u", numbers[at], numbers[at] / 7);
		if (held[at]) {
			assert_string_equal(names_of(w, held[at]), name);
			assert_int_equal(stack_called(w, numbers[at]), held[at]);
		}
		held[at] = stack_called(w, number);
		numbers[at] = number;
	}
	runtimes_add_frames(spaces_find(w->spaces, PID), PID, &raw);
	assert_string_equal(names_of(w, stacks_intern(w->stacks, &raw)), "4242");
	assert_true(frame_called(w, 0) < 20000);
	assert_int_equal(nr_lost(w), 0);
}

static void a_stack_that_was_not_held_is_never_taken_for_another(void **state)
{
	struct workshop *w = *state;
	stack_id forgotten = stack_called(w, 0);

	for (unsigned int number = 1; number < 5000; number++) {
		stack_called(w, number);
		sweep(w, NULL, 0);
	}
	assert_string_equal(names_of(w, forgotten), "[too many stacks]");
	assert_int_equal(nr_lost(w), 1);
}

static void inlined_frames_stay_with_their_own(void **state)
{
	struct workshop *w = *state;
	const char *names;
	stack_id held;

	write_file("inlined.c", "static inline __attribute__((always_inline)) void in(void)\n"
				"{ asm(\".globl mark\\nmark: nop\"); }\n"
				"void out(void) { in(); }\n");
	shell(w, "cc -g -O1 -shared -fPIC inlined.c -o lib.so");
	workshop_reset(w, true);
	load(w, PID, "lib.so");
	stack_called(w, 0);
	held = stack_at(w, PID, LOAD_BASE + address_of(w, "lib.so", "mark"));
	stack_called(w, 1);
	names = names_of(w, held);
	assert_string_equal(names, "in;out");
	for (unsigned int number = 2; number < 20000; number++) {
		stack_called(w, number);
		sweep(w, &held, 1);
	}
	assert_string_equal(names_of(w, held), names);
}

static void modules_go_with_their_last_frame(void **state)
{
	struct workshop *w = *state;
	struct mmap_event event;
	stack_id held;

	build_library(w, "lib.so", "inner", "");
	load(w, PID, "lib.so");
	held = stack_at(w, PID, LOAD_BASE + address_of(w, "lib.so", "inner"));
	event = (struct mmap_event){ PID, LOAD_BASE, 1 << 20, .path = "/gone.so" };
	for (event.inode = 1; event.inode < 6000; event.inode++) {
		spaces_mmap(w->spaces, &event);
		stack_at(w, PID, LOAD_BASE);
		sweep(w, &held, 1);
	}
	assert_true(spaces_modules(w->spaces)->all.len < 2000);
	assert_string_equal(names_of(w, held), "inner");
	assert_non_null(strstr(shortcomings(w), "/gone.so: "));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		workshop_test(what_is_held_keeps_its_id_and_its_names),
		workshop_test(a_stack_that_was_not_held_is_never_taken_for_another),
		workshop_test(inlined_frames_stay_with_their_own),
		workshop_test(modules_go_with_their_last_frame),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
