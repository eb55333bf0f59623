// SPDX-License-Identifier: GPL-2.0-only
/*
 * Lets a tool name any addresses of this program, given in hex on stdin as the linker knew them: it
 * calls getppid() under chains of frame pointers that have them as callers.
 */
#include <stdio.h>
#include <sys/syscall.h>

#define CHAIN_FRAMES 100

struct record {
	struct record *caller;
	unsigned long return_address;
};

long work(volatile long *cell, int count);
long app_work(volatile long *cell, int count);

static void call_under(struct record *chain)
{
	long number = SYS_getppid;

	__asm__ volatile("xchg %1, %%rbp; syscall; xchg %1, %%rbp"
			 : "+a"(number), "+d"(chain)
			 :
			 : "rcx", "r11", "memory");
}

int main(int argc, char **argv)
{
	static struct record chain[CHAIN_FRAMES];
	unsigned long linked_main, address;
	long cell = argc;
	int len = 0;

	if (scanf("%lx", &linked_main) != 1)
		return work(&cell, argc) + app_work(&cell, argc);
	for (int more = 1; more;) {
		more = scanf("%lx", &address) == 1;
		if (more) {
			chain[len] = (struct record){ &chain[len + 1],
						      address - linked_main + (long)main + 1 };
			len++;
		}
		if (len == CHAIN_FRAMES || (!more && len)) {
			chain[len - 1].caller = NULL;
			call_under(chain);
			len = 0;
		}
	}
	return 0;
}
