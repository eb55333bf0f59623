// SPDX-License-Identifier: GPL-2.0-only
/*
 * stores SEED COUNT: after a line on stdin, or its end, writes to `cell` with instructions chosen at
 * random. After each it prints the operand's offset, its size, and what it really holds.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

volatile uint64_t cell;
__thread volatile long own;
volatile char wide[64];

#ifdef __x86_64__

#define UNARY(name) __asm__ volatile(name : "+m"(*at) : : "cc")
#define BINARY(name) __asm__ volatile(name " %1, %0" : "+m"(*at) : "q"(value) : "cc")
#define SHIFT(name) \
	__asm__ volatile(name " %%cl, %0" : "+m"(*at) : "c"((uint8_t)(value % 31 + 1)) : "cc")
#define EXCHANGE(name)                                   \
	__asm__ volatile("mov %q2, %q1\n" name " %1, %0" \
			 : "+m"(*at), "=&q"(spare)       \
			 : "q"(value)                    \
			 : "cc")
#define CASE(number, statement) \
	case number:            \
		statement;      \
		break

#define DEFINE_WRITE(bits, s)                                                                   \
	static __attribute__((noinline)) void write##bits(volatile uint##bits##_t *at, int how, \
							  uint##bits##_t value)                 \
	{                                                                                       \
		uint##bits##_t spare = value & 1 ? *at : value;                                 \
                                                                                                \
		switch (how) {                                                                  \
			CASE(0, BINARY("mov"));                                                 \
			CASE(1, BINARY("add"));                                                 \
			CASE(2, BINARY("lock sub"));                                            \
			CASE(3, BINARY("and"));                                                 \
			CASE(4, BINARY("or"));                                                  \
			CASE(5, BINARY("xor"));                                                 \
			CASE(6, UNARY("inc" s " %0"));                                          \
			CASE(7, UNARY("lock dec" s " %0"));                                     \
			CASE(8, UNARY("not" s " %0"));                                          \
			CASE(9, UNARY("neg" s " %0"));                                          \
			CASE(10, SHIFT("shl" s));                                               \
			CASE(11, SHIFT("shr" s));                                               \
			CASE(12, SHIFT("sar" s));                                               \
			CASE(13, SHIFT("rol" s));                                               \
			CASE(14, SHIFT("ror" s));                                               \
			CASE(15, UNARY("shr" s " %0"));                                         \
			CASE(16, UNARY("add" s " $-3, %0"));                                    \
			CASE(17, UNARY("mov" s " $-2, %0"));                                    \
			CASE(18, EXCHANGE("xchg"));                                             \
			CASE(19, EXCHANGE("lock xadd"));                                        \
		default:                                                                        \
			__asm__ volatile("lock cmpxchg %2, %0"                                  \
					 : "+m"(*at), "+&a"(spare)                              \
					 : "q"(value)                                           \
					 : "cc");                                               \
		}                                                                               \
	}

DEFINE_WRITE(8, "b")
DEFINE_WRITE(16, "w")
DEFINE_WRITE(32, "l")
DEFINE_WRITE(64, "q")

/* The bit's number leads from the word after the cell back into it. */
static void write_bit(int how, long bit)
{
	volatile uint64_t *after = &cell + 1;

	if (how == 0)
		__asm__ volatile("btsq %1, (%0)" : : "r"(after), "r"(bit - 64) : "cc", "memory");
	else if (how == 1)
		__asm__ volatile("btrq %1, (%0)" : : "r"(&cell), "r"(bit) : "cc", "memory");
	else
		__asm__ volatile("btcq $37, %0" : "+m"(cell) : : "cc");
}

static void write_somehow(unsigned int size, unsigned int offset)
{
	volatile void *at = (volatile char *)&cell + offset;
	uint64_t value = (uint64_t)random() << 33 ^ random();
	int how = random() % 24;

	if (size == 1)
		write8(at, how, value);
	else if (size == 2)
		write16(at, how, value);
	else if (size == 4)
		write32(at, how, value);
	else if (how < 21)
		write64(at, how, value);
	else
		write_bit(how - 21, value % 64);
}

/* A value that no sample shows, then a sum with it, and then one that is known again. */
static void write_unknown(void)
{
	__asm__ volatile("movq %1, %0\n incq %0\n movq $7, %0" : "+m"(cell) : "x"(5L) : "cc");
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	puts("ready");
	fflush(stdout);
	getchar();
	if (!strcmp(argv[1], "unknown")) {
		write_unknown();
		return 0;
	}
	srandom(atoi(argv[1]));
	cell = 0;
	for (long i = atol(argv[2]); i > 0; i--) {
		unsigned int size = 1 << random() % 4, offset = random() % 8 / size * size;

		write_somehow(size, offset);
		printf("%u %u %lu\n", offset, size,
		       cell >> 8 * offset & UINT64_MAX >> (64 - 8 * size));
	}
	return 0;
}

#else

int main(void)
{
	return 2;
}

#endif
