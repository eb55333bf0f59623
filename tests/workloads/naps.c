// SPDX-License-Identifier: GPL-2.0-only
/*
 * naps deep FRAMES: reads stdin under FRAMES calls of descend(), below a frame of 2 MB that
 * is never touched. It prints an empty line first.
 *
 * naps kinds ROUNDS: blocks on a timerfd and on a socket in turn, in one call of read(). It prints
 * how often each really blocked, by the kernel's count of voluntary switches.
 */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline, noclone))
#define KEEP(pointer) asm volatile("" : : "r"(pointer) : "memory")

static NOINLINE void descend(long frames)
{
	char locals[400];

	if (frames > 1)
		descend(frames - 1);
	else if (write(STDOUT_FILENO, "\n", 1) != 1 || read(STDIN_FILENO, locals, 1) < 0)
		abort();
	KEEP(locals);
}

static NOINLINE void untouched(long frames)
{
	char hole[2 << 20];

	descend(frames);
	KEEP(hole);
}

static long switches(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw;
}

static NOINLINE long block_on(int fd)
{
	long before = switches(), word;

	KEEP(read(fd, &word, sizeof(word)));
	return switches() - before;
}

static void kinds(long rounds)
{
	int fds[3] = { timerfd_create(CLOCK_MONOTONIC, 0) };
	long blocked[2] = {};

	if (socketpair(AF_UNIX, SOCK_STREAM, 0, fds + 1) ||
	    setsockopt(fds[1], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ 0, 1 },
		       sizeof(struct timeval)))
		abort();
	mlockall(MCL_CURRENT);
	for (volatile long turn = 0; turn < 2 * rounds; turn++) {
		timerfd_settime(fds[0], 0, &(struct itimerspec){ .it_value = { 0, 500000 } }, NULL);
		blocked[turn % 2] += block_on(fds[turn % 2]);
	}
	fprintf(stderr, "naps: timerfd %ld socket %ld\n", blocked[0], blocked[1]);
}

int main(int argc, char **argv)
{
	if (argc == 3 && !strcmp(argv[1], "deep"))
		untouched(strtol(argv[2], NULL, 10));
	else if (argc == 3 && !strcmp(argv[1], "kinds"))
		kinds(strtol(argv[2], NULL, 10));
	else
		return 2;
	return 0;
}
