// SPDX-License-Identifier: GPL-2.0-only
/* A file whose names and call frame information are too large to be read whole. */
#include "workshop.h"

#include <fcntl.h>

#include "stack/space.h"
#include "symbol/elf_file.h"
#include "symbol/module.h"
#include "symbol/module_names.h"
#include "symbol/module_private.h"
#include "unwind/unwind_cfi.h"

#define PID ABSENT_PID
#define NR_FUNCTIONS 15000
/* Each is followed by as many bytes that belong to no function. */
#define FUNCTION_BYTES 8
#define LONG_EVERY 1000
#define NO_ROW (-1)

static char *name_of(int number)
{
	return xasprintf("function_%0*d", number % LONG_EVERY ? 100 : 3000, number);
}

/* Function N has a frame of 16 * (N + 1) bytes. Some have a long FDE, and some another CIE. */
static void write_source(void)
{
	__cleanup(writer_free) struct writer text = {};

	writer_string(&text, ".text\n");
	for (int i = 0; i < NR_FUNCTIONS; i++) {
		__autofree char *name = name_of(i);

		writer_printf(&text, ".globl %s, __%d; __%d: %s: .cfi_startproc\n", name, i, i,
			      name);
		if (i % 3 == 0)
			writer_string(&text, ".cfi_signal_frame\n");
		if (i % LONG_EVERY == 0)
			writer_string(&text, ".rept 500; .cfi_escape 0; .endr\n");
		writer_printf(&text, ".skip 4; .cfi_def_cfa_offset %d; .skip 4; .cfi_endproc\n",
			      16 * (i + 1));
		writer_printf(&text, ".size %s, 8; .size __%d, 8; .skip 8\n", name, i);
	}
	write_file("large.s", writer_text(&text));
}

/* Returns the address of its first function. */
static u64 build(struct workshop *w, const char *flags)
{
	write_source();
	shell(w, "cc -shared -nostdlib %s large.s -o large.so", flags);
	load(w, PID, "large.so");
	return strtoull(shell(w, "nm -D large.so | grep ' __0$'"), NULL, 16);
}

static u64 start_of(u64 first, u64 number)
{
	return first + number * 2 * FUNCTION_BYTES;
}

static struct module *module_at(struct workshop *w, u64 address)
{
	return space_find(spaces_find(w->spaces, PID), LOAD_BASE + address)->module;
}

static s64 frame_bytes(struct cfi_tables *tables, struct module *module, u64 address, bool *signal)
{
	__autofree Dwarf_Frame *row = cfi_eh_frame_row(tables, module, address);
	Dwarf_Op *cfa;
	size_t nr_ops;

	if (!row || dwarf_frame_cfa(row, &cfa, &nr_ops) || nr_ops != 1)
		return NO_ROW;
	dwarf_frame_info(row, NULL, NULL, signal);
	return cfa->number2;
}

static void assert_name(struct workshop *w, u64 first, int number)
{
	__autofree char *name = name_of(number);

	assert_string_equal(name_at(w, PID, LOAD_BASE + start_of(first, number)), name);
}

static void each_function_has_its_own_rows(void **state)
{
	__cleanup(cfi_tables_free) struct cfi_tables tables;
	struct workshop *w = *state;
	u64 first = build(w, "");
	struct module *module = module_at(w, first);
	bool signal = false;

	cfi_tables_init(&tables);
	for (u64 i = 0; i < NR_FUNCTIONS; i++) {
		u64 number = i * 7919 % NR_FUNCTIONS, start = start_of(first, number);

		assert_in_range(frame_bytes(&tables, module, start, &signal), 0, 8);
		assert_int_equal(frame_bytes(&tables, module, start + 7, &signal),
				 16 * (number + 1));
		assert_int_equal(signal, number % 3 == 0);
		assert_int_equal(frame_bytes(&tables, module, start + 8, &signal), NO_ROW);
	}
	assert_int_equal(frame_bytes(&tables, module, first - 1, &signal), NO_ROW);
}

static void corrupt_entries_cost_only_their_rows(void **state)
{
	__cleanup(cfi_tables_free) struct cfi_tables tables;
	struct workshop *w = *state;
	u64 first = build(w, ""), seed = 1;
	struct module *module = module_at(w, first);
	__autoclose int fd = open("large.so", O_WRONLY | O_CLOEXEC);
	size_t nr_right = 0;
	GElf_Shdr cfi;
	bool signal = false;

	cfi_tables_init(&tables);
	assert_non_null(elf_section_named(module_elf(module), ".eh_frame", &cfi));
	/* The CIEs are near its start. */
	for (int i = 0; i < 3000; i++)
		assert_int_equal(
			pwrite(fd, &(u8){ random_next(&seed) }, 1,
			       cfi.sh_offset + 1024 + random_below(&seed, cfi.sh_size - 1024)),
			1);
	for (s64 i = 0; i < NR_FUNCTIONS; i++)
		nr_right += frame_bytes(&tables, module, start_of(first, i) + 7, &signal) ==
			    16 * (i + 1);
	assert_in_range(nr_right, NR_FUNCTIONS - 3000, NR_FUNCTIONS - 1000);
}

static void only_the_names_that_are_needed_are_held(void **state)
{
	struct workshop *w = *state;
	u64 first = build(w, "-s");
	size_t few_bytes;

	assert_name(w, first, 1);
	few_bytes = module_symbol_bytes(module_at(w, first));
	for (int i = 0; i < NR_FUNCTIONS; i++)
		assert_name(w, first, i);
	assert_true(module_symbol_bytes(module_at(w, first)) > few_bytes + 100UL * NR_FUNCTIONS);
	assert_string_equal(shortcomings(w), "");
}

static void an_overwritten_file_lends_no_new_names(void **state)
{
	struct workshop *w = *state;
	u64 first = build(w, "-s -Wl,--build-id=none");

	assert_name(w, first, 1);
	shell(w, "sed s/function_/imposter_/g large.so >other.so && cat other.so >large.so");
	assert_string_equal(name_at(w, PID, LOAD_BASE + start_of(first, 2)), "?");
	assert_contains(shortcomings(w), "/large.so: overwritten during the run");
}

static void dwarf_is_read_only_for_a_function_that_lost_its_symbol(void **state)
{
	struct workshop *w = *state;
	u64 lost, gap;

	write_file("gap.c", "static void local(void) {}\n"
			    "__asm__(\".skip 16\");\n"
			    "void lost(void) { local(); }\n");
	shell(w,
	      "cc -g -fno-toplevel-reorder -fvisibility=hidden -shared -nostdlib gap.c -o gap.so");
	lost = address_of(w, "gap.so", "lost");
	gap = lost - 8;
	shell(w, "objcopy -N lost gap.so");
	load(w, PID, "gap.so");
	assert_string_equal(name_at(w, PID, LOAD_BASE + gap), "?");
	assert_null(module_at(w, gap)->sources);
	assert_string_equal(name_at(w, PID, LOAD_BASE + lost), "lost");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		workshop_test(each_function_has_its_own_rows),
		workshop_test(corrupt_entries_cost_only_their_rows),
		workshop_test(only_the_names_that_are_needed_are_held),
		workshop_test(an_overwritten_file_lends_no_new_names),
		workshop_test(dwarf_is_read_only_for_a_function_that_lost_its_symbol),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
