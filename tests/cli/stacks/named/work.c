// SPDX-License-Identifier: GPL-2.0-only
/* Code that compilers inline, clone and split, and that linkers fold, move and discard. */
#include <stdlib.h>

#define INLINE static inline __attribute__((always_inline))
#define APART __attribute__((noinline))

void no_type(void), no_size(void), neither(void), as_data(void);

INLINE void leaf(volatile long *cell)
{
	*cell += 3;
	if (__builtin_expect(*cell == 77, 0))
		abort();
	*cell *= 5;
}

INLINE void middle(volatile long *cell, int count)
{
	for (int i = 0; i < count; i++) {
		long step = i * *cell;

		leaf(cell + step);
	}
}

APART static long cloned(volatile long *cell, int always_seven, int unused)
{
	middle(cell, always_seven);
	return *cell;
}

APART __attribute__((cold)) long rare(volatile long *cell)
{
	leaf(cell);
	return *cell;
}

long discarded(volatile long *cell, int count)
{
	middle(cell, count);
	return *cell - 1;
}

long work(volatile long *cell, int count)
{
	middle(cell, count);
	if (count == 3)
		return rare(cell) + 1;
	leaf(cell);
	no_type();
	no_size();
	neither();
	as_data();
	return cloned(cell, 7, count) + 2;
}
