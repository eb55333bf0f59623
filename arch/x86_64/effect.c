// SPDX-License-Identifier: GPL-2.0-only
/* Only listed instructions are known, so one with an implicit operand is never taken as harmless. */
#include "arch/effect.h"

#include <asm/perf_regs.h>

#include "arch/x86_64/encoding.h"

/*
 * What each opcode writes:
 *
 *	.  nothing but flags and vector registers	x  it is not known
 *	m  ModRM's register or memory			M  a byte of that
 *	r  ModRM's other register			R  a byte of that
 *	o  the register in the opcode			O  a byte of that
 *	a  rax						d  rdx
 *	s  memory, or a vector register			*  see take_special()
 */
static const char first_map[] = "MmRraaxxMmRraaxx"  /* 00 */
				"MmRraaxxMmRraaxx"  /* 10 */
				"MmRraaxxMmRraaxx"  /* 20 */
				"MmRraaxx......xx"  /* 30 */
				"xxxxxxxxxxxxxxxx"  /* 40 */
				"****************"  /* 50 */
				"xxxrxxxxxrxrxxxx"  /* 60 */
				"****************"  /* 70 */
				"**x*..xxM*R*x*xx"  /* 80 */
				"*xxxxxxxadxxxxxx"  /* 90 */
				"xxxxxxxx..xxxxxx"  /* a0 */
				"OOOOOOOOoooooooo"  /* b0 */
				"Mmxxxx**x*xxxxxx"  /* c0 */
				"MmMmxxxxxxxxxxxx"  /* d0 */
				"xxxxxxxxx*x*xxxx"  /* e0 */
				"xxxxxx**xxxxxx**"; /* f0 */

/* After 0x0f. */
static const char second_map[] = "xxxxxxxxxxxxx.xx"  /* 00 */
				 ".sxx.x.x.xxxxx*."  /* 10 */
				 "xxxxxxxx.sxxxxxx"  /* 20 */
				 "xxxxxxxxxxxxxxxx"  /* 30 */
				 "rrrrrrrrrrrrrrrr"  /* 40 */
				 "xxxxxxx.xxxxxxxx"  /* 50 */
				 "xxxxxxxxxxxx.x.."  /* 60 */
				 "xxxxxxxxxxxxxxxs"  /* 70 */
				 "****************"  /* 80 */
				 "MMMMMMMMMMMMMMMM"  /* 90 */
				 "xxx.xxxxxxxxxxxr"  /* a0 */
				 "xxxxxxrrxxxxrrrr"  /* b0 */
				 "xxxxxxxxxxxxxxxx"  /* c0 */
				 "xxxx.xsxxxxxxxxx"  /* d0 */
				 "xxxxxxxxxxxxxxx."  /* e0 */
				 "xxxxxxxxxxxxxxxx"; /* f0 */

/* As instructions number them. */
enum { RAX, RCX, RDX, RBX, RSP, RBP };
/* The extensions of the opcodes 0x80 to 0x83. */
enum { ADD = 0, SUB = 5, CMP = 7 };

#define ENDBR64_MODRM 0xfa

static u8 perf_index_of(unsigned int number)
{
	static const u8 legacy[] = { PERF_REG_X86_AX, PERF_REG_X86_CX, PERF_REG_X86_DX,
				     PERF_REG_X86_BX, PERF_REG_X86_SP, PERF_REG_X86_BP,
				     PERF_REG_X86_SI, PERF_REG_X86_DI };

	return number < 8 ? legacy[number] : PERF_REG_X86_R8 + number - 8;
}

static unsigned int extended(const struct encoding *encoding, u8 field, u8 rex_bit)
{
	return (field & 7) | (encoding->rex & rex_bit ? 8 : 0);
}

static unsigned int rm_register(const struct encoding *encoding)
{
	return extended(encoding, encoding->modrm, REX_B);
}

static unsigned int other_register(const struct encoding *encoding)
{
	return extended(encoding, encoding->modrm >> 3, REX_R);
}

static bool has_memory(const struct encoding *encoding)
{
	return encoding->modrm >> 6 != 3;
}

static bool overwrite(struct effect *effect, unsigned int number)
{
	effect->overwrites |= 1U << perf_index_of(number);
	return true;
}

static bool assign(struct effect *effect, unsigned int to, unsigned int from, s64 addend)
{
	effect->assigns = true;
	effect->to = perf_index_of(to);
	effect->sum = (struct register_sum){ perf_index_of(from), addend };
	return true;
}

