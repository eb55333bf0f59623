// SPDX-License-Identifier: GPL-2.0-only
/* Steps that stay on their stack. */
#include "nested.h"

#include <alloca.h>
#include <string.h>
#include <sys/mman.h>

#define PAGE_BYTES 4096
#define LARGE_BYTES (100 << 10)

/* The room is never written, so it holds the return addresses of earlier calls. */
#define FIXED_FRAME(name, bytes)  \
	STEP(name)                \
	{                         \
		char room[bytes]; \
                                  \
		ESCAPE(room);     \
		NEXT();           \
	}

FIXED_FRAME(left, 8)
FIXED_FRAME(right, 8)
FIXED_FRAME(descend, 24)
FIXED_FRAME(small, 200)
FIXED_FRAME(medium, 1500)
FIXED_FRAME(roomy, 9000)

STEP(touched)
{
	char room[LARGE_BYTES];

	memset(room, 0x5a, sizeof(room));
	ESCAPE(room);
	NEXT();
}

/* Its pages are not in memory, whatever was there before. */
STEP(untouched)
{
	char room[LARGE_BYTES];

	CHECK(!madvise(room + (-(size_t)room % PAGE_BYTES), sizeof(room) - PAGE_BYTES,
		       MADV_DONTNEED));
	NEXT();
}

STEP(grow)
{
	char *room = alloca(NUMBER);

	ESCAPE(room);
	NEXT();
}

/* Goes on at NUMBER bytes below main(), so that different paths have one stack pointer. */
STEP(level)
{
	long missing = (char *)__builtin_frame_address(0) - (stack_base - NUMBER);
	char *room = alloca(missing > 0 && missing <= NUMBER ? missing : 1);

	ESCAPE(room);
	NEXT();
}

/* gcc describes such a frame with expressions. */
STEP(realigned)
{
	_Alignas(64) char aligned[64];
	char *room = alloca(NUMBER + 1);

	ESCAPE(aligned);
	ESCAPE(room);
	NEXT();
}

static int compare(const void *a, const void *b)
{
	NEXT();
	return 0;
}

STEP(sorting)
{
	int two[2] = { 0 };

	qsort(two, 2, sizeof(*two), compare);
}

STEP(repeat)
{
	const struct step *rest = next_step;

	for (long count = NUMBER; count; count--) {
		next_step = rest;
		NEXT();
	}
}

void call_opaquely(void (*function)(void));
/* No CFI, no frame pointer, and a stack pointer that cannot be followed. */
__asm__(".pushsection .text\n"
	".globl call_opaquely\n"
	".type call_opaquely, @function\n"
	"call_opaquely:\n"
	"	push %rbp; push %rbx; mov %rsp, %rbx; mov $1, %ebp\n"
	"	sub $64, %rsp; and $-32, %rsp; call *%rdi\n"
	"	mov %rbx, %rsp; pop %rbx; pop %rbp; ret\n"
	".size call_opaquely, . - call_opaquely\n"
	".popsection");

static void beyond_opaque(void)
{
	outermost = __builtin_return_address(0);
	NEXT();
	outermost = NULL;
}

STEP(opaque)
{
	call_opaquely(beyond_opaque);
}
