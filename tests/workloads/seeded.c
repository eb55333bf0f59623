// SPDX-License-Identifier: GPL-2.0-only
/* Workloads for comparing the engines. A test can work out every argument from the seed. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static long count;
static uint64_t state;
static volatile long sink;

/* SplitMix64. */
static uint64_t next(void)
{
	uint64_t z = state += 0x9e3779b97f4a7c15;

	z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
	z = (z ^ z >> 27) * 0x94d049bb133111eb;
	return z ^ z >> 31;
}

/* Of any magnitude and either sign. */
static int64_t next_number(void)
{
	int64_t bits = next();

	return bits >> next() % 64;
}

static void getppid_loop(void)
{
	for (long i = 0; i < count; i++)
		syscall(SYS_getppid, i, 0L, 0L, 0L, 0L, 0L);
}

/* COUNT times getppid(), with six seeded arguments that it ignores. The first is below 8. */
static void numbers(void)
{
	for (long i = 0; i < count; i++) {
		int64_t args[6] = { next() % 8 };

		for (int n = 1; n < 6; n++)
			args[n] = next_number();
		syscall(SYS_getppid, args[0], args[1], args[2], args[3], args[4], args[5]);
	}
}

/* COUNT times splice(), which fails for its flags, with five seeded arguments. */
static void parameters(void)
{
	for (long i = 0; i < count; i++) {
		int64_t args[5];

		for (int n = 0; n < 5; n++)
			args[n] = next() % 1000 + 1;
		syscall(SYS_splice, args[0], args[1], args[2], args[3], args[4], 0x100L);
	}
}

/* COUNT times, takes a name of 1 to 15 letters from "ab", then calls getppid(). */
static void names(void)
{
	for (long i = 0; i < count; i++) {
		char name[16] = "";
		int len = next() % 15 + 1;

		for (int at = 0; at < len; at++)
			name[at] = "ab"[next() % 2];
		prctl(PR_SET_NAME, name);
		syscall(SYS_getppid);
	}
}

/* Sends itself SIGURG, which is ignored, COUNT times. */
static void signals(void)
{
	pid_t self = getpid();

	for (long i = 0; i < count; i++)
		kill(self, SIGURG);
}

/* Every system call number from SEED to SEED + COUNT - 1, with arguments that none accepts. */
static void recent(void)
{
	for (long i = 0; i < count; i++)
		syscall(state + i, -1L, -1L, -1L, -1L, -1L, -1L);
}

/* COUNT 32-bit getppid() calls, whose number is semget's for a 64-bit process. */
static void compat(void)
{
#ifdef __x86_64__
	for (long i = 0; i < count; i++) {
		long result = 64;

		__asm__ volatile("int $0x80"
				 : "+a"(result)
				 : "b"(1L), "c"(2L), "d"(3L), "S"(4L), "D"(5L)
				 : "r8", "r9", "r10", "r11", "memory");
	}
#endif
}

__attribute__((noinline, noclone, used)) long probed(long index, long tag)
{
	sink = index;
	return tag * 2;
}

/* Sleeps between calls, so that relatives often take turns on a CPU. */
static void *call_probed(void *tag)
{
	for (long i = 0; i < count; i++) {
		sink = probed(i, (long)tag);
		if (i % 16 == 0)
			usleep(1);
	}
	return NULL;
}

static pthread_t start_thread(void *(*run)(void *), long argument)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, run, (void *)argument))
		abort();
	return thread;
}

/* COUNT calls of probed() with each tag: 1 here, 2 and 3 in threads, 4 to 7 in child processes. */
static void family(void)
{
	pthread_t threads[] = { start_thread(call_probed, 2), start_thread(call_probed, 3) };

	for (long tag = 4; tag <= 7; tag++) {
		if (!fork()) {
			call_probed((void *)tag);
			_exit(0);
		}
	}
	call_probed((void *)1);
	pthread_join(threads[0], NULL);
	pthread_join(threads[1], NULL);
	while (wait(NULL) > 0)
		continue;
}

static void *exec_again(void *unused)
{
	char text[32];

	snprintf(text, sizeof(text), "%ld", count);
	execl("/proc/self/exe", "seeded", "keys", text, "0", NULL);
	abort();
}

/* A thread that is not the leader execs `seeded keys COUNT`. */
static void thread_exec(void)
{
	pthread_join(start_thread(exec_again, 0), NULL);
}

static int go[2];

static void *wait_then_count(void *unused)
{
	char byte;

	if (read(go[0], &byte, 1) == 0)
		getppid_loop();
	return NULL;
}

/*
 * Starts a thread every 500 us, until a byte comes on stdin or there are 2,000. Each then calls
 * getppid() COUNT times, once that byte has come. Prints their number.
 */
static void breed(void)
{
	static pthread_t threads[2000];
	size_t nr_threads = 0;
	char byte;

	if (pipe(go) || fcntl(STDIN_FILENO, F_SETFL, O_NONBLOCK))
		abort();
	while (read(STDIN_FILENO, &byte, 1) < 0) {
		if (nr_threads < sizeof(threads) / sizeof(*threads))
			threads[nr_threads++] = start_thread(wait_then_count, 0);
		usleep(500);
	}
	close(go[1]);
	for (size_t i = 0; i < nr_threads; i++)
		pthread_join(threads[i], NULL);
	printf("%zu\n", nr_threads);
}

static const struct {
	const char *name;
	void (*run)(void);
} modes[] = {
	{ "numbers", numbers },	  { "parameters", parameters },	  { "names", names },
	{ "keys", getppid_loop }, { "recent", recent },		  { "compat", compat },
	{ "family", family },	  { "thread-exec", thread_exec }, { "breed", breed },
	{ "signals", signals },
};

int main(int argc, char **argv)
{
	char byte;

	for (size_t i = 0; argc == 4 && i < sizeof(modes) / sizeof(*modes); i++) {
		if (strcmp(argv[1], modes[i].name))
			continue;
		count = strtol(argv[2], NULL, 0);
		state = strtoull(argv[3], NULL, 0);
		/* Leaves time to attach. */
		if (getenv("SEEDED_WAIT") && read(STDIN_FILENO, &byte, 1) < 0)
			return 1;
		modes[i].run();
		return 0;
	}
	fprintf(stderr, "usage: seeded MODE COUNT SEED\n");
	return 2;
}
