/* SPDX-License-Identifier: GPL-2.0-only */
/* What an instruction does to the general registers, which are numbered as perf samples them. */
#pragma once

#include <kscope/arch.h>

#define EFFECT_NR_REGISTERS 32

struct effect {
	u32 overwrites; /* the registers that it may change in some other way than by `sum` */
	bool stores;	/* it may write to memory */
	bool assigns;	/* it sets the register `to` to `sum` */
	u8 to;
	struct register_sum sum;

	/* A uprobe on it takes one trap. The kernel steps over any other, which takes a second. */
	bool emulated;
	u8 tested; /* the register of a jump's condition */
};

/* False for all but direct jumps, and the common instructions that go on to the next. */
bool arch_effect(const u8 *code, size_t len, struct effect *effect);
