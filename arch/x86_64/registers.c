// SPDX-License-Identifier: GPL-2.0-only
#include <asm/perf_regs.h>
#include <asm/ptrace.h>

#include <kscope/arch.h>

#define REGISTER(perf, member)                                        \
	{                                                             \
		PERF_REG_X86_##perf, offsetof(struct pt_regs, member) \
	}

const struct arch_register arch_arguments[ARCH_NR_ARGUMENTS] = {
	REGISTER(DI, rdi), REGISTER(SI, rsi), REGISTER(DX, rdx),
	REGISTER(CX, rcx), REGISTER(R8, r8),  REGISTER(R9, r9),
};

const struct arch_register arch_return_value = REGISTER(AX, rax);

const char *arch_register_name(unsigned int perf_index)
{
	static const char *const names[PERF_REG_X86_64_MAX] = {
		"ax", "bx", "cx", "dx", "si", "di", "bp",  "sp",  "ip",	 "flags", "cs",	 "ss",
		"ds", "es", "fs", "gs", "r8", "r9", "r10", "r11", "r12", "r13",	  "r14", "r15",
	};

	return perf_index < ARRAY_SIZE(names) ? names[perf_index] : NULL;
}
