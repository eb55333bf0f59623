// SPDX-License-Identifier: GPL-2.0-only
/* Calls with known callers. Each line of stdin is "MODE COUNT [WORD]", and is answered with "done". */
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define KEEP static __attribute__((noinline, noipa, used))

static volatile long sink;
static long count;
static jmp_buf escape;

KEEP void leaf(long value)
{
	sink = value;
}

KEEP void *in_thread(void *unused)
{
	for (long i = 0; i < count; i++)
		leaf(i);
	return NULL;
}

KEEP void threads(void)
{
	pthread_t ids[4];

	for (int i = 0; i < 4; i++)
		pthread_create(&ids[i], NULL, in_thread, NULL);
	for (int i = 0; i < 4; i++)
		pthread_join(ids[i], NULL);
}

/* Only the outermost call sleeps. */
KEEP void descend(long depth, int outermost)
{
	if (depth > 1)
		descend(depth - 1, 0);
	if (outermost)
		nanosleep(&(struct timespec){ .tv_nsec = 20000000 }, NULL);
	sink = depth;
}

KEEP void maybe_escape(long index)
{
	if (index % 2)
		longjmp(escape, 1);
}

KEEP void escapes(void)
{
	for (volatile long i = 0; i < count; i++)
		if (!setjmp(escape))
			maybe_escape(i);
}

static inline __attribute__((always_inline)) void dissolved(void)
{
	sink = sink * 3;
}

static inline __attribute__((always_inline, used)) void half_dissolved(void)
{
	sink = sink * 5;
}

KEEP void solvent(void)
{
	dissolved();
	half_dissolved();
}

KEEP void measures(const char *text)
{
	size_t (*volatile length)(const char *) = strlen;

	for (long i = 0; i < count; i++)
		sink = (long)length(text);
}

KEEP void loads(const char *library)
{
	long (*version)(void) = dlsym(dlopen(library, RTLD_NOW), "zlibVersion");

	for (long i = 0; i < count; i++)
		sink = version();
}

/* Answers before it returns, which it does at the next line. */
KEEP void holds(void)
{
	char line[16];

	puts("done");
	fflush(stdout);
	sink = fgets(line, sizeof(line), stdin) != NULL;
}

int main(void)
{
	char line[256];

	while (fgets(line, sizeof(line), stdin)) {
		const char *mode = strtok(line, " \n") ?: "";
		const char *number = strtok(NULL, " \n") ?: "0", *word = strtok(NULL, "\n") ?: "";

		count = strtol(number, NULL, 10);
		if (!strcmp(mode, "threads"))
			threads();
		else if (!strcmp(mode, "descend"))
			descend(count, 1);
		else if (!strcmp(mode, "escapes"))
			escapes();
		else if (!strcmp(mode, "solvent"))
			solvent();
		else if (!strcmp(mode, "measures"))
			measures(word);
		else if (!strcmp(mode, "loads"))
			loads(word);
		else if (!strcmp(mode, "holds"))
			holds();
		else if (!strcmp(mode, "exec"))
			execlp(word, word, NULL);
		puts("done");
		fflush(stdout);
	}
	return 0;
}
