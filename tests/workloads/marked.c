// SPDX-License-Identifier: GPL-2.0-only
/* Static probes with known arguments. usage: marked COUNT; with "wait", one round for each line. */
#define _SDT_HAS_SEMAPHORES 1 /* NOLINT(bugprone-reserved-identifier) */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sdt.h>

#define SEMAPHORE(name) \
	__attribute__((section(".probes"))) volatile unsigned short marked_##name##_semaphore

SEMAPHORE(widths);
SEMAPHORE(request);
SEMAPHORE(twice);
SEMAPHORE(mixed);

static void fire(long round)
{
	volatile signed char tiny = -1;
	volatile unsigned short half = 65535;
	volatile int word = -70000;
	const char *url = round % 4 ? "/often" : "/seldom\033[2J";

	STAP_PROBE5(marked, widths, tiny, half, word, round << 32, -5);
	if (marked_request_semaphore)
		STAP_PROBE2(marked, request, url, round);
	STAP_PROBE1(marked, twice, word);
	STAP_PROBE1(marked, twice, 7L);
	STAP_PROBE2(marked, mixed, word, round);
	STAP_PROBE2(marked, mixed, round, round);
}

int main(int argc, char **argv)
{
	char line[16];

	if (argc != 2)
		return 2;
	for (long round = 0; round < strtol(argv[1], NULL, 10); round++)
		fire(round);
	while (!strcmp(argv[1], "wait") && fgets(line, sizeof(line), stdin)) {
		fire(0);
		printf("%u\n", marked_request_semaphore);
		fflush(stdout);
	}
	return 0;
}
