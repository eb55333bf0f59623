// SPDX-License-Identifier: GPL-2.0-only
#include "probe/registers.h"

#include "arch/arch.h"

const struct call_registers *call_registers_of(const char *machine)
{
	static const struct call_registers x86_64 = { { 5, 4, 3, 2, 16, 17 }, 0 };
	static const struct call_registers arm64 = { { 0, 1, 2, 3, 4, 5 }, 0 };

	machine = machine ?: ARCH_MACHINE;
	return streq(machine, "x86_64") ? &x86_64 : streq(machine, "aarch64") ? &arm64 : NULL;
}

u64 call_registers_mask(const struct call_registers *call)
{
	u64 mask = UINT64_C(1) << call->result;

	for (size_t i = 0; i < ARCH_NR_ARGUMENTS; i++)
		mask |= UINT64_C(1) << call->arguments[i];
	return mask;
}

u64 registers_mask(void)
{
	return call_registers_mask(call_registers_of(NULL));
}

unsigned int registers_position(const struct arch_register *reg)
{
	return registers_place(registers_mask(), reg->perf_index);
}

unsigned int registers_pt_regs_offset(unsigned int position)
{
	for (size_t i = 0; i < ARCH_NR_ARGUMENTS; i++)
		if (registers_position(&arch_arguments[i]) == position)
			return arch_arguments[i].pt_regs_offset;
	return arch_return_value.pt_regs_offset;
}
