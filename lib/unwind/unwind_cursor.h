/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The position of a walk up a copied stack.
 *
 * A saved register is read only when a frame needs it. So the walk's trail has just the words that
 * decided it, and not a loop counter that some function happened to push.
 */
#pragma once

#include "arch/unwind.h"
#include "unwind/unwind.h"

#define REGISTER_BIT(number) (1ULL << (number))
#define ALL_REGISTERS (REGISTER_BIT(ARCH_NR_REGISTERS) - 1)

struct unwind_cursor {
	u64 registers[ARCH_NR_REGISTERS];
	u64 places[ARCH_NR_REGISTERS]; /* of those that are `unused` */
	u64 known;    /* the REGISTER_BIT() of each that this frame has a value for */
	u64 unused;   /* of each that the walk has not looked at yet */
	bool exact;   /* the frame was interrupted at its pc, which is thus no return address */
	bool guessed; /* the frame was reached through a frame pointer, without CFI */

	const struct unwind_input *input;
	u64 stack_address;
	u64 missed; /* the last address that could not be read, or 0 */
};

enum step {
	STEP_MOVED,
	STEP_OUTERMOST,
	STEP_STUCK,
	STEP_LACKS_REGISTER,
	STEP_UNSUPPORTED,
};

static inline void cursor_note(const struct unwind_cursor *cursor, u64 place, u64 value,
			       bool on_stack)
{
	struct unwind_trail *trail = cursor->input->trail;

	if (trail && trail->len++ < UNWIND_MAX_TRAIL)
		trail->words[trail->len - 1] =
			(struct unwind_word){ place, value, on_stack && value };
}

/* @on_stack says that the word will serve only as an address on the stack. */
static inline bool cursor_read(struct unwind_cursor *cursor, u64 address, bool on_stack, u64 *value)
{
	const struct unwind_input *input = cursor->input;
	u64 offset = address - cursor->stack_address;

	if (likely(offset < input->stack_bytes && input->stack_bytes - offset >= sizeof(*value))) {
		memcpy(value, (const u8 *)input->stack + offset, sizeof(*value));
	} else if (!input->more || !input->more->read(input->more, address, value)) {
		cursor->missed = address;
		return false;
	}
	cursor_note(cursor, address, *value, on_stack);
	return true;
}

/* Makes registers[@number] valid. */
static inline bool cursor_use(struct unwind_cursor *cursor, unsigned int number, bool on_stack)
{
	u64 place = cursor->places[number];

	if (!(cursor->unused & REGISTER_BIT(number)))
		return true;
	if (unwind_is_register(place))
		cursor_note(cursor, place, cursor->registers[number], on_stack);
	else if (!cursor_read(cursor, place, on_stack, &cursor->registers[number]))
		return false;
	cursor->unused &= ~REGISTER_BIT(number);
	return true;
}

static inline void cursor_set_saved(struct unwind_cursor *cursor, unsigned int number, u64 address)
{
	cursor->places[number] = address;
	cursor->unused |= REGISTER_BIT(number);
}

/* In an epilogue, a row may name a slot below sp. The register then has the caller's value again. */
static inline bool cursor_has_popped(const struct unwind_cursor *cursor, u64 slot)
{
	return cursor->registers[ARCH_SP] - slot - 1 < 4096;
}
