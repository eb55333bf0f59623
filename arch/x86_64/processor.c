// SPDX-License-Identifier: GPL-2.0-only
#include <kscope/arch.h>

#define LINE_BYTES 64

u64 arch_reference_clock(void)
{
	return __builtin_ia32_rdtsc();
}

void arch_split_lock(void)
{
	_Alignas(LINE_BYTES) char lines[2 * LINE_BYTES] = {};

	asm volatile("lock incl (%0)" : : "r"(lines + LINE_BYTES - 2) : "memory", "cc");
}
