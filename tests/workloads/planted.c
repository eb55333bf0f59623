// SPDX-License-Identifier: GPL-2.0-only
/* Call trees, allocations and slow pairs whose every event is known, for uprobes to find. */
#define _GNU_SOURCE
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, noipa, used))
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")
#define MARKER(name, ...)                  \
	static KEEP void name(__VA_ARGS__) \
	{                                  \
		NO_TAIL_CALL();            \
	}

static long count;
static jmp_buf escape;

MARKER(leaf, void)
MARKER(begin, long key)
MARKER(end, long key)
MARKER(step, long key)
MARKER(other_step, long key)
MARKER(allocated, long object, long bytes)
MARKER(freed, long object)

static KEEP void middle(void)
{
	leaf();
	leaf();
	NO_TAIL_CALL();
}

static KEEP void outer(void)
{
	middle();
	leaf();
	usleep(100);
	NO_TAIL_CALL();
}

static void tree(void)
{
	for (long i = 0; i < count; i++)
		outer();
	leaf();
}

static KEEP void descend(long levels) /* NOLINT(misc-no-recursion) */
{
	if (levels > 1)
		descend(levels - 1);
	else
		leaf();
	NO_TAIL_CALL();
}

static void recursion(void)
{
	descend(count);
}

static KEEP void thrower(void)
{
	longjmp(escape, 1);
}

static KEEP void catcher(void)
{
	if (!setjmp(escape))
		thrower();
	NO_TAIL_CALL();
}

static void throws(void)
{
	for (long i = 0; i < count; i++) {
		catcher();
		leaf();
	}
}

static KEEP void stuck(void)
{
	leaf();
	pause();
	NO_TAIL_CALL();
}

/* `count` nests of five calls to eight functions: the octal digits of each nest's number. */
static void maze(void)
{
	for (long nest = 0; nest < count; nest++) {
		for (int level = 0; level < 5; level++)
			begin(nest >> 3 * level & 7);
		for (int level = 4; level >= 0; level--)
			end(nest >> 3 * level & 7);
	}
}

static void *helper(void *unused)
{
	other_step(1);
	other_step(2);
	return NULL;
}

/* One slow pair of key 1: within it, a rename, a thread's two steps, and `count` of its own. */
static void slow(void)
{
	pthread_t thread;

	step(1);
	begin(1);
	step(1);
	prctl(PR_SET_NAME, "renamed");
	if (pthread_create(&thread, NULL, helper, NULL) || pthread_join(thread, NULL))
		exit(1);
	usleep(50000);
	for (long i = 0; i < count; i++)
		step(2);
	end(1);
	step(1);
}

/* A call to read() that ends when the other thread has made `count` system calls. */
static void *flood(void *pipe_end)
{
	usleep(50000);
	for (long i = 0; i < count; i++)
		syscall(SYS_getppid);
	return write(*(int *)pipe_end, "", 1) == 1 ? NULL : pipe_end;
}

static void crowded(void)
{
	pthread_t thread;
	int ends[2];
	char byte;

	if (pipe(ends) || pthread_create(&thread, NULL, flood, &ends[1]) ||
	    read(ends[0], &byte, 1) != 1 || pthread_join(thread, NULL))
		exit(1);
}

static KEEP void allocate_small(long object)
{
	allocated(object, 24);
	NO_TAIL_CALL();
}

static KEEP void allocate_large(long object)
{
	allocated(object, 4096);
	NO_TAIL_CALL();
}

static KEEP void release(long object)
{
	freed(object);
	NO_TAIL_CALL();
}

/* `count` objects of each size, and as many failures. The small ones are freed. */
static void heap(void)
{
	for (long i = 1; i <= count; i++) {
		allocate_small(i * 64);
		allocate_large(i * 64 + 32);
		allocate_large(0);
		release(i * 64);
		release(0);
	}
}

static void heap_then_pause(void)
{
	heap();
	pause();
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} modes[] = {
		{ "tree", tree },	{ "maze", maze },   { "recursion", recursion },
		{ "throws", throws },	{ "stuck", stuck }, { "slow", slow },
		{ "crowded", crowded }, { "heap", heap },   { "heap-then-pause", heap_then_pause },
	};

	for (size_t i = 0; argc == 3 && i < sizeof(modes) / sizeof(modes[0]); i++) {
		if (strcmp(argv[1], modes[i].name) != 0)
			continue;
		count = strtol(argv[2], NULL, 10);
		modes[i].run();
		return 0;
	}
	fprintf(stderr, "usage: planted MODE COUNT\n");
	return 2;
}
