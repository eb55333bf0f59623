// SPDX-License-Identifier: GPL-2.0-only
/*
 * Lengths follow from the encoding alone, so this also steps over extensions that a disassembler
 * has yet to learn. A wrong length would put a breakpoint into the middle of an instruction.
 */
#include <asm/ptrace.h>

#include "arch/x86_64/encoding.h"

/*
 * What follows each opcode:
 *
 *	.  nothing		m  ModRM		x  it is not an instruction
 *	b  1 byte		B  ModRM and b		p  it is a prefix
 *	z  2 or 4 bytes		Z  ModRM and z		r  it is REX
 *	v  2, 4 or 8 bytes	g  B for test, else m	*  another map of opcodes
 *	w  2 bytes		G  Z for test, else m	j  a distance of 1 byte
 *	e  3 bytes		a  an address		J  a distance of 4 bytes
 */
static const char first_map[] = "mmmmbzxxmmmmbzx*"  /* 00 */
				"mmmmbzxxmmmmbzxx"  /* 10 */
				"mmmmbzpxmmmmbzpx"  /* 20 */
				"mmmmbzpxmmmmbzpx"  /* 30 */
				"rrrrrrrrrrrrrrrr"  /* 40 */
				"................"  /* 50 */
				"xx*mppppzZbBxxxx"  /* 60 */
				"jjjjjjjjjjjjjjjj"  /* 70 */
				"BZxBmmmmmmmmmmmm"  /* 80 */
				"..........x....."  /* 90 */
				"aaaa....bz......"  /* a0 */
				"bbbbbbbbvvvvvvvv"  /* b0 */
				"BBw.**BZe.xx.bxx"  /* c0 */
				"mmmmxxx.mmmmmmmm"  /* d0 */
				"jjjjbbbbJJxj...."  /* e0 */
				"pxpp..gG......mm"; /* f0 */

/* After 0x0f. */
static const char second_map[] = "mmmmx.....x.xm.B"  /* 00 */
				 "mmmmmmmmmmmmmmmm"  /* 10 */
				 "mmmmxxxxmmmmmmmm"  /* 20 */
				 "......x.*x*xxxxx"  /* 30 */
				 "mmmmmmmmmmmmmmmm"  /* 40 */
				 "mmmmmmmmmmmmmmmm"  /* 50 */
				 "mmmmmmmmmmmmmmmm"  /* 60 */
				 "BBBBmmm.xmxxmmmm"  /* 70 */
				 "JJJJJJJJJJJJJJJJ"  /* 80 */
				 "mmmmmmmmmmmmmmmm"  /* 90 */
				 "...mBmmm...mBmmm"  /* a0 */
				 "mmmmmmmmmmBmmmmm"  /* b0 */
				 "mmBmBBBm........"  /* c0 */
				 "mmmmmmmmmmmmmmmm"  /* d0 */
				 "mmmmmmmmmmmmmmmm"  /* e0 */
				 "mmmmmmmmmmmmmmmm"; /* f0 */

enum { FLAG_C = 1, FLAG_P = 1 << 2, FLAG_Z = 1 << 6, FLAG_S = 1 << 7, FLAG_O = 1 << 11 };

static s32 take_number(struct encoding *encoding, unsigned int size)
{
	const u8 *at = encoding->bytes + encoding->len;
	s32 number;

	memcpy(&number, at, sizeof(number));
	encoding->len += size;
	return size == 1 ? (s8)*at : number;
}

static u8 take_byte(struct encoding *encoding)
{
	return encoding->bytes[encoding->len++];
}

static void take_prefixes(struct encoding *encoding)
{
	while (strchr("pr", first_map[encoding->bytes[encoding->len]])) {
		u8 byte = take_byte(encoding);

		encoding->rex = first_map[byte] == 'r' ? byte : 0;
		encoding->short_operand |= byte == 0x66;
		encoding->short_address |= byte == 0x67;
		encoding->locks |= byte == 0xf0;
		encoding->has_legacy_segment |= byte < 0x40;
	}
}

/* VEX, EVEX and XOP: the prefix has @payload more bytes, and names the map. */
static char take_vector_opcode(struct encoding *encoding, unsigned int payload, u8 map)
{
	encoding->len += payload;
	encoding->vector = true;
	encoding->map = map;
	encoding->opcode = take_byte(encoding);
	if (map == 1 && encoding->opcode == 0x77)
		return '.';
	if (map == 1)
		return second_map[encoding->opcode] == 'B' ? 'B' : 'm';
	if (map == 3 || map == 8)
		return 'B';
	if (map == 10)
		return 'Z';
	return map == 2 || map == 5 || map == 6 || map == 9 ? 'm' : 'x';
}

