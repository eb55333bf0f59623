// SPDX-License-Identifier: GPL-2.0-only
/*
 * For each line "FIRST END" on stdin, calls lseek(-1, N) for those N, and then prints a line. Each
 * call has a stack of its own: the frames zero() and one() spell N, its highest bit innermost.
 */
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#define BITS 21
/* Forces a frame pointer, and keeps the compiler from making a jump of a call or merging functions. */
#define KEEP_FRAME(name) asm volatile("/* " #name " */" : : "r"(__builtin_frame_address(0)))
#define STEP(name)                                                       \
	static __attribute__((noinline)) void name(long number, int bit) \
	{                                                                \
		if (bit == BITS)                                         \
			seek(number);                                    \
		else                                                     \
			steps[number >> bit & 1](number, bit + 1);       \
		KEEP_FRAME(name);                                        \
	}

static void zero(long number, int bit);
static void one(long number, int bit);
static void (*volatile const steps[])(long number, int bit) = { zero, one };

/* syscall() keeps no frame pointer, so it hides this caller. */
static __attribute__((noinline)) void seek(long number)
{
	syscall(SYS_lseek, -1, number, SEEK_SET);
	KEEP_FRAME(seek);
}

STEP(zero)
STEP(one)

int main(void)
{
	for (long number, end; scanf("%ld %ld", &number, &end) == 2;) {
		for (; number < end; number++)
			steps[number & 1](number, 1);
		puts("done");
		fflush(stdout);
	}
	return 0;
}
