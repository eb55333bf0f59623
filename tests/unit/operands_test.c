// SPDX-License-Identifier: GPL-2.0-only
/* The operands of static probes, in the syntax of both processors. */
#include "unit.h"

#include "probe/fetch.h"

/* The other processor's parser too. */
#define arch_parse_operand other_parse_operand
#define arch_register_offset other_register_offset
bool other_parse_operand(const char *text, struct operand *operand);
int other_register_offset(const char *name);
#ifdef __x86_64__
#include "arch/arm64/operands.c" /* NOLINT(bugprone-suspicious-include) */
#define parse_x86 arch_parse_operand
#define parse_arm64 other_parse_operand
#else
#include "arch/x86_64/operands.c" /* NOLINT(bugprone-suspicious-include) */
#define parse_x86 other_parse_operand
#define parse_arm64 arch_parse_operand
#endif
#undef arch_parse_operand
#undef arch_register_offset

#include <asm/ptrace.h>

struct example {
	const char *operand;
	const char *fetch; /* with every symbol at 0; NULL if it is refused */
	const char *symbol;
};

static void check(bool (*parse)(const char *, struct operand *), const struct example *example)
{
	for (; example->operand; example++) {
		struct operand operand;
		bool parsed = parse(example->operand, &operand);
		__autofree char *fetch = parsed ? fetch_from_operand(&operand) : NULL;

		assert_string_equal(fetch ?: example->operand, example->fetch ?: example->operand);
		assert_int_equal(parsed, example->fetch != NULL);
		if (parsed)
			assert_string_equal(operand.symbol, example->symbol ?: "");
	}
}

static void x86_operands_become_fetches(void **state)
{
	check(parse_x86, (const struct example[]){
				 { "%rdi", "%di" },
				 { "%sil", "%si" },
				 { "%r10d", "%r10" },
				 { "%dh", "high:%dx" },
				 { "$-5", "\\-5" },
				 { "$table+8", "\\8", "table" },
				 { "(%rax)", "+0(%ax)" },
				 { "-0x14(%rbp)", "-20(%bp)" },
				 { "8(%rdi,%r8,4)", "+8(%di,%r8,2)" },
				 { "(%rdi,%rsi)", "+0(%di,%si,0)" },
				 { "table(,%rsi,8)", "+0(\\0,%si,3)", "table" },
				 { "count.0(%rip)", "@+0", "count.0" },
				 { "16+table(%rip)", "@+16", "table" },
				 { "table-4(%rip)", "@+-4", "table" },
				 { "%fs:4+own@tpoff", "fs:+4(\\0)", "own" },
				 { "%xmm0" },
				 { "%gs:8" },
				 { "(%eax)" },
				 { "8(%rip)" },
				 { "(%rax,%rbx,3)" },
				 { "a-b(%rip)" },
				 { "a@GOTPCREL(%rip)" },
				 { "" },
				 {},
			 });
}

static void arm64_operands_become_fetches(void **state)
{
	check(parse_arm64, (const struct example[]){
				   { "x0", "%x0" },
				   { "w19", "%x19" },
				   { "sp", "%sp" },
				   { "xzr", "\\0" },
				   { "-7", "\\-7" },
				   { "#12", "\\12" },
				   { "[x2]", "+0(%x2)" },
				   { "[sp, 28]", "+28(%sp)" },
				   { "[x29, #-16]", "-16(%x29)" },
				   { "[x0, x1]", "+0(%x0,%x1,0)" },
				   { "[x0, x1, lsl 3]", "+0(%x0,%x1,3)" },
				   { "[x0, w1, sxtw #2]", "+0(%x0,%x1,2,s32)" },
				   { "[x0, w1, uxtw]", "+0(%x0,%x1,0,u32)" },
				   { "[x3, #:lo12:level+4]", "+4(%x3)", "level" },
				   { "v0" },
				   { "x31" },
				   { "[x0, 8]!" },
				   { "[x0, x1, lsl 9]" },
				   {},
			   });
}

static void registers_are_where_the_kernel_keeps_them(void **state)
{
#ifdef __x86_64__
	assert_int_equal(arch_register_offset("r15"), offsetof(struct pt_regs, r15));
	assert_int_equal(arch_register_offset("bx"), offsetof(struct pt_regs, rbx));
	assert_int_equal(arch_register_offset("di"), offsetof(struct pt_regs, rdi));
	assert_int_equal(arch_register_offset("flags"), offsetof(struct pt_regs, eflags));
	assert_int_equal(arch_register_offset("sp"), offsetof(struct pt_regs, rsp));
#else
	assert_int_equal(arch_register_offset("x30"), offsetof(struct user_pt_regs, regs[30]));
	assert_int_equal(arch_register_offset("sp"), offsetof(struct user_pt_regs, sp));
#endif
	assert_int_equal(arch_register_offset("nonsense"), -1);
}

static void nested_loads_go_from_the_inside_out(void **state)
{
	struct relay_fetch fetch;

	assert_true(fetch_parse("+4(-8(@+4200)):s16", 4096, &fetch));
	assert_int_equal(fetch.depth, 3);
	assert_memory_equal(fetch.offsets, ((s64[]){ 104, -8, 4 }), sizeof(fetch.offsets));
	assert_int_equal(fetch.value_size, -2);
	assert_false(fetch_parse("+0(+0(+0($stack1)))", 0, &fetch));
	assert_false(fetch_parse("+0(%sp", 0, &fetch));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(x86_operands_become_fetches),
		cmocka_unit_test(arm64_operands_become_fetches),
		cmocka_unit_test(registers_are_where_the_kernel_keeps_them),
		cmocka_unit_test(nested_loads_go_from_the_inside_out),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