static char take_opcode(struct encoding *encoding)
{
	u8 byte = take_byte(encoding), next = encoding->bytes[encoding->len];

	if (byte == 0xc5)
		return take_vector_opcode(encoding, 1, 1);
	if (byte == 0xc4 || (byte == 0x8f && next & 0x18))
		return take_vector_opcode(encoding, 2, next & 0x1f);
	if (byte == 0x62)
		return take_vector_opcode(encoding, 3, next & 7);
	encoding->opcode = byte;
	if (byte != 0x0f)
		return first_map[byte];
	encoding->map = 1;
	encoding->opcode = take_byte(encoding);
	if (second_map[next] != '*')
		return second_map[next];
	encoding->map = next == 0x38 ? 2 : 3;
	encoding->opcode = take_byte(encoding);
	return next == 0x38 ? 'm' : 'B';
}

static void take_modrm(struct encoding *encoding)
{
	u8 modrm = take_byte(encoding), mode = modrm >> 6;
	bool has_sib = mode != 3 && (modrm & 7) == 4;
	u8 sib = has_sib ? take_byte(encoding) : 0, base = (has_sib ? sib : modrm) & 7;
	bool baseless = mode == 0 && base == 5;

	encoding->modrm = modrm;
	encoding->sib = sib;
	encoding->relative = baseless && !has_sib;
	encoding->absolute = baseless && has_sib;
	encoding->displacement = take_number(encoding, baseless || mode == 2 ? 4 : mode == 1);
}

static unsigned int immediate_bytes(const struct encoding *encoding)
{
	unsigned int word = encoding->short_operand && !(encoding->rex & REX_W) ? 2 : 4;

	switch (encoding->form) {
	case 'b':
	case 'B':
	case 'j':
		return 1;
	case 'w':
		return 2;
	case 'e':
		return 3;
	case 'J':
		return 4;
	case 'z':
	case 'Z':
		return word;
	case 'v':
		return encoding->rex & REX_W ? 8 : word;
	case 'a':
		return encoding->short_address ? 4 : 8;
	case 'g':
		return encoding_extension(encoding) < 2;
	case 'G':
		return encoding_extension(encoding) < 2 ? word : 0;
	default:
		return 0;
	}
}

/* Tables of offsets and of addresses are full of the first two. */
static bool looks_like_data(const struct encoding *encoding)
{
	if (encoding->map)
		return false;
	return (!encoding->opcode && !encoding->modrm) ||
	       (encoding->opcode == 0xff && encoding_extension(encoding) > 2 &&
		encoding_extension(encoding) % 2) ||
	       (encoding->opcode == 0xfe && encoding_extension(encoding) > 1);
}

bool encoding_parse(const u8 *code, size_t len, struct encoding *encoding)
{
	*encoding = (struct encoding){};
	len = MIN(len, ARCH_INSTRUCTION_MAX_BYTES);
	memcpy(encoding->bytes, code, len);
	take_prefixes(encoding);
	encoding->form = take_opcode(encoding);
	if (strchr("mBZgG", encoding->form))
		take_modrm(encoding);
	encoding->immediate = take_number(encoding, immediate_bytes(encoding));
	return encoding->form != 'x' && encoding->len <= len && !looks_like_data(encoding);
}

static struct jump_condition flags_condition(u8 code)
{
	static const struct jump_condition conditions[] = {
		{ .masks = { FLAG_O }, .truth = 0xaa },
		{ .masks = { FLAG_C }, .truth = 0xaa },
		{ .masks = { FLAG_Z }, .truth = 0xaa },
		{ .masks = { FLAG_C | FLAG_Z }, .truth = 0xaa },
		{ .masks = { FLAG_S }, .truth = 0xaa },
		{ .masks = { FLAG_P }, .truth = 0xaa },
		{ .masks = { FLAG_S, FLAG_O }, .truth = 0x66 },
		{ .masks = { FLAG_S, FLAG_O, FLAG_Z }, .truth = 0xf6 },
	};
	struct jump_condition condition = conditions[code >> 1 & 7];

	condition.reg = (struct probe_register){ "%flags", offsetof(struct pt_regs, eflags) };
	condition.truth ^= code & 1 ? 0xff : 0;
	return condition;
}

