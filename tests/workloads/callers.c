// SPDX-License-Identifier: GPL-2.0-only
/*
 * callers ROUNDS: sleeps briefly, again and again, under three callers that leave the same stack
 * pointer. Each is called once in a round, but often() four times.
 *
 * It prints how often each one really blocked, by the kernel's count of voluntary switches.
 */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

static volatile long blocked[3];

static long switches(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw;
}

static NOINLINE long wrapper(void)
{
	long before = switches();

	usleep(50);
	return switches() - before;
}

static NOINLINE void often(void)
{
	blocked[0] += wrapper();
}

static NOINLINE void before(void)
{
	blocked[1] += wrapper();
}

static NOINLINE void after(void)
{
	blocked[2] += wrapper();
}

int main(int argc, char **argv)
{
	mlockall(MCL_CURRENT);
	for (long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 1; rounds > 0; rounds--) {
		before();
		for (int i = 0; i < 4; i++)
			often();
		after();
	}
	fprintf(stderr, "callers: often %ld before %ld after %ld\n", blocked[0], blocked[1],
		blocked[2]);
	return 0;
}
