// SPDX-License-Identifier: GPL-2.0-only
/* tall ROUNDS FRAMES: fixed work below so many frames of 4 KB. Prints the time of a round. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define FRAME_WORDS 512
#define SPINS 400000

static volatile long sink;

static __attribute__((noinline, noclone)) void descend(long depth)
{
	volatile long frame[FRAME_WORDS];

	frame[0] = frame[FRAME_WORDS - 1] = depth;
	if (depth > 1)
		descend(depth - 1);
	else
		for (long i = 0; i < SPINS; i++)
			sink = sink * 3 + 1;
	sink = frame[0];
}

static double now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

int main(int argc, char **argv)
{
	long rounds = argc == 3 ? atol(argv[1]) : 0;
	double start_ns = now_ns();

	if (rounds < 1) {
		fprintf(stderr, "usage: tall ROUNDS FRAMES\n");
		return 2;
	}
	for (long i = 0; i < rounds; i++)
		descend(atol(argv[2]));
	fprintf(stderr, "tall: %.1f ns/op\n", (now_ns() - start_ns) / (double)rounds);
	return 0;
}