/* @letter is one of the maps'. */
static bool take_write(const struct encoding *encoding, char letter, struct effect *effect)
{
	/* Without REX, the bytes 4 to 7 are ah, ch, dh and bh. */
	unsigned int mask = strchr("MRO", letter) && !encoding->rex ? 3 : 15;

	switch (letter) {
	case 'm':
	case 'M':
		effect->stores = has_memory(encoding);
		return effect->stores || overwrite(effect, rm_register(encoding) & mask);
	case 'r':
	case 'R':
		return overwrite(effect, other_register(encoding) & mask);
	case 'o':
	case 'O':
		return overwrite(effect, extended(encoding, encoding->opcode, REX_B) & mask);
	case 'a':
		return overwrite(effect, RAX);
	case 'd':
		return overwrite(effect, RDX);
	case 's':
		effect->stores = has_memory(encoding);
		return true;
	default:
		return letter == '.';
	}
}

static bool take_lea(const struct encoding *encoding, struct effect *effect)
{
	bool has_sib = (encoding->modrm & 7) == RSP;
	bool has_index = has_sib && extended(encoding, encoding->sib >> 3, REX_X) != RSP;

	if (!(encoding->rex & REX_W) || encoding->short_address || encoding->relative ||
	    encoding->absolute || has_index || !has_memory(encoding))
		return take_write(encoding, 'r', effect);
	return assign(effect, other_register(encoding),
		      extended(encoding, has_sib ? encoding->sib : encoding->modrm, REX_B),
		      encoding->displacement);
}

static bool take_push_or_pop(const struct encoding *encoding, struct effect *effect)
{
	unsigned int number = extended(encoding, encoding->opcode, REX_B);

	if (encoding->short_operand || number == RSP)
		return false;
	if (encoding->opcode >= 0x58)
		return overwrite(effect, number) && assign(effect, RSP, RSP, 8);
	effect->stores = true;
	effect->emulated = encoding->len == 1 || (encoding->len == 2 && encoding->rex == 0x41);
	return assign(effect, RSP, RSP, -8);
}

static bool take_special(const struct encoding *encoding, struct effect *effect)
{
	unsigned int extension = encoding_extension(encoding);
	unsigned int rm = rm_register(encoding), other = other_register(encoding);
	bool whole_registers = encoding->rex & REX_W && !has_memory(encoding);
	/* In the groups below, the even opcode is for bytes. */
	char rm_letter = encoding->opcode & 1 ? 'm' : 'M';

	switch (encoding->map << 8 | encoding->opcode) {
	case 0x50 ... 0x5f:
		return take_push_or_pop(encoding, effect);
	case 0x80 ... 0x83:
		if (whole_registers && rm_letter == 'm' && (extension == ADD || extension == SUB))
			return assign(effect, rm, rm,
				      (s64)encoding->immediate * (extension == ADD ? 1 : -1));
		return extension == CMP || take_write(encoding, rm_letter, effect);
	case 0x89:
		return whole_registers ? assign(effect, rm, other, 0) :
					 take_write(encoding, 'm', effect);
	case 0x8b:
		return whole_registers ? assign(effect, other, rm, 0) :
					 take_write(encoding, 'r', effect);
	case 0x8d:
		return take_lea(encoding, effect);
	case 0x90: /* nop, or an exchange with r8 */
		return !(encoding->rex & REX_B);
	case 0xc6 ... 0xc7: /* mov */
		return extension == 0 && take_write(encoding, rm_letter, effect);
	case 0xc9: /* leave */
		return !encoding->short_operand && overwrite(effect, RBP) &&
		       assign(effect, RSP, RBP, 8);
	case 0xf6 ... 0xf7: /* test, not and neg */
		return extension < 2 || (extension < 4 && take_write(encoding, rm_letter, effect));
	case 0xfe ... 0xff: /* inc and dec */
		return extension < 2 && take_write(encoding, rm_letter, effect);
	case 0x11e:
		return encoding->modrm == ENDBR64_MODRM;
	default: /* a jump */
		effect->emulated = true;
		effect->tested = PERF_REG_X86_FLAGS;
		return !encoding->short_operand;
	}
}

bool arch_effect(const u8 *code, size_t len, struct effect *effect)
{
	struct encoding encoding;
	char letter;

	*effect = (struct effect){};
	if (!encoding_parse(code, len, &encoding) || encoding.vector || encoding.map > 1)
		return false;
	letter = (encoding.map ? second_map : first_map)[encoding.opcode];
	return letter == '*' ? take_special(&encoding, effect) :
			       take_write(&encoding, letter, effect);
}
