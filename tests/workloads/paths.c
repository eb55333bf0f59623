// SPDX-License-Identifier: GPL-2.0-only
/*
 * For each line "FIRST END" on stdin, calls lseek(-1, N) for those N, and then prints a line. Each
 * call has a stack of its own: the frames zero() and one() spell N, its highest bit innermost.
 */
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#define BITS 21
#define FRAMED optimize("O0", "no-omit-frame-pointer")
#define STEP(name)                                                               \
	static __attribute__((noinline, FRAMED)) void name(long number, int bit) \
	{                                                                        \
		if (bit == BITS)                                                 \
			seek(number);                                            \
		else                                                             \
			(number >> bit & 1 ? one : zero)(number, bit + 1);       \
	}

static void zero(long number, int bit);
static void one(long number, int bit);

/* syscall() keeps no frame pointer, so it hides this caller. */
static __attribute__((noinline, FRAMED)) void seek(long number)
{
	syscall(SYS_lseek, -1, number, SEEK_SET);
}

STEP(zero)
STEP(one)

int main(void)
{
	for (long number, end; scanf("%ld %ld", &number, &end) == 2;) {
		for (; number < end; number++)
			(number & 1 ? one : zero)(number, 1);
		puts("done");
		fflush(stdout);
	}
	return 0;
}
