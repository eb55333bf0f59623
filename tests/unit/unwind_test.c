// SPDX-License-Identifier: GPL-2.0-only
/* The unwinder on samples of real programs, against libunwind and against known answers. */

#include <fcntl.h>
#include <sys/sendfile.h>

#include "arch/unwind.h"
#include "symbol/elf_file.h"
#include "stack_samples.h"
#include "unit.h"
#include "stack/spaces.h"
#include "symbol/module.h"

/* Those that may catch the kernel halfway through changing the registers for a signal. */
#define TORN_SAMPLES 3

struct function {
	u64 start, end;
};

/* A function of the program itself, whose code starts where field 26 of its stat file says. */
static struct function function_named(const struct sampled *run, const char *name)
{
	__autofree char *path = xasprintf("/proc/%d/stat", run->pid);
	__cleanup(fclosep) FILE *stat = fopen(path, "re");
	const struct mapping *mapping;
	GElf_Shdr header;
	GElf_Sym symbol;
	Elf_Data *data;
	u64 code = 0;
	Elf *elf;

	for (int field = 1; field < 26; field++)
		assert_int_equal(fscanf(stat, "%*s"), 0);
	assert_int_equal(fscanf(stat, "%lu", &code), 1);
	mapping = space_find(run->inputs.at[0].space, code);
	elf = module_elf(mapping->module);
	data = elf_getdata(elf_section_of_type(elf, SHT_SYMTAB, &header), NULL);
	for (int i = 0; gelf_getsym(data, i, &symbol); i++)
		if (streq(elf_strptr(elf, header.sh_link, symbol.st_name), name))
			return (struct function){ mapping->bias + symbol.st_value,
						  mapping->bias + symbol.st_value +
							  symbol.st_size };
	fail_msg("there is no %s", name);
	return (struct function){};
}

static size_t frames_in(const struct backtrace *trace, struct function function)
{
	size_t count = 0;

	for (size_t i = 0; i < trace->len; i++)
		count += trace->addresses[i] - !!i - function.start < function.end - function.start;
	return count;
}

/* Where libunwind gives up, all that it found must still be there. */
static void assert_agreement_but(struct sampled *run, size_t whole_percent, size_t exceptions)
{
	size_t nr_whole = 0;

	vec_for_each(input, &run->inputs) {
		struct backtrace ours = backtrace_of(run->unwinder, input), compared = ours;
		struct backtrace theirs = backtrace_by_libunwind(run, input);

		if (!theirs.whole) {
			compared.len = MIN(ours.len, theirs.len);
			compared.whole = false;
		}
		if (!backtraces_equal(&compared, &theirs)) {
			backtrace_print("kscope", input->space, &ours);
			backtrace_print("libunwind", input->space, &theirs);
			assert_int_not_equal(exceptions--, 0);
		}
		nr_whole += theirs.whole;
	}
	assert_in_range(100 * nr_whole / run->inputs.len, whole_percent, 100);
}

static void assert_agreement(struct sampled *run, size_t whole_percent)
{
	assert_agreement_but(run, whole_percent, 0);
}

/* The percentage of samples that have @name @times over, and are @whole or not. */
static size_t percent_with(struct sampled *run, const char *name, size_t times, bool whole)
{
	struct function function = function_named(run, name);
	size_t count = 0;

	vec_for_each(input, &run->inputs) {
		struct backtrace trace = backtrace_of(run->unwinder, input);

		count += trace.whole == whole && frames_in(&trace, function) == times;
	}
	return 100 * count / run->inputs.len;
}

static void a_deep_stack_has_every_frame(void **state)
{
	__autosampled struct sampled run;

	sampled_run(&run, COMMAND(KNOWN, "burn", "100000", "40"), MAIN_THREAD);
	assert_agreement(&run, 99);
	assert_in_range(percent_with(&run, "main", 1, true), 99, 100);
	assert_in_range(percent_with(&run, "descend", 40, true), 95, 100);
}

