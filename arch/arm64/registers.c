// SPDX-License-Identifier: GPL-2.0-only
#include "arch/arch.h"

/* perf and struct pt_regs both number x0 to x30 from zero. */
const struct arch_register arch_arguments[ARCH_NR_ARGUMENTS] = {
	{ 0, 0 }, { 1, 8 }, { 2, 16 }, { 3, 24 }, { 4, 32 }, { 5, 40 },
};

const struct arch_register arch_return_value = { 0, 0 };
