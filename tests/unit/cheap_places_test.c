// SPDX-License-Identifier: GPL-2.0-only
/* The places that stand in for entries and returns: in known code, and against the processor. */
#include "unit.h"

#ifdef __x86_64__
#include <asm/perf_regs.h>
#include <asm/processor-flags.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <x86intrin.h>

#include <kscope/memory.h>
#include <kscope/probes.h>
#include "arch/effect.h"

/*
 * Each function takes one argument. A row of `marks` gives a function and a place in it: ENTRY where
 * its argument is to be read, and RESULT wherever its result is.
 */
#define MARK(kind) "9: .pushsection .data.marks, \"aw\"; .quad 8b, 9b, " #kind "; .popsection;"
#define ENTRY MARK(0)
#define RESULT MARK(1)
#define FUNCTION(name, code)                                             \
	".type " #name ", @function; " #name ": 8: .cfi_startproc;" code \
	"; .cfi_endproc; .size " #name ", . - " #name ";"

/* clang-format off */
asm(".pushsection .data.marks, \"aw\"; .balign 8; marks: .popsection; .pushsection .text;"
FUNCTION(both_ways_return, "endbr64; mov %rdi, %rdx;" ENTRY "push %rbx; mov %rdi, %rbx; test $1, %dl;"
	RESULT "jz 1f; lea 16(%rbx), %rax; pop %rbx; ret; 1: pop %rbx; mov %rdx, %rax; sub $3, %rax; ret")
FUNCTION(leaves_a_frame, ENTRY "push %rbp; mov %rsp, %rbp; sub %rdi, %rsp; mov %rdi, %rax;"
	RESULT "jmp 1f; ud2; 1: leave; ret")
FUNCTION(changes_its_argument, ENTRY "inc %dil; push %rbx; mov %rdi, %rax; pop %rbx;" RESULT "ret")
FUNCTION(stores_first, ENTRY "mov %rdi, -8(%rsp); push %rbx; pop %rax;" RESULT "ret")
FUNCTION(changes_a_high_byte, ENTRY "push %rbx; pop %rbx; mov %rdi, %rax; jmp 1f; 1: mov $1, %ah;" RESULT "ret")
FUNCTION(has_an_unknown_instruction, ENTRY "push %rbx; pop %rbx; jmp 1f; 1: mul %rdi;" RESULT "ret")
FUNCTION(one_way_has_no_jump, ENTRY "push %rbx; mov %rdi, %rax; test $1, %al;" RESULT "jz 1f;"
	"xor %eax, %eax;" RESULT "mov %rax, %rdx; 1: pop %rbx; ret")
FUNCTION(one_way_has_a_call, ENTRY "push %rbx; mov %rdi, %rax; test $1, %al; jz 1f;"
	"call stores_first; 1: pop %rbx;" RESULT "ret")
FUNCTION(ends_in_a_loop, ENTRY "push %rbx; mov %rdi, %rax; 1: shr %rdi; jnz 1b; pop %rbx;" RESULT "ret")
FUNCTION(loops_in_its_opening, ENTRY "mov %rdi, %rax; 1: shr %rax; jnz 1b;" RESULT "ret")
FUNCTION(returns_from_its_opening, "mov %rdi, %rax; test $1, %al;" ENTRY "jz 1f; inc %eax;"
	"1: mov %rax, %rdx;" RESULT "ret")
FUNCTION(has_a_computed_jump, ENTRY "mov %rdi, %rax; test $1, %al; jz 2f; lea has_too_many_jumps(%rip), %rdx;"
	"add $1f - has_too_many_jumps, %rdx; jmp *%rdx; 2: jmp 1f; 1: nop;" RESULT "ret")
FUNCTION(has_too_many_jumps, ENTRY "push %rbx; mov %rdi, %rax; cmp $1, %al; jz 1f; cmp $2, %al; jz 1f;"
	"cmp $3, %al; jz 1f; cmp $4, %al; jz 1f; cmp $5, %al; jz 1f; 1: pop %rbx;" RESULT "ret")
FUNCTION(has_a_cold_part, ENTRY "push %rbx; mov %rdi, %rax; test $1, %al;"
	RESULT "jz has_a_cold_part.cold; 2: pop %rbx; ret")
".type has_a_cold_part.cold, @function; has_a_cold_part.cold: inc %eax;" RESULT "jmp 2b;"
".size has_a_cold_part.cold, . - has_a_cold_part.cold;"
".popsection; .pushsection .data.marks, \"aw\"; .quad 0, 0, 0; .popsection");
/* clang-format on */

