// SPDX-License-Identifier: GPL-2.0-only
/* Encodes a row as libdw decoded it, letting through only what libunwind runs safely. */
#include "unwind/unwind_fde.h"

#include <dwarf.h>

#include "arch/unwind.h"

/* DW_OP_breg0 to DW_OP_breg31. */
#define NR_BASE_REGISTERS MIN(ARCH_NR_REGISTERS, 32)

/* What does not fit is counted but not stored. */
static void put_byte(struct unwind_fde *fde, u8 byte)
{
	if (fde->len < sizeof(fde->bytes))
		fde->bytes[fde->len] = byte;
	fde->len++;
}

static void put_fixed(struct unwind_fde *fde, u64 value, size_t size)
{
	for (; size--; value >>= 8)
		put_byte(fde, value);
}

static void put_sleb128(struct unwind_fde *fde, s64 value)
{
	for (; value < -64 || value > 63; value >>= 7)
		put_byte(fde, value | 0x80);
	put_byte(fde, value & 0x7f);
}

/* Fills in the @size bytes that were left at @at with the length of what follows them. */
static void put_length(struct unwind_fde *fde, size_t at, size_t size)
{
	size_t end = fde->len;

	fde->len = at;
	put_fixed(fde, end - at - size, size);
	fde->len = end;
}

static bool put_based(struct unwind_fde *fde, u64 number, s64 offset)
{
	put_byte(fde, DW_OP_breg0 + number);
	put_sleb128(fde, offset);
	return number < NR_BASE_REGISTERS;
}

static bool put_operation(struct unwind_fde *fde, const Dwarf_Op *op)
{
	switch (op->atom) {
	case DW_OP_breg0 ... DW_OP_breg31:
		return put_based(fde, op->atom - DW_OP_breg0, op->number);
	case DW_OP_bregx:
		return put_based(fde, op->number, op->number2);
	case DW_OP_const1u ... DW_OP_consts:
	case DW_OP_plus_uconst:
		put_byte(fde, DW_OP_consts);
		put_sleb128(fde, op->number);
		if (op->atom == DW_OP_plus_uconst)
			put_byte(fde, DW_OP_plus);
		return true;
	case DW_OP_deref:
	case DW_OP_dup ... DW_OP_over:
	case DW_OP_swap:
	case DW_OP_and:
	case DW_OP_minus:
	case DW_OP_mul ... DW_OP_plus:
	case DW_OP_shl ... DW_OP_xor:
	case DW_OP_eq ... DW_OP_ne:
	case DW_OP_lit0 ... DW_OP_lit31:
		put_byte(fde, op->atom);
		return true;
	default:
		return false;
	}
}

static bool put_expression(struct unwind_fde *fde, const Dwarf_Op *ops, size_t nr_ops)
{
	size_t length_at = fde->len;

	put_byte(fde, 0);
	for (size_t i = 0; i < nr_ops; i++)
		if (!put_operation(fde, &ops[i]))
			return false;
	put_length(fde, length_at, 1);
	/* The length is a ULEB128. */
	return fde->len - length_at <= 0x80;
}

static bool put_register(struct unwind_fde *fde, Dwarf_Frame *row, int number)
{
	Dwarf_Op storage[3], *ops;
	size_t nr_ops;
	bool is_value;

	if (dwarf_frame_register(row, number, storage, &ops, &nr_ops))
		return false;
	/* libdw calls a register undefined even if the CFI merely never mentions it, as with rbx. */
	if (!nr_ops)
		return true;
	if (ops[0].atom == DW_OP_regx) {
		put_byte(fde, DW_CFA_register);
		put_byte(fde, number);
		put_byte(fde, ops[0].number);
		return ops[0].number < ARCH_NR_REGISTERS;
	}

	/* libdw spells out the CFA that is pushed first, and that the result is no address. */
	is_value = ops[nr_ops - 1].atom == DW_OP_stack_value;
	put_byte(fde, is_value ? DW_CFA_val_expression : DW_CFA_expression);
	put_byte(fde, number);
	return ops[0].atom == DW_OP_call_frame_cfa &&
	       put_expression(fde, ops + 1, nr_ops - 1 - is_value);
}

/* libunwind takes the CFA for the caller's sp, which is wrong in longjmp() and the like. */
static bool sp_is_cfa(Dwarf_Frame *row)
{
	Dwarf_Op storage[3], *ops;
	size_t nr_ops;

	return dwarf_frame_register(row, ARCH_SP, storage, &ops, &nr_ops) == 0 && nr_ops == 2 &&
	       ops[1].atom == DW_OP_stack_value;
}

static bool put_row(struct unwind_fde *fde, Dwarf_Frame *row)
{
	Dwarf_Op *ops;
	size_t nr_ops;

	put_byte(fde, DW_CFA_def_cfa_expression);
	if (dwarf_frame_cfa(row, &ops, &nr_ops) || !nr_ops || !put_expression(fde, ops, nr_ops))
		return false;
	for (int number = 0; number < ARCH_NR_REGISTERS; number++)
		if (number != ARCH_SP && !put_register(fde, row, number))
			return false;
	return true;
}

static void put_cie(struct unwind_fde *fde, int ra_column)
{
	size_t start = fde->len;

	put_fixed(fde, 0, 4); /* length */
	put_fixed(fde, 0, 4); /* CIE id */
	put_byte(fde, 1);     /* version */
	put_byte(fde, '\0');  /* augmentation */
	put_byte(fde, 1);     /* code alignment */
	put_byte(fde, 1);     /* data alignment */
	put_byte(fde, ra_column);
	put_length(fde, start, 4);
}

bool unwind_fde_write(struct unwind_fde *fde, Dwarf_Frame *row, u64 pc)
{
	const size_t cie_at = 2 * sizeof(u32);
	bool signal;
	int ra_column = dwarf_frame_info(row, NULL, NULL, &signal);
	size_t fde_at;

	if (ra_column < 0 || ra_column >= ARCH_NR_REGISTERS || !(signal || sp_is_cfa(row)))
		return false;
	*fde = (struct unwind_fde){ .len = cie_at };
	put_cie(fde, ra_column);

	fde_at = fde->len;
	memcpy(fde->bytes, (u32[]){ 0, fde_at }, cie_at);
	put_fixed(fde, 0, 4); /* length */
	put_fixed(fde, fde->len - cie_at, 4);
	put_fixed(fde, pc, 8);
	put_fixed(fde, 1, 8); /* bytes of code */
	if (!put_row(fde, row))
		return false;
	put_length(fde, fde_at, 4);
	return fde->len <= sizeof(fde->bytes);
}
