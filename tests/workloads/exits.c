// SPDX-License-Identifier: GPL-2.0-only
/* Functions that leave in every way that a compiler knows. Each is called with 0 to 29. */
#include <stdlib.h>

#define OPAQUE static __attribute__((noinline, noipa, used))

static volatile int sink;

OPAQUE int target(int n)
{
	return n + 1000;
}

OPAQUE int direct(int n)
{
	return target(n);
}

OPAQUE int twice(int n)
{
	return direct(n);
}

OPAQUE int sometimes(int n)
{
	return n % 2 ? target(n) : n;
}

OPAQUE long library(const char *text)
{
	return strtol(text, NULL, 10);
}

static int (*volatile pointer)(int);

OPAQUE int indirect(int n)
{
	return pointer(n);
}

/* Nothing tells where it goes, nor where it is called from. */
OPAQUE int by_pointer(int n)
{
	return n % 2 ? pointer(n) : n;
}

static int (*volatile second)(int) = by_pointer;

OPAQUE __attribute__((cold)) void rare(void)
{
	sink++;
}

OPAQUE int chilly(int n)
{
	if (n % 5)
		return n;
	rare();
	return -sink;
}

OPAQUE int switches(int n)
{
	switch (n % 6) {
	case 0:
		sink--;
		return 10;
	case 1:
		sink = 3;
		return 11;
	case 2:
		sink ^= n;
		return 12;
	case 3:
		sink = n;
		return 13;
	case 4:
		return target(4);
	case 5:
		sink += 7;
		return 15;
	default:
		return 0;
	}
}

/* Its loop starts at its first instruction. */
OPAQUE int drain(volatile int *left)
{
	do
		--*left;
	while (*left > 0);
	return 7;
}

int main(void)
{
	long sum = 0;

	pointer = target;
	for (int n = 0; n < 30; n++) {
		volatile int left = 10;

		sum += target(-1) + direct(n) + twice(n) + sometimes(n) + indirect(n) + second(n);
		sink = 0;
		sum += chilly(n);
		sum += library("42") + strtol("7", NULL, 10) + switches(n) + drain(&left);
	}
	return sum == 0;
}