typedef u64 called_fn(u64 first, u64 second);

extern const struct mark {
	called_fn *function;
	uintptr_t address;
	u64 is_result;
} marks[];

/* A loaded function, and its places by their addresses in this process. */
struct subject {
	called_fn *function;
	unsigned int nr_arguments;
	uintptr_t entry;
	result_place_vec results; /* with an address for a `file_offset` */
};

static struct subject subject_of(struct code_files *files, void *code, unsigned int nr_arguments)
{
	struct subject subject = { code, nr_arguments };
	struct function function = { "f", .is_start = true };
	struct link_map *map;
	const char *path;
	Dl_info info;

	assert_true(dladdr1(code, &info, (void **)&map, RTLD_DL_LINKMAP));
	path = *map->l_name ? map->l_name : "/proc/self/exe";
	function.file = code_files_add(files, open(path, O_RDONLY), path, CODE_LIBRARY);
	function.address = function.head = (uintptr_t)code - map->l_addr;
	assert_true(elf_code_offset(function.file->file, function.address, &function.file_offset));
	subject.entry = (uintptr_t)code + function_cheap_entry(files, &function, nr_arguments);
	function_find_results(files, &function, true, &subject.results);
	vec_for_each(place, &subject.results)
		place->file_offset += (uintptr_t)code - function.file_offset;
	return subject;
}

/* What the processor showed of one call, step by step. */
static struct {
	const struct subject *subject;
	u64 sp; /* at the entry; 0 before it */
	unsigned int nr_entries, nr_results, nr_early;
	u64 arguments[2], result;
	u64 before[EFFECT_NR_REGISTERS];
	uintptr_t misjudged; /* an instruction whose effect was another */
} stepped;

static void check_effect(const u64 *before, const u64 *after)
{
	struct effect effect;

	if (!arch_effect((const u8 *)before[PERF_REG_X86_IP], 15, &effect))
		return;
	effect.overwrites |= 1U << PERF_REG_X86_IP | 1U << PERF_REG_X86_FLAGS;
	for (unsigned int i = 0; i < EFFECT_NR_REGISTERS; i++) {
		u64 sum = before[effect.sum.perf_index] + effect.sum.addend;

		if (effect.assigns && effect.to == i ?
			    after[i] != sum :
			    !(effect.overwrites >> i & 1) && after[i] != before[i])
			stepped.misjudged = before[PERF_REG_X86_IP];
	}
}

static void take_step(int signal, siginfo_t *info, void *context)
{
	static const int order[] = { REG_RAX,
				     REG_RBX,
				     REG_RCX,
				     REG_RDX,
				     REG_RSI,
				     REG_RDI,
				     REG_RBP,
				     REG_RSP,
				     REG_RIP,
				     REG_EFL,
				     [PERF_REG_X86_R8] = REG_R8,
				     REG_R9,
				     REG_R10,
				     REG_R11,
				     REG_R12,
				     REG_R13,
				     REG_R14,
				     REG_R15 };
	greg_t *saved = ((ucontext_t *)context)->uc_mcontext.gregs;
	u64 now[EFFECT_NR_REGISTERS] = {}, ip = saved[REG_RIP], result, sp;

	for (size_t i = 0; i < ARRAY_SIZE(order); i++)
		now[i] = store_register_mask >> i & 1 ? saved[order[i]] : 0;
	if (stepped.sp)
		check_effect(stepped.before, now);
	else if (ip == (uintptr_t)stepped.subject->function)
		stepped.sp = saved[REG_RSP];
	memcpy(stepped.before, now, sizeof(now));
	if (ip == stepped.subject->entry && now[PERF_REG_X86_SP] == stepped.sp) {
		stepped.nr_entries++;
		stepped.arguments[0] = saved[REG_RDI];
		stepped.arguments[1] = saved[REG_RSI];
	}
	vec_for_each(place, &stepped.subject->results) {
		if (place->file_offset != ip ||
		    !result_place_read(place, UINT32_MAX, now, &result, &sp) || sp != stepped.sp)
			continue;
		stepped.nr_results++;
		stepped.nr_early += !!place->condition.truth;
		stepped.result = result;
	}
	if (stepped.sp && ip == *(const u64 *)stepped.sp && now[PERF_REG_X86_SP] == stepped.sp + 8)
		saved[REG_EFL] &= ~X86_EFLAGS_TF;
}

