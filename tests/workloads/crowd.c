// SPDX-License-Identifier: GPL-2.0-only
/*
 * A process with many threads that wait. usage: crowd THREADS [leaderless]
 *
 * It prints "ready". At a line on stdin, each thread calls step() once and leaks LEAK_BYTES. So do
 * FEW more threads that they start, FEW children that they fork, and FEW that they fork and exec.
 * It then prints how many calls that made, and ends with stdin.
 *
 * "crowd siblings" forks FEW children, which take turns to call step() 100, 200... times.
 */
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define FEW 4
#define LEAK_BYTES 4242
#define STACK_BYTES (256 * 1024)

static pthread_attr_t small_stack;
static sem_t attached, gate, done;
static long nr_threads;
static void *volatile leaked;

__attribute__((noipa)) long step(long number)
{
	leaked = malloc(LEAK_BYTES);
	return number + 1;
}

static void *run_late(void *number)
{
	step((long)number);
	return NULL;
}

static void run_child(const char *mode)
{
	pid_t pid = fork();

	if (pid == 0 && mode)
		execl("/proc/thread-self/exe", "crowd", mode, NULL);
	if (pid == 0)
		_exit(step(-1));
	waitpid(pid, NULL, 0);
}

static void *run_thread(void *arg)
{
	long number = (long)arg;
	pthread_t late;

	sem_wait(&gate);
	step(number);
	if (number >= nr_threads - FEW) {
		pthread_create(&late, &small_stack, run_late, arg);
		pthread_join(late, NULL);
		run_child(NULL);
		run_child("child");
	}
	sem_post(&done);
	return NULL;
}

/* Unless it is NULL, the @first thread leaves before the others start. */
static void *direct(void *first)
{
	puts("ready");
	fflush(stdout);
	if (getchar() == EOF)
		exit(0);
	sem_post(&attached);
	if (first)
		pthread_join(*(pthread_t *)first, NULL);
	for (long i = 0; i < nr_threads; i++)
		sem_post(&gate);
	for (long i = 0; i < nr_threads; i++)
		sem_wait(&done);
	printf("%ld\n", nr_threads + 3L * FEW);
	fflush(stdout);
	while (getchar() != EOF)
		continue;
	exit(0);
}

static int run_siblings(void)
{
	for (int child = 1; child <= FEW; child++) {
		if (fork())
			continue;
		for (int i = 0; i < 100 * child; i++) {
			step(i);
			sched_yield();
		}
		return 0;
	}
	while (wait(NULL) > 0)
		continue;
	return 0;
}

int main(int argc, char **argv)
{
	static pthread_t first;
	pthread_t thread;

	if (argc < 2)
		return 2;
	if (!strcmp(argv[1], "child"))
		return (int)step(-1);
	if (!strcmp(argv[1], "siblings"))
		return run_siblings();
	nr_threads = strtol(argv[1], NULL, 10);
	sem_init(&attached, 0, 0);
	sem_init(&gate, 0, 0);
	sem_init(&done, 0, 0);
	pthread_attr_init(&small_stack);
	pthread_attr_setstacksize(&small_stack, STACK_BYTES);
	for (long i = 0; i < nr_threads; i++)
		if (pthread_create(&thread, &small_stack, run_thread, (void *)i))
			return 1;
	if (argc == 2)
		direct(NULL);
	first = pthread_self();
	pthread_create(&thread, NULL, direct, &first);
	sem_wait(&attached);
	pthread_exit(NULL);
}