static void libc_and_the_vdso_agree_with_libunwind(void **state)
{
	__autosampled struct sampled run;
	size_t in_vdso = 0;

	sampled_run(&run, COMMAND(FRAMES, "libc"), MAIN_THREAD);
	assert_agreement(&run, 95);
	assert_in_range(percent_with(&run, "main", 1, true), 99, 100);
	vec_for_each(input, &run.inputs) {
		u64 pc = input->registers[arch_sample_index[ARCH_PC]];

		in_vdso += module_kind(space_find(input->space, pc)->module) == MODULE_VDSO;
	}
	assert_int_not_equal(in_vdso, 0);
}

static void python_agrees_with_libunwind(void **state)
{
	static const char script[] =
		"import json, re, decimal, zlib\n"
		"while True:\n"
		"    text = json.dumps(sorted(map(str, range(2000)), key=hash))\n"
		"    json.loads(re.sub('1(.)', lambda m: m[1], text))\n"
		"    zlib.compress(text.encode()), decimal.Decimal(2).sqrt()\n";
	__autosampled struct sampled run;

	sampled_run(&run, COMMAND("/usr/bin/python3", "-c", script), MAIN_THREAD);
	assert_agreement(&run, 90);
}

static void a_signal_handler_leads_to_what_it_interrupted(void **state)
{
	__autosampled struct sampled run;

	sampled_run(&run, COMMAND(FRAMES, "signal"), MAIN_THREAD);
	assert_agreement_but(&run, 95, TORN_SAMPLES);
	assert_in_range(percent_with(&run, "handler", 1, true), 50, 100);
	assert_in_range(percent_with(&run, "main", 1, true), 98, 100);
}

static void a_return_from_a_signal_leads_to_what_it_interrupted(void **state)
{
	__autosampled struct sampled run;

	/* A few samples catch the kernel halfway through changing the registers. */
	sampled_run(&run, COMMAND(FRAMES, "sigreturn"), MAIN_THREAD);
	assert_in_range(percent_with(&run, "main", 1, true), 96, 100);
}

static void a_handler_on_its_own_stack_is_cut_after_the_interrupted_frame(void **state)
{
	__autosampled struct sampled run;
	struct function handler;
	size_t count = 0, nr_right = 0;

	sampled_run(&run, COMMAND(FRAMES, "altstack"), MAIN_THREAD);
	handler = function_named(&run, "handler");
	vec_for_each(input, &run.inputs) {
		struct backtrace trace = backtrace_of(run.unwinder, input);
		const struct mapping *last =
			space_find(input->space, trace.addresses[trace.len - 1]);

		if (!frames_in(&trace, handler))
			continue;
		count++;
		/* After the handler come the trampoline and kill(). */
		nr_right += !trace.whole && trace.len >= 3 && last &&
			    strstr(module_path(last->module), "libc") &&
			    trace.addresses[trace.len - 3] - handler.start <=
				    handler.end - handler.start;
	}
	assert_in_range(count - nr_right, 0, TORN_SAMPLES);
	assert_in_range(count, run.inputs.len / 2, run.inputs.len);
}

static void threads_end_at_their_entry_point(void **state)
{
	__autosampled struct sampled run;

	sampled_run(&run, COMMAND(FRAMES, "threads"), ALL_THREADS);
	assert_agreement(&run, 99);
	assert_in_range(percent_with(&run, "spin_for_ever", 1, true), 99, 100);
}

static void time_in_clone_belongs_to_its_caller(void **state)
{
	__autosampled struct sampled run;
	struct function caller;
	size_t rescued = 0;

	sampled_run(&run, COMMAND(FRAMES, "clones"), MAIN_THREAD);
	assert_agreement(&run, 10);
	caller = function_named(&run, "clones");
	vec_for_each(input, &run.inputs) {
		struct backtrace trace = backtrace_of(run.unwinder, input);

		rescued += trace.whole && frames_in(&trace, caller) &&
			   !backtrace_by_libunwind(&run, input).whole;
	}
	if (ARCH_PC == ARCH_RA)
		assert_in_range(rescued, run.inputs.len / 50, run.inputs.len);
}

