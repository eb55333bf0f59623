// SPDX-License-Identifier: GPL-2.0-only
#include "arch/call.h"

#include <asm/ptrace.h>

const unsigned int arch_pt_regs_pc = offsetof(struct pt_regs, rip);
const unsigned int arch_pt_regs_link = offsetof(struct pt_regs, rsp);
const unsigned int arch_pt_regs_sp = offsetof(struct pt_regs, rsp);

const char arch_link_operand[] = "+0(%sp)", arch_used_link_operand[] = "-8(%sp)";

const struct probe_register arch_goroutine = { "%r14", offsetof(struct pt_regs, r14) };
const struct probe_register arch_preserved[] = {
	{ "%bx", offsetof(struct pt_regs, rbx) },
	{ "%bp", offsetof(struct pt_regs, rbp) },
	{ "%r12", offsetof(struct pt_regs, r12) },
	{ "%r13", offsetof(struct pt_regs, r13) },
};

const struct arch_dumped_register arch_dumped_registers[] = {
	{ "rdi", "%di" }, { "rsi", "%si" }, { "rdx", "%dx" }, { "rcx", "%cx" }, { "r8", "%r8" },
	{ "r9", "%r9" },  { "rax", "%ax" }, { "rsp", "%sp" }, { "rbp", "%bp" }, {},
};

u64 arch_entry_return_address(const u64 *registers, const void *stack, size_t stack_bytes)
{
	return stack_bytes < sizeof(u64) ? 0 : *(const u64 *)stack;
}

/* The length of "ff /2" with this ModRM byte and, if that asks for one, this SIB byte. */
static size_t indirect_call_bytes(u8 modrm, u8 sib)
{
	u8 mode = modrm >> 6;
	bool has_sib = mode != 3 && (modrm & 7) == 4;
	bool far = mode == 2 || (mode == 0 && ((has_sib ? sib : modrm) & 7) == 5);

	return 2 + has_sib + (far ? 4 : mode == 1);
}

bool arch_ends_in_call(const u8 *code)
{
	for (size_t len = 2; len <= ARCH_CALL_MAX_BYTES; len++) {
		const u8 *at = code + ARCH_CALL_MAX_BYTES - len;

		if (at[0] == 0xe8 && len == 5)
			return true;
		if (at[0] == 0xff && (at[1] & 0x38) == 0x10 &&
		    indirect_call_bytes(at[1], len > 2 ? at[2] : 0) == len)
			return true;
	}
	return false;
}

struct opcode {
	const char *bytes;
	size_t operand_bytes;
};

/* The length of the instruction at @code if it is one of @opcodes, which end with {}; else 0. */
static size_t length_if_among(const u8 *code, const struct opcode *opcodes)
{
	for (; opcodes->bytes; opcodes++)
		if (!memcmp(code, opcodes->bytes, strlen(opcodes->bytes)))
			return strlen(opcodes->bytes) + opcodes->operand_bytes;
	return 0;
}

size_t arch_go_check_bytes(const u8 *code)
{
	/* A large frame's end is worked out in r12. */
	static const struct opcode frame_end[] = {
		{ "\x4c\x8d\x64\x24", 1 }, /* lea r12, [rsp - N] */
		{ "\x4c\x8d\xa4\x24", 4 },
		{ "\x49\x89\xe4\x49\x81\xec", 4 }, /* mov r12, rsp; sub r12, N */
		{},
	};
	/* cmp rsp or r12, [r14 + the guard's offset] */
	static const struct opcode cmp[] = { { "\x49\x3b\x66", 1 }, { "\x4d\x3b\x66", 1 }, {} };
	static const struct opcode jb[] = { { "\x72", 1 }, { "\x0f\x82", 4 }, {} };
	static const struct opcode jbe[] = { { "\x76", 1 }, { "\x0f\x86", 4 }, {} };
	size_t at = length_if_among(code, frame_end), compare_bytes, jump_bytes;

	at += length_if_among(code + at, jb);
	compare_bytes = length_if_among(code + at, cmp);
	jump_bytes = length_if_among(code + at + compare_bytes, jbe);
	return compare_bytes && jump_bytes ? at + compare_bytes + jump_bytes : 0;
}
