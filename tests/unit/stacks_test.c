// SPDX-License-Identifier: GPL-2.0-only
/* Interning, its bounds, and the names of kernel code. */
#include "workshop.h"

#include <bpf/bpf.h>

#include <kscope/machine.h>
#include "stack/frames.h"
#include "stack/stacks.h"

#define PID ABSENT_PID
#define NOBODY 65534

static stack_id user_stack(struct workshop *w, pid_t pid, const u64 *addresses, size_t len)
{
	struct raw_stack raw;

	raw_stack_init(&raw, spaces_find(w->spaces, pid));
	raw_stack_add_calls(&raw, RAW_NATIVE, addresses, len);
	return stacks_intern(w->stacks, &raw);
}

static const char *kernel_name(struct workshop *w, u64 address)
{
	return names_of(w, stacks_at(w->stacks, NULL, address));
}

static u64 kernel_address(struct workshop *w, const char *name)
{
	return strtoull(shell(w, "grep -m1 ' [tT] %s$' /proc/kallsyms", name), NULL, 16);
}

static void a_caller_is_looked_up_inside_its_call(void **state)
{
	struct workshop *w = *state;
	u64 inner, outer;

	build_library(w, "lib.so", "inner", "-fno-align-functions");
	load(w, PID, "lib.so");
	inner = LOAD_BASE + address_of(w, "lib.so", "inner");
	outer = LOAD_BASE + address_of(w, "lib.so", "outer");
	assert_string_equal(names_of(w, user_stack(w, PID, (u64[]){ outer, outer }, 2)),
			    "outer;inner");
	assert_int_equal(w->frames.at[1]->address, outer);
	assert_int_equal(w->frames.at[1]->module_address, outer - 1 - LOAD_BASE);
	assert_int_equal(w->frames.at[1]->symbol_offset, outer - inner);
}

static void the_parts_of_a_stack_come_in_order(void **state)
{
	struct workshop *w = *state;
	u64 kernel = kernel_address(w, "vfs_read"), user = (uintptr_t)stacks_intern;
	u32 script = stacks_script_frame(w->stacks, "main", "app.py", 7);
	stack_id stack =
		stacks_intern(w->stacks, &(struct raw_stack){ spaces_find(w->spaces, getpid()),
							      CUT_COPY,
							      3,
							      { { kernel, RAW_KERNEL },
								{ user, RAW_NATIVE },
								{ script, RAW_PYTHON } } });
	stack_id noted = stacks_with_note(w->stacks, stack, "[off-cpu]");
	static const enum frame_kind kinds[] = { FRAME_NOTE, FRAME_KERNEL, FRAME_USER, FRAME_SCRIPT,
						 FRAME_NOTE };

	assert_string_equal(names_of(w, noted),
			    "[off-cpu];vfs_read;stacks_intern;main;[truncated]");
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		assert_int_equal(w->frames.at[i]->kind, kinds[i]);
	assert_string_equal(module_path(w->frames.at[1]->module), "[kernel.kallsyms]");
	assert_string_equal(w->frames.at[3]->file, "app.py");
	assert_int_equal(w->frames.at[3]->line, 7);

	assert_int_equal(stacks_with_note(w->stacks, stack, "[off-cpu]"), noted);
	assert_int_equal(stacks_intern(w->stacks, &(struct raw_stack){}), NO_STACK);
	assert_string_equal(names_of(w, NO_STACK), "");
	assert_string_equal(names_of(w, stacks_with_note(w->stacks, NO_STACK, "[idle]")), "[idle]");
}

static void recycled_tables_never_fill_and_remember_what_lacked_names(void **state)
{
	__cleanup(string_vec_free) string_vec before = {}, after = {};
	struct workshop *w = *state;
	u64 inner, unnamed, overflowed;

	build_library(w, "lib.so", "inner", "");
	inner = LOAD_BASE + address_of(w, "lib.so", "inner");
	build_library(w, "stripped.so", "inner", "-fvisibility=hidden");
	unnamed = LOAD_BASE + address_of(w, "stripped.so", "inner");
	shell(w, "strip stripped.so");
	load(w, PID, "lib.so");
	load(w, PID + 1, "stripped.so");
	names_of(w, user_stack(w, PID + 1, &unnamed, 1));
	stacks_shortcomings(w->stacks, &before, &overflowed);
	assert_int_equal(before.len, 1);

	for (unsigned int line = 0; line < MAX_FRAMES + 1000; line++) {
		u32 frame = stacks_script_frame(w->stacks, "main", "app.py", line);

		stacks_intern(w->stacks,
			      &(struct raw_stack){ .len = 1, .frames = { { frame, RAW_PYTHON } } });
		if (stacks_want_sweep(w->stacks)) {
			stacks_begin_sweep(w->stacks);
			stacks_sweep(w->stacks);
		}
		if (line % 1009 == 0)
			assert_string_equal(names_of(w, user_stack(w, PID, &inner, 1)), "inner");
	}
	stacks_shortcomings(w->stacks, &after, &overflowed);
	assert_int_equal(overflowed, 0);
	assert_int_equal(after.len, 1);
	assert_string_equal(after.at[0], before.at[0]);
}

