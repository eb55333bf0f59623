/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The registers behind a probe's arg1 to arg6 and retval. A sample carries all of them or none, so
 * each has a fixed position in the kernel's dump: the `offset` of its EXPR_REGISTER variable.
 */
#pragma once

#include "arch/arch.h"

/* For perf_event_attr.sample_regs_intr. */
u64 registers_mask(void);

unsigned int registers_position(const struct arch_register *reg);
/* Where struct pt_regs keeps the register at @position, in bytes. */
unsigned int registers_pt_regs_offset(unsigned int position);
