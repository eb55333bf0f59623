/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The registers behind a probe's arg1 to arg6 and retval. A sample carries all of them or none, so
 * each has a fixed position in the kernel's dump: the `offset` of its EXPR_REGISTER variable.
 */
#pragma once

#include <kscope/arch.h>

/* Their bits in perf's masks. */
struct call_registers {
	u8 arguments[ARCH_NR_ARGUMENTS], result;
};

/* Those of @machine, as uname has it, or of this one for NULL. NULL if they are unknown. */
const struct call_registers *call_registers_of(const char *machine);
u64 call_registers_mask(const struct call_registers *call);

/* The kernel dumps the registers of a mask from its lowest bit up. */
static inline unsigned int registers_place(u64 mask, unsigned int perf_index)
{
	return __builtin_popcountll(mask & ((UINT64_C(1) << perf_index) - 1));
}

/* For perf_event_attr.sample_regs_intr. */
u64 registers_mask(void);

unsigned int registers_position(const struct arch_register *reg);
/* Where struct pt_regs keeps the register at @position, in bytes. */
unsigned int registers_pt_regs_offset(unsigned int position);
