// SPDX-License-Identifier: GPL-2.0-only
/* System calls whose pairing is known in advance: timed MODE COUNT. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static long count;

/* COUNT calls of getpgid() fail, twice as many succeed, and COUNT calls do not exist. */
static void fail(void)
{
	for (long i = 0; i < count; i++) {
		syscall(SYS_getpgid, -1);
		syscall(SYS_getpgid, 0);
		syscall(SYS_getpgid, 0);
		syscall(-1);
	}
}

static void ignore(int signal)
{
}

/* COUNT handlers, each of which returns into a call that has failed with EINTR. */
static void signals(void)
{
	sigset_t blocked, none;

	sigemptyset(&none);
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGUSR1);
	sigprocmask(SIG_BLOCK, &blocked, NULL);
	signal(SIGUSR1, ignore);
	for (long i = 0; i < count; i++) {
		raise(SIGUSR1);
		sigsuspend(&none);
	}
}

static void *exec_true(void *unused)
{
	execl("/bin/true", "true", NULL);
	abort();
}

/* One execve(), by a thread that is not the first. */
static void thread_exec(void)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, exec_true, NULL))
		abort();
	pause();
}

/* After a line on stdin, says so and calls pause(). */
static void hang(void)
{
	getchar();
	puts("hanging");
	fflush(stdout);
	pause();
}

static const struct {
	const char *name;
	void (*run)(void);
} modes[] = {
	{ "fail", fail },
	{ "signals", signals },
	{ "thread-exec", thread_exec },
	{ "hang", hang },
};

int main(int argc, char **argv)
{
	count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
	for (size_t i = 0; argc > 1 && i < sizeof(modes) / sizeof(*modes); i++) {
		if (strcmp(argv[1], modes[i].name) == 0) {
			modes[i].run();
			return 0;
		}
	}
	fputs("usage: timed fail|signals|thread-exec|hang [COUNT]\n", stderr);
	return 2;
}