static void generated_code_is_crossed_by_its_frame_pointer(void **state)
{
	__autosampled struct sampled run;

	sampled_run(&run, COMMAND(FRAMES, "generated"), MAIN_THREAD);
	assert_in_range(percent_with(&run, "generated", 1, true), 98, 100);
	assert_in_range(percent_with(&run, "main", 1, true), 98, 100);
}

static void a_short_copy_or_array_gives_a_prefix_marked_as_cut(void **state)
{
	__autosampled struct sampled run;
	struct backtrace full, part;
	struct unwind_input input;

	sampled_run(&run, COMMAND(FRAMES, "signal"), MAIN_THREAD);
	for (size_t i = 0, left = 5; left; i++) {
		assert_in_range(i, 0, run.inputs.len - 1);
		input = run.inputs.at[i];
		full = backtrace_of(run.unwinder, &input);
		if (!full.whole)
			continue;
		left--;
		for (size_t max = 0; max <= full.len; max++) {
			assert_int_equal(
				unwind(run.unwinder, &input, part.addresses, max, &part.whole),
				max);
			assert_int_equal(part.whole, max == full.len);
		}
		for (input.stack_bytes = 0; input.stack_bytes < run.inputs.at[i].stack_bytes;
		     input.stack_bytes += 5) {
			/* A block of its own, so that the sanitizer sees a read beyond it. */
			__autofree void *copy = xcalloc(1, input.stack_bytes ?: 1);

			input.stack = memcpy(copy, run.inputs.at[i].stack, input.stack_bytes);
			part = backtrace_of(run.unwinder, &input);
			assert_in_range(part.len, 1, full.len);
			assert_memory_equal(part.addresses, full.addresses, part.len * sizeof(u64));
			assert_int_equal(part.whole, part.len == full.len);
		}
	}
}

static void new_code_at_an_old_address_gets_new_rules(void **state)
{
	__autosampled struct sampled run;
	struct unwind_input input;
	struct function hot;
	size_t i = 0;

	sampled_run(&run, COMMAND(KNOWN, "burn", "100000", "3"), MAIN_THREAD);
	hot = function_named(&run, "hot");
	do
		input = run.inputs.at[i++];
	while (input.registers[arch_sample_index[ARCH_PC]] - hot.start >= hot.end - hot.start);
	assert_true(backtrace_of(run.unwinder, &input).whole);

	spaces_exec(run.spaces, run.pid);
	input.space = spaces_find(run.spaces, run.pid);
	assert_false(backtrace_of(run.unwinder, &input).whole);
	spaces_load(run.spaces, run.pid);
	input.space = spaces_find(run.spaces, run.pid);
	assert_true(backtrace_of(run.unwinder, &input).whole);
}

/* Mostly words that lead somewhere: into code, or back into the stack. */
static u64 plausible_word(u64 *seed, const struct backtrace *real, u64 sp, size_t stack_bytes)
{
	u64 code = real->addresses[random_below(seed, real->len)];

	switch (random_below(seed, 8)) {
	case 0:
		return random_next(seed);
	case 1:
		return random_below(seed, 3) - 1;
	case 2 ... 3:
		return sp + (random_below(seed, stack_bytes + 128) & -8) - 64;
	case 4:
		return code + random_below(seed, 8192) - 4096;
	default:
		return code - random_below(seed, 2);
	}
}