static void ids_are_equal_exactly_when_the_code_is(void **state)
{
	struct workshop *w = *state;
	struct mmap_event event;
	stack_id ids[4 * 4 * 4 * 4] = {}, highest = NO_STACK;
	u64 seed = 1;

	build_library(w, "lib.so", "inner", "");
	event = loading_of(w, PID, "lib.so");
	for (int round = 0; round < 5000; round++) {
		u64 code = random_below(&seed, ARRAY_SIZE(ids)), addresses[4];
		stack_id id;

		event.pid = PID + random_below(&seed, 4);
		event.start = LOAD_BASE + (random_below(&seed, 4) << 20);
		spaces_mmap(w->spaces, &event);
		for (int i = 0; i < 4; i++)
			addresses[i] = event.start + 1 + (code >> 2 * i & 3);
		id = user_stack(w, event.pid, addresses, 4);
		if (!ids[code])
			ids[code] = highest = highest ? highest + 1 : id;
		assert_int_equal(id, ids[code]);
	}
}

static void frames_of_any_type_keep_their_order(void **state)
{
	struct workshop *w = *state;
	struct raw_frame choices[4];
	const char *const names[] = { "schedule", "outer", "main", "?" };
	unsigned int seed = 1;

	build_library(w, "a.so", "inner", "");
	load(w, PID, "a.so");
	choices[0] = (struct raw_frame){ kernel_address(w, "schedule"), RAW_KERNEL };
	choices[1] = (struct raw_frame){ LOAD_BASE + address_of(w, "a.so", "outer"), RAW_NATIVE };
	choices[2] =
		(struct raw_frame){ stacks_script_frame(w->stacks, "main", "a.py", 1), RAW_PYTHON };
	/* The same number with another type is another frame. */
	choices[3] = (struct raw_frame){ choices[2].value, RAW_NATIVE };
	for (int round = 0; round < 2000; round++) {
		__cleanup(writer_free) struct writer expected = {};
		struct raw_stack raw;

		raw_stack_init(&raw, spaces_find(w->spaces, PID));
		for (int left = 1 + rand_r(&seed) % 5; left; left--) {
			int choice = rand_r(&seed) % 4;

			writer_printf(&expected, "%s%s", raw.len ? ";" : "", names[choice]);
			raw_stack_add(&raw, choices[choice]);
		}
		assert_string_equal(names_of(w, stacks_intern(w->stacks, &raw)),
				    writer_text(&expected));
	}
}

static void an_overlong_stack_is_cut_and_marked(void **state)
{
	const u64 addresses[STACK_MAX_FRAMES + 1] = {};
	struct workshop *w = *state;

	assert_null(strstr(names_of(w, user_stack(w, PID, addresses, STACK_MAX_FRAMES)), "trunc"));
	assert_contains(names_of(w, user_stack(w, PID, addresses, STACK_MAX_FRAMES + 1)),
			"?;[truncated]");
	assert_int_equal(w->frames.len, STACK_MAX_FRAMES + 1);
}

static void a_full_table_counts_what_it_turns_away(void **state)
{
	__cleanup(string_vec_free) string_vec lines = {};
	struct workshop *w = *state;
	stack_id first = user_stack(w, PID, (u64[]){ 0, 0 }, 2), last = NO_STACK;
	u64 overflowed;

	for (u64 i = 1; i < (1 << 20) + 99; i++)
		last = user_stack(w, PID, (u64[]){ i / 1024, i % 1024 }, 2);
	stacks_shortcomings(w->stacks, &lines, &overflowed);
	assert_int_equal(overflowed, 100);
	assert_string_equal(names_of(w, last), "[too many stacks]");
	assert_int_equal(user_stack(w, PID, (u64[]){ 0, 0 }, 2), first);
}

