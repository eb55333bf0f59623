// SPDX-License-Identifier: GPL-2.0-only
#include "arch/call.h"

#include "arch/unwind.h"

#define INSTRUCTION_BYTES 4

/* struct pt_regs has x0 to x30, sp and pc, in the order of their DWARF numbers. */
const unsigned int arch_pt_regs_pc = ARCH_PC * sizeof(u64);
const unsigned int arch_pt_regs_link = ARCH_RA * sizeof(u64);
const unsigned int arch_pt_regs_sp = ARCH_SP * sizeof(u64);

const char arch_link_operand[] = "%x30", arch_used_link_operand[] = "%x30";

const struct probe_register arch_goroutine = { "%x28", 28 * sizeof(u64) };
const struct probe_register arch_preserved[] = {
	{ "%x19", 19 * sizeof(u64) },
	{ "%x20", 20 * sizeof(u64) },
	{ "%x21", 21 * sizeof(u64) },
	{ "%x29", 29 * sizeof(u64) },
};

const struct arch_dumped_register arch_dumped_registers[] = {
	{ "x0", "%x0" },   { "x1", "%x1" },   { "x2", "%x2" }, { "x3", "%x3" },
	{ "x4", "%x4" },   { "x5", "%x5" },   { "x6", "%x6" }, { "x7", "%x7" },
	{ "x29", "%x29" }, { "x30", "%x30" }, { "sp", "%sp" }, {},
};

u64 arch_entry_return_address(const u64 *registers, const void *stack, size_t stack_bytes)
{
	return arch_code_address(registers[arch_sample_index[ARCH_RA]]);
}

static u32 instruction_at(const u8 *code)
{
	u32 instruction;

	memcpy(&instruction, code, sizeof(instruction));
	return instruction;
}

bool arch_ends_in_call(const u8 *code)
{
	u32 instruction = instruction_at(code + ARCH_CALL_MAX_BYTES - INSTRUCTION_BYTES);

	/* bl; blr, with or without authentication */
	return (instruction & 0xfc000000) == 0x94000000 || (instruction & 0xfefff000) == 0xd63f0000;
}

size_t arch_go_check_bytes(const u8 *code)
{
	return 0;
}
