// SPDX-License-Identifier: GPL-2.0-only
/*
 * Targets to attach to. Each mode sets up, prints "ready", and waits for a line on stdin before any
 * task calls getppid(). It then prints how many such calls there were in all.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <linux/io_uring.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static long calls, tasks;
static pthread_barrier_t barrier;
static struct {
	atomic_bool open;
	atomic_long total, alive;
} * shared;

static void wait_at_gate(void)
{
	char line[8];

	puts("ready");
	fflush(stdout);
	if (!fgets(line, sizeof(line), stdin))
		exit(1);
	shared->open = true;
}

__attribute__((noipa)) static void *work(void *unused)
{
	for (long i = 0; i < calls; i++)
		syscall(SYS_getppid);
	shared->total += calls;
	return unused;
}

static pthread_t start(void *(*run)(void *))
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, run, NULL))
		abort();
	return thread;
}

static void *work_at_barrier(void *unused)
{
	pthread_barrier_wait(&barrier);
	return work(unused);
}

/* TASKS threads from before the attach; after it, one new thread and one child with a thread. */
static void family(void)
{
	pthread_t *threads = calloc(tasks + 1, sizeof(*threads));

	pthread_barrier_init(&barrier, NULL, tasks + 1);
	for (long i = 0; i < tasks; i++)
		threads[i] = start(work_at_barrier);
	wait_at_gate();
	work_at_barrier(NULL);
	threads[tasks] = start(work);
	if (fork() == 0) {
		pthread_join(start(work), NULL);
		work(NULL);
		_exit(0);
	}
	wait(NULL);
	for (long i = 0; i <= tasks; i++)
		pthread_join(threads[i], NULL);
	free(threads);
}

static void *linger(void *unused)
{
	for (int i = 0; i < 20 && !shared->open; i++)
		usleep(10000);
	if (shared->open)
		work(NULL);
	shared->alive--;
	return unused;
}

static void *breed(void *unused)
{
	while (!shared->open) {
		shared->alive++;
		pthread_detach(start(linger));
		usleep(1000);
	}
	shared->alive--;
	return unused;
}

/* TASKS threads each create a thread every millisecond, all through the attach. */
static void storm(void)
{
	shared->alive = tasks;
	for (long i = 0; i < tasks; i++)
		pthread_detach(start(breed));
	wait_at_gate();
	while (shared->alive)
		usleep(1000);
}

/* TASKS children at once, each with 50 children that outlive it. */
static void brood(void)
{
	int lifeline[2];

	wait_at_gate();
	if (pipe(lifeline))
		abort();
	for (long i = 0; i < tasks; i++) {
		if (fork())
			continue;
		for (int left = 50; left && fork(); left--)
			;
		work(NULL);
		_exit(0);
	}
	close(lifeline[1]);
	if (read(lifeline[0], &(char){ 0 }, 1))
		abort();
}

static void *exec_again(void *unused)
{
	char count[32];

	snprintf(count, sizeof(count), "%ld", calls);
	execl("/proc/self/exe", "gated", "now", count, "0", NULL);
	abort();
}

/* TASKS idle threads; then a thread that is not the leader runs exec. */
static void thread_exec(void)
{
	pthread_barrier_init(&barrier, NULL, tasks + 1);
	for (long i = 0; i < tasks; i++)
		start(work_at_barrier);
	wait_at_gate();
	pthread_join(start(exec_again), NULL);
}

static void now(void)
{
	work(NULL);
	pthread_join(start(work), NULL);
}

/* The parent exits at once, and its child works later. */
static void orphan(void)
{
	wait_at_gate();
	if (fork())
		_exit(0);
	usleep(400000);
	work(NULL);
}

/* Waits in epoll_wait(), and exits with 3 if anything interrupts that. */
static void nervous(void)
{
	struct epoll_event event = { .events = EPOLLIN };
	int epoll = epoll_create1(0);

	epoll_ctl(epoll, EPOLL_CTL_ADD, STDIN_FILENO, &event);
	puts("ready");
	fflush(stdout);
	if (epoll_wait(epoll, &event, 1, -1) < 0 && errno == EINTR)
		exit(3);
	work(NULL);
}

/* Has the kernel start a polling thread for an io_uring. Prints 1 if it did, instead of a count. */
static void uring(void)
{
	struct io_uring_params params = { .flags = IORING_SETUP_SQPOLL, .sq_thread_idle = 1 };

	wait_at_gate();
	shared->total = syscall(SYS_io_uring_setup, 1, &params) >= 0;
	usleep(400000);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} modes[] = {
		{ "family", family }, { "storm", storm },   { "thread-exec", thread_exec },
		{ "now", now },	      { "orphan", orphan }, { "nervous", nervous },
		{ "uring", uring },   { "brood", brood },
	};

	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	for (size_t i = 0; argc == 4 && i < sizeof(modes) / sizeof(*modes); i++) {
		if (strcmp(argv[1], modes[i].name))
			continue;
		calls = strtol(argv[2], NULL, 10);
		tasks = strtol(argv[3], NULL, 10);
		modes[i].run();
		printf("%ld\n", (long)shared->total);
		return 0;
	}
	fprintf(stderr,
		"usage: gated family|storm|thread-exec|now|orphan|nervous|uring|brood CALLS TASKS\n");
	return 2;
}
