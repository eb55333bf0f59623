// SPDX-License-Identifier: GPL-2.0-only
/* hop COUNT CPU CPU: started on the first CPU, moves to the other one and back, COUNT moves in all. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <err.h>
#include <sched.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
	if (argc != 4)
		errx(2, "usage: hop COUNT CPU CPU");
	for (long move = 1; move <= strtol(argv[1], NULL, 10); move++) {
		cpu_set_t set;

		CPU_ZERO(&set);
		CPU_SET(strtol(argv[2 + move % 2], NULL, 10), &set);
		if (sched_setaffinity(0, sizeof(set), &set) < 0)
			err(1, "sched_setaffinity");
	}
	return 0;
}
