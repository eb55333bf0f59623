// SPDX-License-Identifier: GPL-2.0-only
/* Redoes the arithmetic of a decoded store. */
#include <asm/perf_regs.h>
#include <asm/processor-flags.h>
#include <capstone/capstone.h>

#include <kscope/memory.h>

const u64 store_register_mask = ((2ULL << PERF_REG_X86_FLAGS) - 1) | 0xffULL << PERF_REG_X86_R8;
const unsigned int store_ip_index = PERF_REG_X86_IP, store_sp_index = PERF_REG_X86_SP;

static u64 cut(u64 value, unsigned int size_bytes)
{
	return value & UINT64_MAX >> (64 - 8 * size_bytes);
}

static s64 extend(u64 value, unsigned int size_bytes)
{
	return (s64)(value << (64 - 8 * size_bytes)) >> (64 - 8 * size_bytes);
}

static u64 value_of(const struct store_operand *operand, const u64 *registers)
{
	if (operand->kind != OPERAND_REGISTER)
		return operand->constant;
	return cut(store_register(registers, operand->perf_index) >> operand->shift_bits,
		   operand->size_bytes);
}

u64 store_address(const struct store *store, const u64 *registers)
{
	u64 address = value_of(&store->base, registers) +
		      value_of(&store->index, registers) * store->scale + store->displacement;
	bool by_bit = store->operation == X86_INS_BTS || store->operation == X86_INS_BTR ||
		      store->operation == X86_INS_BTC;

	/* A bit number in a register reaches beyond the operand, to either side. */
	if (by_bit && store->source.kind == OPERAND_REGISTER)
		address += extend(value_of(&store->source, registers), store->size_bytes) >> 3 &
			   -(s64)store->size_bytes;
	return address;
}

static u64 rotate_left(u64 value, unsigned int count, unsigned int bits)
{
	count %= bits;
	return count ? value << count | value >> (bits - count) : value;
}

static bool update(const struct store *store, u64 old, u64 source, u64 *data)
{
	unsigned int bits = 8 * store->size_bytes, count = source & (bits == 64 ? 63 : 31);
	u64 bit = UINT64_C(1) << source % bits;

#define RESULT(operation, value)  \
	case X86_INS_##operation: \
		*data = (value);  \
		return true

	switch (store->operation) {
		RESULT(ADD, old + source);
		RESULT(SUB, old - source);
		RESULT(AND, old & source);
		RESULT(OR, old | source);
		RESULT(XOR, old ^ source);
		RESULT(INC, old + 1);
		RESULT(DEC, old - 1);
		RESULT(NOT, ~old);
		RESULT(NEG, -old);
	case X86_INS_SAL:
		RESULT(SHL, old << count);
		RESULT(SHR, old >> count);
		RESULT(SAR, extend(old, store->size_bytes) >> count);
		RESULT(ROL, rotate_left(old, count, bits));
		RESULT(ROR, rotate_left(old, bits - count % bits, bits));
		RESULT(BTS, old | bit);
		RESULT(BTR, old & ~bit);
		RESULT(BTC, old ^ bit);
	}
	return false;
}

static void compare_exchange(u64 source, const u64 *registers, struct store_effect *effect)
{
	bool equal = store_register(registers, PERF_REG_X86_FLAGS) & X86_EFLAGS_ZF;
	u64 old = store_register(registers, PERF_REG_X86_AX);

	/* If the comparison fails, the old value is written back. */
	*effect = (struct store_effect){ old, equal ? source : old, true, true };
}

void store_evaluate(const struct store *store, const u64 *registers, struct store_effect *effect)
{
	u64 source = value_of(&store->source, registers);
	u64 swapped = value_of(&store->swapped, registers);

	effect->has_data = false;
	if (!store->source.kind || !store->size_bytes || store->size_bytes > sizeof(u64))
		return;
	switch (store->operation) {
	case X86_INS_MOV:
	case X86_INS_MOVABS:
	case X86_INS_MOVNTI:
		effect->data = source;
		effect->has_data = true;
		break;
	case X86_INS_CMPXCHG:
		compare_exchange(source, registers, effect);
		break;
	case X86_INS_XCHG:
		*effect = (struct store_effect){ source, swapped, true, store->swapped.kind };
		break;
	case X86_INS_XADD:
		*effect = (struct store_effect){ source, source + swapped, true,
						 store->swapped.kind };
		break;
	default:
		effect->has_data =
			effect->has_old && update(store, effect->old, source, &effect->data);
	}
	effect->old = cut(effect->old, store->size_bytes);
	effect->data = cut(effect->data, store->size_bytes);
}
