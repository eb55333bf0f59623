// SPDX-License-Identifier: GPL-2.0-only
/* At a line on stdin, waits in vfork() for a child that calls getppid() and awaits another. */
#define _GNU_SOURCE
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static int await_line(void)
{
	char line[3];

	return read(STDIN_FILENO, line, sizeof(line)) != sizeof(line);
}

static int child(void *unused)
{
	return getppid() < 0 || await_line();
}

int main(void)
{
	static char stack[1 << 16] __attribute__((aligned(16)));

	puts("ready");
	fflush(stdout);
	if (await_line() || clone(child, stack + sizeof(stack), CLONE_VFORK | SIGCHLD, NULL) < 0)
		return 1;
	puts("done");
	return 0;
}
