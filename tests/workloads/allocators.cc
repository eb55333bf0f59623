// SPDX-License-Identifier: GPL-2.0-only
/*
 * Each function of main() leaks a known size, and pairs every other allocation with a free. Built by
 * its test, against each allocator: with -DJEMALLOC or -DTCMALLOC, it also uses their own functions.
 */
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>

#define STEP extern "C" __attribute__((noipa)) void
#define LEAK(name, call) STEP name() { sink = call; }

extern "C" {
void *mallocx(size_t size, int flags);
void *rallocx(void *block, size_t size, int flags);
size_t xallocx(void *block, size_t size, size_t extra, int flags);
void dallocx(void *block, int flags);
void sdallocx(void *block, size_t size, int flags);
void *tc_malloc(size_t size);
void *tc_malloc_skip_new_handler(size_t size);
void *tc_new(size_t size);
void tc_free(void *block);
void tc_delete_sized(void *block, size_t size);
}

static void *volatile sink, *volatile reserve;
static volatile size_t too_much = (size_t)1 << 62;
static const std::align_val_t wide{ 64 };

LEAK(by_malloc, malloc(10))
LEAK(by_calloc, calloc(2, 10))
LEAK(by_realloc, realloc(sink = malloc(1), 30000))
LEAK(by_new, operator new(40))
LEAK(by_array, operator new[](50))
LEAK(by_nothrow, operator new(60, std::nothrow))
LEAK(by_nothrow_array, operator new[](70, std::nothrow))
LEAK(by_aligned, operator new(128, wide))
LEAK(by_aligned_array, operator new[](192, wide))
LEAK(by_aligned_nothrow, operator new(256, wide, std::nothrow))
LEAK(by_aligned_nothrow_array, operator new[](320, wide, std::nothrow))

STEP by_posix_memalign()
{
	void *block;

	if (posix_memalign(&block, 64, 80) == 0)
		sink = block;
}

STEP pairs()
{
	free(sink = malloc(1));
	operator delete(sink = operator new(1));
	operator delete(sink = operator new(1), 1);
	operator delete(sink = operator new(1, std::nothrow), std::nothrow);
	operator delete(sink = operator new(64, wide), wide);
	operator delete(sink = operator new(64, wide), 64, wide);
	operator delete(sink = operator new(64, wide, std::nothrow), wide, std::nothrow);
	operator delete[](sink = operator new[](1));
	operator delete[](sink = operator new[](1), 1);
	operator delete[](sink = operator new[](1, std::nothrow), std::nothrow);
	operator delete[](sink = operator new[](64, wide), wide);
	operator delete[](sink = operator new[](64, wide), 64, wide);
	operator delete[](sink = operator new[](64, wide, std::nothrow), wide, std::nothrow);
#ifdef JEMALLOC
	dallocx(sink = malloc(1), 0);
	sdallocx(sink = mallocx(1, 0), 1, 0);
#elif defined(TCMALLOC)
	tc_free(sink = tc_malloc(1));
	tc_delete_sized(sink = tc_new(1), 1);
#endif
}

#ifdef JEMALLOC
LEAK(by_own, rallocx(mallocx(1, 0), 9000, 0))

STEP by_own_too()
{
	xallocx(sink = mallocx(89, 0), 90, 0, 0);
	xallocx(sink, 1 << 20, 0, 0);
}
#elif defined(TCMALLOC)
LEAK(by_own, tc_new(9000))
LEAK(by_own_too, tc_malloc_skip_new_handler(90))
#else
LEAK(by_own, malloc(9000))
LEAK(by_own_too, malloc(90))
#endif

static void give_up_reserve()
{
	operator delete(reserve);
	std::set_new_handler(nullptr);
}

/* Further down the stack than the call that threw. */
STEP after_throw(void *block)
{
	volatile char room[1024];

	room[0] = 0;
	operator delete(block);
	sink = operator new(100);
}

STEP throws()
{
	void *block = operator new(1);

	reserve = operator new(1);
	std::set_new_handler(give_up_reserve);
	try {
		sink = operator new(too_much);
	} catch (const std::bad_alloc &) {
		after_throw(block);
	}
}

/* With an argument, it first waits for a line. */
int main(int argc, char **)
{
	if (argc > 1 && (puts("ready") < 0 || fflush(stdout) || getchar() < 0))
		return 1;
	for (int i = 0; i < 5; i++) {
		by_malloc(), by_calloc(), by_realloc(), by_posix_memalign(), by_own(), by_own_too();
		by_new(), by_array(), by_nothrow(), by_nothrow_array();
		by_aligned(), by_aligned_array(), by_aligned_nothrow(), by_aligned_nothrow_array();
		pairs();
		throws();
	}
	return 0;
}
