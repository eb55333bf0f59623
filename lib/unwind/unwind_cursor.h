/* SPDX-License-Identifier: GPL-2.0-only */
/* The position of a walk up a copied stack. */
#pragma once

#include "arch/unwind.h"

#define REGISTER_BIT(number) (1ULL << (number))
#define ALL_REGISTERS (REGISTER_BIT(ARCH_NR_REGISTERS) - 1)

struct unwind_cursor {
	u64 registers[ARCH_NR_REGISTERS];
	u64 known;    /* the REGISTER_BIT() of each that holds this frame's value */
	bool exact;   /* the frame was interrupted at its pc, which is thus no return address */
	bool guessed; /* the frame was reached through a frame pointer, without CFI */

	const u8 *stack;
	u64 stack_address;
	size_t stack_bytes;
};

enum step {
	STEP_MOVED,
	STEP_OUTERMOST,
	STEP_STUCK,
	STEP_LACKS_REGISTER,
	STEP_UNSUPPORTED,
};

static inline bool cursor_read(const struct unwind_cursor *cursor, u64 address, u64 *value)
{
	u64 offset = address - cursor->stack_address;

	if (offset >= cursor->stack_bytes || cursor->stack_bytes - offset < sizeof(*value))
		return false;
	memcpy(value, cursor->stack + offset, sizeof(*value));
	return true;
}