static void garbage_ends_the_walk_within_the_copy(void **state)
{
	__autosampled struct sampled run;
	size_t nr_long = 0;
	u64 seed = 1;

	sampled_run(&run, COMMAND(FRAMES, "signal"), MAIN_THREAD);
	for (int round = 0; round < 20000; round++) {
		struct unwind_input input = run.inputs.at[round % run.inputs.len];
		struct backtrace real = backtrace_of(run.unwinder, &input), trace;
		size_t words = random_below(&seed, 200) + 1;
		__autofree u64 *stack = xcalloc(words, sizeof(u64));
		u64 sp = round % 16 ? 0x7ffc00000000 : -random_below(&seed, 1024);
		u64 registers[ARCH_NR_REGISTERS];

		for (size_t i = 0; i < words; i++)
			stack[i] = plausible_word(&seed, &real, sp, words * sizeof(u64));
		for (size_t i = 0; i < ARCH_NR_REGISTERS; i++)
			registers[i] = plausible_word(&seed, &real, sp, words * sizeof(u64));
		registers[arch_sample_index[ARCH_SP]] = sp;
		input = (struct unwind_input){ input.space, registers, stack, words * sizeof(u64) };

		trace = backtrace_of(run.unwinder, &input);
		assert_in_range(trace.len, 1, words + 2);
		nr_long += trace.len >= 3;
	}
	/* Or the garbage would test nothing. How far the longest walk gets is chance. */
	assert_in_range(nr_long, 200, 20000);
}

/* Maps a copy of @original's file, with some bytes of its CFI changed, in its place. */
static void map_corrupt_copy(struct spaces *spaces, pid_t pid, const struct mapping *original,
			     char *path, u64 *seed)
{
	__autoclose int fd = mkstemp(path);
	__autoclose int source = open(module_path(original->module), O_RDONLY | O_CLOEXEC);
	Elf *elf = module_elf(original->module);
	struct stat status;
	GElf_Shdr cfi;

	assert_true(sendfile(fd, source, NULL, INT_MAX) > 0);
	assert_non_null(elf_section_named(
		elf, random_below(seed, 8) ? ".eh_frame" : ".eh_frame_hdr", &cfi));
	for (u64 left = 1 + random_below(seed, 12); left; left--)
		assert_int_equal(pwrite(fd, &(u8){ random_next(seed) }, 1,
					cfi.sh_offset + random_below(seed, cfi.sh_size)),
				 1);
	fstat(fd, &status);
	spaces_mmap(spaces,
		    &(struct mmap_event){ pid, original->start, original->end - original->start,
					  original->file_offset, path, .device = status.st_dev,
					  .inode = status.st_ino });
}

static void corrupt_cfi_costs_only_frames(void **state)
{
	__autosampled struct sampled run;
	size_t outcomes[2] = {};
	const struct mapping *program;
	u64 seed = 2;

	sampled_run(&run, COMMAND(FRAMES, "signal"), MAIN_THREAD);
	program = space_find(run.inputs.at[0].space, function_named(&run, "main").start);
	for (int round = 0; round < 300; round++) {
		char path[] = "/tmp/kscope-unwind-XXXXXX";
		struct spaces *spaces = spaces_new(NULL);
		struct unwinder *unwinder = unwinder_new();
		struct unwind_input input = run.inputs.at[round];

		spaces_load(spaces, run.pid);
		map_corrupt_copy(spaces, run.pid, program, path, &seed);
		input.space = spaces_find(spaces, run.pid);
		outcomes[backtrace_of(unwinder, &input).whole]++;
		unlink(path);
		unwinder_free(unwinder);
		spaces_free(spaces);
	}
	assert_in_range(outcomes[false], 10, 290);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_deep_stack_has_every_frame),
		cmocka_unit_test(libc_and_the_vdso_agree_with_libunwind),
		cmocka_unit_test(python_agrees_with_libunwind),
		cmocka_unit_test(a_signal_handler_leads_to_what_it_interrupted),
		cmocka_unit_test(a_return_from_a_signal_leads_to_what_it_interrupted),
		cmocka_unit_test(a_handler_on_its_own_stack_is_cut_after_the_interrupted_frame),
		cmocka_unit_test(threads_end_at_their_entry_point),
		cmocka_unit_test(time_in_clone_belongs_to_its_caller),
		cmocka_unit_test(generated_code_is_crossed_by_its_frame_pointer),
		cmocka_unit_test(a_short_copy_or_array_gives_a_prefix_marked_as_cut),
		cmocka_unit_test(new_code_at_an_old_address_gets_new_rules),
		cmocka_unit_test(garbage_ends_the_walk_within_the_copy),
		cmocka_unit_test(corrupt_cfi_costs_only_frames),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