/* Each call passes one entry and one result, and they tell the truth. */
static u64 step_through(const struct subject *subject, u64 first, u64 second)
{
	u64 result;

	sigaction(SIGTRAP, &(struct sigaction){ .sa_sigaction = take_step, .sa_flags = SA_SIGINFO },
		  NULL);
	stepped = (typeof(stepped)){ subject };
	__writeeflags(__readeflags() | X86_EFLAGS_TF);
	asm volatile("" ::: "memory");
	result = subject->function(first, second);
	assert_int_equal(stepped.misjudged, 0);
	assert_int_equal(stepped.nr_entries, 1);
	assert_memory_equal(stepped.arguments, ((u64[]){ first, second }),
			    subject->nr_arguments * sizeof(u64));
	assert_int_equal(stepped.nr_results, 1);
	assert_int_equal(stepped.result, result);
	return result;
}

static void known_code_has_the_marked_places(void **state)
{
	__cleanup(code_files_free) struct code_files files;

	code_files_init(&files);
	for (const struct mark *mark = marks; mark->function;) {
		struct subject subject = subject_of(&files, mark->function, 1);
		size_t nr_marked = 0, nr_found = 0;

		assert_int_equal(subject.entry, mark->address);
		for (mark++; mark->is_result; mark++, nr_marked++)
			vec_for_each(place, &subject.results)
				nr_found += place->file_offset == mark->address;
		if (nr_found != nr_marked || subject.results.len != nr_marked)
			fail_msg("the function before mark %td has other results", mark - marks);
		for (u64 argument = 0; argument < 8; argument++)
			step_through(&subject, argument, 0);
		vec_free(&subject.results);
	}
}

static void the_places_in_libc_tell_what_its_calls_do(void **state)
{
	void *library = dlopen("libc.so.6", RTLD_NOW);
	void (*release)(void *) = dlsym(library, "free");
	__cleanup(code_files_free) struct code_files files;
	struct subject take, clear, resize, align;
	unsigned int nr_early = 0;

	code_files_init(&files);
	take = subject_of(&files, dlsym(library, "malloc"), 1);
	clear = subject_of(&files, dlsym(library, "calloc"), 2);
	resize = subject_of(&files, dlsym(library, "realloc"), 2);
	align = subject_of(&files, dlsym(library, "memalign"), 2);
	for (u64 size = 1; size < 1 << 20; size += size / 2 + 1) {
		u64 block = step_through(&take, size, 0);

		nr_early += stepped.nr_early;
		release((void *)step_through(&resize, block, size + 100));
		release((void *)step_through(&resize, 0, size));
		release((void *)step_through(&align, 64, size));
		release((void *)step_through(&clear, 1, size % 300));
	}
	assert_int_equal(step_through(&take, UINT64_MAX, 0), 0);
	assert_int_equal(step_through(&clear, UINT64_MAX, 2), 0);
	vec_free(&take.results);
	vec_free(&clear.results);
	vec_free(&resize.results);
	vec_free(&align.results);
	assert_true(nr_early > 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(known_code_has_the_marked_places),
		cmocka_unit_test(the_places_in_libc_tell_what_its_calls_do),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
#else
int main(void)
{
	puts("skipped: only x86-64 has cheaper places than the entry and the return");
	return 0;
}
#endif