static void stray_addresses_leave_room_for_code(void **state)
{
	struct workshop *w = *state;

	for (u64 address = 0; address < MAX_UNMAPPED_FRAMES; address++)
		stack_at(w, PID, address);
	assert_string_equal(name_at(w, PID, MAX_UNMAPPED_FRAMES), "[unknown]");
	assert_string_equal(name_at(w, getpid(), (uintptr_t)stacks_intern), "stacks_intern");
}

static void the_kernel_and_its_file_give_the_same_names(void **state)
{
	struct workshop *w = *state;
	char *lines = (char *)shell(
		w, "sed -n '/ _stext$/,/ _etext$/p' /proc/kallsyms | awk 'NR %% 50 == 25'");
	size_t count = 0;

	for (char *line; (line = strsep(&lines, "\n")); count++) {
		u64 address = strtoull(line, NULL, 16), start;
		struct kernel_symbol symbol;

		assert_true(kallsyms_find_code(w->kallsyms, address + 1, &symbol));
		assert_string_equal(symbol.name, kallsyms_name(w->kallsyms, address + 1, &start));
		assert_int_equal(symbol.start, start);
		assert_null(symbol.module);
	}
	assert_true(count > 100);
	assert_string_equal(kernel_name(w, 0xffff800000000000), "?");
	assert_string_equal(shortcomings(w), "");
}

static void a_bpf_program_loaded_meanwhile_keeps_its_name_once_unloaded(void **state)
{
	const struct bpf_insn code[] = { { BPF_ALU64 | BPF_MOV }, { BPF_JMP | BPF_EXIT } };
	struct workshop *w = *state;
	u64 address = 0;
	struct bpf_prog_info info = { .nr_jited_ksyms = 1, .jited_ksyms = (uintptr_t)&address };
	stack_id stack;
	int program;

	skip_if_emulated("bpf");
	if (!streq(shell(w, "cat /proc/sys/net/core/bpf_jit_kallsyms 2>&1 || true"), "1")) {
		print_message("net.core.bpf_jit_kallsyms is not 1\n");
		skip();
	}
	assert_string_equal(kernel_name(w, kernel_address(w, "bpf_prog_put")), "bpf_prog_put");
	assert_string_equal(module_path(w->frames.at[0]->module), "[kernel.kallsyms]");
	program = bpf_prog_load(BPF_PROG_TYPE_SOCKET_FILTER, "latecomer", "GPL", code, 2, NULL);
	assert_int_equal(bpf_obj_get_info_by_fd(program, &info, &(u32){ sizeof(info) }), 0);
	stack = stacks_at(w->stacks, NULL, address);
	close(program);
	assert_contains(names_of(w, stack), "_latecomer");
	assert_string_equal(module_path(w->frames.at[0]->module), "[bpf]");
}

static void hidden_kernel_addresses_are_explained(void **state)
{
	struct workshop *w = *state;
	u64 address = kernel_address(w, "vfs_read");
	bool shown = strtoull(
		shell(w, "setpriv --reuid=%d grep -m1 ' vfs_read$' /proc/kallsyms", NOBODY), NULL,
		16);
	const char *name, *advice;

	assert_int_equal(seteuid(NOBODY), 0);
	name = kernel_name(w, address);
	advice = shortcomings(w);
	assert_int_equal(seteuid(0), 0);
	assert_string_equal(name, shown ? "vfs_read" : "?");
	assert_int_equal(!strstr(advice, "run as root"), shown);
	assert_null(strstr(shortcomings(w), "run as root"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		workshop_test(a_caller_is_looked_up_inside_its_call),
		workshop_test(the_parts_of_a_stack_come_in_order),
		workshop_test(recycled_tables_never_fill_and_remember_what_lacked_names),
		workshop_test(ids_are_equal_exactly_when_the_code_is),
		workshop_test(frames_of_any_type_keep_their_order),
		workshop_test(an_overlong_stack_is_cut_and_marked),
		workshop_test(a_full_table_counts_what_it_turns_away),
		workshop_test(stray_addresses_leave_room_for_code),
		workshop_test(the_kernel_and_its_file_give_the_same_names),
		workshop_test(a_bpf_program_loaded_meanwhile_keeps_its_name_once_unloaded),
		workshop_test(hidden_kernel_addresses_are_explained),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
