// SPDX-License-Identifier: GPL-2.0-only
#include "arch/instruction.h"

#define INSTRUCTION_BYTES 4
#define RET 0xd65f03c0
#define NOP 0xd503201f

/* struct pt_regs has x0 to x30, sp, pc and pstate. */
#define PSTATE_OFFSET (33 * sizeof(u64))
#define FLAG_V (UINT64_C(1) << 28)
#define FLAG_C (UINT64_C(1) << 29)
#define FLAG_Z (UINT64_C(1) << 30)
#define FLAG_N (UINT64_C(1) << 31)

static u32 word_at(const u8 *code)
{
	u32 word;

	memcpy(&word, code, sizeof(word));
	return word;
}

/* The signed number of instructions in @bits bits of @word from bit @shift on, in bytes. */
static s64 distance(u32 word, int shift, int bits)
{
	s64 sign = INT64_C(1) << (bits - 1);

	return (((word >> shift & (2 * sign - 1)) ^ sign) - sign) * INSTRUCTION_BYTES;
}

static struct jump_condition flags_condition(u32 code)
{
	static const struct jump_condition conditions[] = {
		{ .masks = { FLAG_Z }, .truth = 0xaa },
		{ .masks = { FLAG_C }, .truth = 0xaa },
		{ .masks = { FLAG_N }, .truth = 0xaa },
		{ .masks = { FLAG_V }, .truth = 0xaa },
		{ .masks = { FLAG_C, FLAG_Z }, .truth = 0x22 },
		{ .masks = { FLAG_N, FLAG_V }, .truth = 0x99 },
		{ .masks = { FLAG_N, FLAG_V, FLAG_Z }, .truth = 0x09 },
		{ .truth = 0xff },
	};
	struct jump_condition condition = conditions[code >> 1 & 7];

	condition.reg = (struct probe_register){ "%pstate", PSTATE_OFFSET };
	condition.truth ^= code & 1 && code != 15 ? 0xff : 0;
	return condition;
}

/* For cbz, cbnz, tbz and tbnz. */
static struct jump_condition register_condition(u32 word, u64 mask)
{
	struct jump_condition condition = { .masks = { mask },
					    .truth = word & 1 << 24 ? 0xaa : 0x55 };
	unsigned int reg = word & 31;

	snprintf(condition.reg.operand, sizeof(condition.reg.operand), "%%x%u", reg);
	condition.reg.pt_regs_offset = reg * sizeof(u64);
	return reg == 31 ? (struct jump_condition){} : condition;
}

static bool decode_direct(u32 word, u64 address, struct instruction *instruction)
{
	instruction->kind = INSTRUCTION_BRANCH;
	if ((word & 0x7c000000) == 0x14000000) {
		instruction->kind = word >> 31 ? INSTRUCTION_CALL : INSTRUCTION_JUMP;
		instruction->target = address + distance(word, 0, 26);
		instruction->condition = flags_condition(14);
	} else if ((word & 0xff000010) == 0x54000000) {
		instruction->target = address + distance(word, 5, 19);
		instruction->condition = flags_condition(word & 15);
	} else if ((word & 0x7e000000) == 0x34000000) {
		instruction->target = address + distance(word, 5, 19);
		instruction->condition =
			register_condition(word, word >> 31 ? UINT64_MAX : UINT32_MAX);
	} else if ((word & 0x7e000000) == 0x36000000) {
		instruction->target = address + distance(word, 5, 14);
		instruction->condition = register_condition(
			word, UINT64_C(1) << ((word >> 31) << 5 | (word >> 19 & 31)));
	} else {
		return false;
	}
	return true;
}

static bool authenticates(u32 word)
{
	return (word & 0xfe9ff800) == 0xd61f0800;
}

static enum instruction_kind kind_of(u32 word, int *reg)
{
	if (word == RET || (word & 0xfffffbff) == 0xd65f0bff)
		return INSTRUCTION_RETURN;
	if ((word & 0xfefff000) == 0xd63f0000)
		return INSTRUCTION_CALL;
	/* br, and ret to another register than x30 */
	if ((word & 0xfebff000) == 0xd61f0000) {
		*reg = word >> 5 & 31;
		return INSTRUCTION_INDIRECT_JUMP;
	}
	if (word >> 24 == 0x8b) {
		*reg = word & 31;
		return INSTRUCTION_SUM;
	}
	/* udf and brk */
	if (!(word >> 16) || (word & 0xffe0001f) == 0xd4200000)
		return INSTRUCTION_TRAP;
	return word == NOP ? INSTRUCTION_FILLER : INSTRUCTION_PLAIN;
}

bool arch_decode(const u8 *code, size_t len, u64 address, struct instruction *instruction)
{
	u32 word;

	if (len < INSTRUCTION_BYTES || address % INSTRUCTION_BYTES)
		return false;
	word = word_at(code);
	*instruction = (struct instruction){ .len = INSTRUCTION_BYTES, .reg = -1 };
	if (!decode_direct(word, address, instruction))
		instruction->kind = kind_of(word, &instruction->reg);
	/* A load of a literal. */
	if ((word & 0x3b000000) == 0x18000000)
		instruction->data = address + distance(word, 5, 19);
	return true;
}

bool arch_can_probe(const u8 *code, size_t len)
{
	u32 word = len < INSTRUCTION_BYTES ? 0 : word_at(code);

	/* The exclusive loads and stores; svc and the like; msr. */
	return word && (word & 0x3f800000) != 0x08000000 && word >> 24 != 0xd4 &&
	       (word & 0xfff00000) != 0xd5100000 && !authenticates(word);
}

size_t arch_seek_jump(const u8 *code, size_t len, u64 address, u64 start, u64 size)
{
	struct instruction instruction;

	for (size_t at = -address % INSTRUCTION_BYTES; at + INSTRUCTION_BYTES <= len;
	     at += INSTRUCTION_BYTES)
		if (decode_direct(word_at(code + at), address + at, &instruction) &&
		    instruction.target - start < size)
			return at;
	return len;
}
