// SPDX-License-Identifier: GPL-2.0-only
/* arm64's decoder, which builds anywhere, on words that llvm-mc assembled. */
#include "unit.h"

#include "arch/arm64/instruction.c" /* NOLINT(bugprone-suspicious-include) */

#define AT 0x10000

static struct instruction decode(u32 word)
{
	struct instruction instruction;

	assert_true(arch_decode((const u8 *)&word, sizeof(word), AT, &instruction));
	return instruction;
}

static void kinds_and_targets_are_told(void **state)
{
	static const struct {
		u32 word;
		enum instruction_kind kind;
		int distance;
		bool refused;
	} cases[] = {
		{ 0xd65f03c0, INSTRUCTION_RETURN },
		{ 0xd65f0bff, INSTRUCTION_RETURN, .refused = true },	    /* retaa */
		{ 0xd61f0060, INSTRUCTION_INDIRECT_JUMP },		    /* br x3 */
		{ 0xd71f0864, INSTRUCTION_INDIRECT_JUMP, .refused = true }, /* braa x3, x4 */
		{ 0xd65f00a0, INSTRUCTION_INDIRECT_JUMP },		    /* ret x5 */
		{ 0xd63f0040, INSTRUCTION_CALL },			    /* blr x2 */
		{ 0x8b208821, INSTRUCTION_SUM }, /* add x1, x1, w0, sxtb #2 */
		{ 0xd4207d00, INSTRUCTION_TRAP, .refused = true },
		{ 0xd503201f, INSTRUCTION_FILLER },
		{ 0x17fffffe, INSTRUCTION_JUMP, -8 },
		{ 0x94000400, INSTRUCTION_CALL, 4096 },
		{ 0x54ffffed, INSTRUCTION_BRANCH, -4 },		    /* b.le */
		{ 0x35ffffa7, INSTRUCTION_BRANCH, -12 },	    /* cbnz w7 */
		{ 0xb647ff89, INSTRUCTION_BRANCH, -16 },	    /* tbz x9, #40 */
		{ 0xc85f7c20, INSTRUCTION_PLAIN, .refused = true }, /* ldxr x0, [x1] */
		{ 0xd53bd040, INSTRUCTION_PLAIN },		    /* mrs x0, tpidr_el0 */
		{ 0xd503233f, INSTRUCTION_PLAIN },		    /* paciasp */
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct instruction instruction = decode(cases[i].word);

		assert_int_equal(instruction.kind, cases[i].kind);
		assert_int_equal(instruction.target,
				 cases[i].distance ? AT + cases[i].distance : 0);
		assert_int_equal(arch_can_probe((const u8 *)&cases[i].word, 4), !cases[i].refused);
	}
	assert_int_equal(decode(0x58000080).data, AT + 16);
}

static void every_condition_is_that_of_the_manual(void **state)
{
	for (u64 flags = 0; flags < 16; flags++) {
		bool n = flags & 8, z = flags & 4, c = flags & 2, v = flags & 1;
		bool holds[] = { z, c, n, v, c && !z, n == v, n == v && !z };

		for (u32 code = 0; code < 2 * ARRAY_SIZE(holds); code++) {
			struct instruction branch = decode(0x54ffffe0 | code);

			assert_int_equal(jump_is_taken(&branch.condition, flags << 28),
					 holds[code / 2] != code % 2);
		}
	}
}

static void a_test_of_a_register_sees_only_its_own_bits(void **state)
{
	struct jump_condition cbnz_w7 = decode(0x35ffffa7).condition;
	struct jump_condition tbz_x9_40 = decode(0xb647ff89).condition;

	assert_string_equal(cbnz_w7.reg.operand, "%x7");
	assert_true(jump_is_taken(&cbnz_w7, 2));
	assert_false(jump_is_taken(&cbnz_w7, UINT64_C(1) << 32));
	assert_true(jump_is_taken(&tbz_x9_40, ~(UINT64_C(1) << 40)));
	assert_false(jump_is_taken(&tbz_x9_40, UINT64_C(1) << 40));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(kinds_and_targets_are_told),
		cmocka_unit_test(every_condition_is_that_of_the_manual),
		cmocka_unit_test(a_test_of_a_register_sees_only_its_own_bits),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
