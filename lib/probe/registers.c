// SPDX-License-Identifier: GPL-2.0-only
#include "probe/registers.h"

u64 registers_mask(void)
{
	u64 mask = UINT64_C(1) << arch_return_value.perf_index;

	for (size_t i = 0; i < ARCH_NR_ARGUMENTS; i++)
		mask |= UINT64_C(1) << arch_arguments[i].perf_index;
	return mask;
}

/* The kernel dumps the mask's registers from its lowest bit up. */
unsigned int registers_position(const struct arch_register *reg)
{
	return __builtin_popcountll(registers_mask() & ((UINT64_C(1) << reg->perf_index) - 1));
}

unsigned int registers_pt_regs_offset(unsigned int position)
{
	for (size_t i = 0; i < ARCH_NR_ARGUMENTS; i++)
		if (registers_position(&arch_arguments[i]) == position)
			return arch_arguments[i].pt_regs_offset;
	return arch_return_value.pt_regs_offset;
}