static void classify_jump(const struct encoding *encoding, struct instruction *instruction)
{
	u8 opcode = encoding->opcode;

	instruction->kind = INSTRUCTION_BRANCH;
	if (opcode < 0xe0) {
		instruction->condition = flags_condition(opcode);
	} else if (opcode == 0xe8) {
		instruction->kind = INSTRUCTION_CALL;
	} else if (opcode > 0xe8) {
		instruction->kind = INSTRUCTION_JUMP;
		instruction->condition = flags_condition(0);
		instruction->condition.truth = 0xff;
	}
}

static enum instruction_kind kind_of(const struct encoding *encoding, int *reg)
{
	bool direct = encoding->modrm >> 6 == 3;
	int rm = (encoding->modrm & 7) | (encoding->rex & REX_B ? 8 : 0);

	switch (encoding->vector ? 0 : encoding->map << 8 | encoding->opcode) {
	case 0x01:
		*reg = rm;
		return direct ? INSTRUCTION_SUM : INSTRUCTION_PLAIN;
	case 0x90:
	case 0x11f:
		return INSTRUCTION_FILLER;
	case 0xc2:
	case 0xc3:
		return INSTRUCTION_RETURN;
	case 0xcc:  /* int3 */
	case 0xf4:  /* hlt */
	case 0x10b: /* ud2 */
	case 0x1b9: /* ud1 */
		return INSTRUCTION_TRAP;
	case 0xff:
		*reg = direct ? rm : -1;
		if (encoding_extension(encoding) == 4)
			return INSTRUCTION_INDIRECT_JUMP;
		return encoding_extension(encoding) == 2 ? INSTRUCTION_CALL : INSTRUCTION_PLAIN;
	default:
		return INSTRUCTION_PLAIN;
	}
}

bool arch_decode(const u8 *code, size_t len, u64 address, struct instruction *instruction)
{
	struct encoding encoding;

	if (!encoding_parse(code, len, &encoding))
		return false;
	*instruction = (struct instruction){
		.len = encoding.len,
		.indexed = encoding.absolute,
		.vector = encoding.vector,
		.reg = -1,
	};
	if (encoding.relative || encoding.absolute)
		instruction->data =
			(encoding.relative ? address + encoding.len : 0) + encoding.displacement;
	if (encoding.form == 'j' || encoding.form == 'J') {
		instruction->target = address + encoding.len + encoding.immediate;
		classify_jump(&encoding, instruction);
	} else {
		instruction->kind = kind_of(&encoding, &instruction->reg);
	}
	return true;
}

/*
 * Linux 6.12 judges an AVX instruction by its opcode byte alone, as if it had no prefix. It refuses
 * some that way. Others it takes for a jump, a nop, a return or popf, and then skips them or resumes
 * in the wrong place: with a probe on vpcmpeqb, a program computes something else.
 */
static bool is_mistaken(u8 opcode)
{
	static const u8 others[] = { 0x90, 0x9d, 0xc2, 0xc3, 0xcc, 0xcd, 0xf4, 0xfa, 0xfb, 0xff };

	return strchr("x*jJpr", first_map[opcode]) || (opcode >= 0xe0 && opcode <= 0xef) ||
	       memchr(others, opcode, sizeof(others));
}

bool arch_can_probe(const u8 *code, size_t len)
{
	/* int3, int, hlt, cli and sti */
	static const u8 refused[] = { 0xcc, 0xcd, 0xf4, 0xfa, 0xfb };
	struct encoding encoding;

	if (!encoding_parse(code, len, &encoding) || encoding.locks || encoding.has_legacy_segment)
		return false;
	if (encoding.vector)
		return !is_mistaken(encoding.opcode);
	if (encoding.form == 'j' || encoding.form == 'J')
		return !encoding.short_operand;
	/* The kernel refuses in and out too. */
	return encoding.map || ((encoding.opcode & 0xf4) != 0xe4 &&
				!memchr(refused, encoding.opcode, sizeof(refused)));
}

size_t arch_seek_jump(const u8 *code, size_t len, u64 address, u64 start, u64 size)
{
	for (size_t at = 0; at + 5 <= len; at++) {
		u64 from_start = address + at - start;
		s32 distance;

		memcpy(&distance, code + at + 1, sizeof(distance));
		if (unlikely(from_start + 5 + distance < size) &&
		    ((code[at] & 0xfe) == 0xe8 || (code[at] & 0xf0) == 0x80 || code[at] == 0x15))
			return at;
		if (unlikely(from_start + 2 + (s8)distance < size) && first_map[code[at]] == 'j')
			return at;
	}
	return len;
}
