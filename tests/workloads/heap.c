// SPDX-License-Identifier: GPL-2.0-only
/* heap MODE COUNT: after a line on stdin, or its end, uses the malloc family with known leaks. */
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, noclone))
#define NR_THREADS 3
#define NR_SLOTS 64

static long count;
/* The compiler can see through none of these. */
static void *volatile sink, *volatile nothing;
static volatile size_t too_much = SIZE_MAX / 2, zero;
static const char *volatile word = "four";
static void *aligned;

#define LEAKER(name, expression)     \
	static KEEP void name(void)  \
	{                            \
		sink = (expression); \
	}

LEAKER(by_malloc, malloc(11))
LEAKER(by_calloc, calloc(3, 7))
LEAKER(by_realloc_of_null, realloc(nothing, 31))
LEAKER(before_realloc, malloc(5))
LEAKER(by_realloc, realloc(sink, 4100))
LEAKER(by_reallocarray, reallocarray(nothing, 3, 17))
LEAKER(by_memalign, memalign(256, 61))
LEAKER(by_aligned_alloc, aligned_alloc(8, 72))
LEAKER(by_valloc, valloc(81))
LEAKER(by_pvalloc, pvalloc(91))
LEAKER(by_posix_memalign, posix_memalign(&aligned, 128, 101) ? NULL : aligned)
LEAKER(by_small_posix_memalign, posix_memalign(&aligned, 8, 111) ? NULL : aligned)
LEAKER(by_strdup, strdup(word))
LEAKER(before_failed_realloc, malloc(121))
LEAKER(failing, realloc(sink, too_much) ?: malloc(too_much) ?: calloc(too_much, 4))
LEAKER(misaligning, posix_memalign(&aligned, 3, 1) ? NULL : aligned)

static void family(void)
{
	for (long i = 0; i < count; i++) {
		by_malloc();
		by_calloc();
		by_realloc_of_null();
		before_realloc();
		by_realloc();
		by_reallocarray();
		by_memalign();
		by_aligned_alloc();
		by_valloc();
		by_pvalloc();
		by_posix_memalign();
		by_small_posix_memalign();
		by_strdup();
		before_failed_realloc();
		failing();
		misaligning();

		by_posix_memalign();
		free(sink);
		by_calloc();
		sink = realloc(sink, zero);
		free(nothing);
	}
}

static void *slots[NR_SLOTS];

/* Each block passes through slots that all threads share, and its first word is its size. */
static KEEP void *shuffle(void *seed)
{
	unsigned int state = (uintptr_t)seed;

	for (long i = 0; i < count; i++) {
		void **slot = &slots[rand_r(&state) % NR_SLOTS];
		size_t size = sizeof(size) + rand_r(&state) % 2000;
		size_t *block = realloc(__atomic_exchange_n(slot, NULL, __ATOMIC_ACQ_REL), size);

		if (!block)
			abort();
		*block = size;
		free(__atomic_exchange_n(slot, block, __ATOMIC_ACQ_REL));
	}
	return NULL;
}

/* Prints the bytes and blocks that are left. */
static void threads(void)
{
	size_t bytes = 0, blocks = 0;
	pthread_t all[NR_THREADS];

	for (uintptr_t i = 0; i < NR_THREADS; i++)
		if (pthread_create(&all[i], NULL, shuffle, (void *)i))
			abort();
	for (size_t i = 0; i < NR_THREADS; i++)
		pthread_join(all[i], NULL);
	for (size_t i = 0; i < NR_SLOTS; i++) {
		bytes += slots[i] ? *(size_t *)slots[i] : 0;
		blocks += slots[i] != NULL;
	}
	printf("%zu %zu\n", bytes, blocks);
}

/* Both get the same addresses, and the child frees its copy of what the parent leaks. */
static void twins(void)
{
	void *inherited;

	for (long i = 0; i < count; i++) {
		by_malloc();
		inherited = sink;
		if (fork() == 0) {
			free(inherited);
			by_calloc();
			_exit(0);
		}
		wait(NULL);
		by_calloc();
	}
}

/* An allocator of its own. A NULL and every other object come to nothing. */
KEEP void pool_taken(long object, long size);
KEEP void pool_taken(long object, long size)
{
	__asm__ volatile("" : : "r"(object), "r"(size));
}

KEEP void pool_given(long object);
KEEP void pool_given(long object)
{
	__asm__ volatile("nop" : : "r"(object));
}

static KEEP void pool(void)
{
	for (long i = 0; i <= count; i++) {
		pool_taken(i, 10);
		if (i % 2)
			pool_given(i);
	}
	pool_given(count + 1);
	sink = NULL;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} modes[] = {
		{ "family", family }, { "threads", threads }, { "twins", twins }, { "pool", pool }
	};

	for (size_t i = 0; argc == 3 && i < sizeof(modes) / sizeof(*modes); i++) {
		if (strcmp(argv[1], modes[i].name) != 0)
			continue;
		count = atol(argv[2]);
		/* With buffers, stdio would allocate. */
		setvbuf(stdin, NULL, _IONBF, 0);
		setvbuf(stdout, NULL, _IONBF, 0);
		puts("ready");
		getchar();
		modes[i].run();
		return 0;
	}
	return 2;
}
