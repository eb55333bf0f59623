// SPDX-License-Identifier: GPL-2.0-only
/*
 * Known stacks for a walk by frame pointers. Every hit is a getppid call made without libc.
 *
 *   framed paths N    N calls under often() and 1 in 3 as many under seldom()
 *   framed tree BITS  one call on each of the 2^BITS paths through left() and right()
 *   framed deep N     one call under N frames of descend()
 *   framed exec PATH  one call under before_exec(), then execs `PATH paths 3`
 */
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FRAME __attribute__((noinline, used))
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

static volatile long sink;

/* Without a call of its own, a function may be given no frame. */
static FRAME void keep_frame(void)
{
	sink++;
}

static FRAME void hit(void)
{
	keep_frame();
#ifdef __x86_64__
	long number = SYS_getppid;

	__asm__ volatile("syscall" : "+a"(number) : : "rcx", "r11", "memory");
#else
	register long number __asm__("x8") = SYS_getppid;

	__asm__ volatile("svc 0" : : "r"(number) : "x0", "memory");
#endif
}

/* Each has a constant of its own, so that the compiler cannot fold them into one. */
#define CALLER(name, mark)           \
	static FRAME void name(void) \
	{                            \
		hit();               \
		sink = mark;         \
	}

CALLER(often, 1)
CALLER(seldom, 2)
CALLER(before_exec, 3)

static void branch(int bits);

static FRAME void left(int bits)
{
	branch(bits);
	sink = 4;
}

static FRAME void right(int bits)
{
	branch(bits);
	sink = 5;
}

static FRAME void branch(int bits)
{
	if (bits) {
		left(bits - 1);
		right(bits - 1);
	} else {
		hit();
	}
	NO_TAIL_CALL();
}

static FRAME void descend(int depth)
{
	if (depth > 1)
		descend(depth - 1);
	else
		hit();
	NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
	int count = argc > 2 ? atoi(argv[2]) : 0;

	if (argc != 3)
		return 2;
	if (!strcmp(argv[1], "paths")) {
		for (int i = 0; i < count; i++)
			often();
		for (int i = 0; i < count / 3; i++)
			seldom();
	} else if (!strcmp(argv[1], "tree")) {
		branch(count);
	} else if (!strcmp(argv[1], "deep")) {
		descend(count);
	} else {
		before_exec();
		return execl(argv[2], argv[2], "paths", "3", NULL);
	}
	return 0;
}
