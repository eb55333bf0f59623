// SPDX-License-Identifier: GPL-2.0-only
/*
 * stuck [FILE]: calls getppid() from tick() every 10 ms. After a line on stdin, one thread reads
 * FILE while it holds the mmap lock, and another queues for that lock, which shuts out all readers.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static __attribute__((noinline)) void tick(void)
{
	syscall(SYS_getppid);
	for (volatile int i = 0; i < 100000; i++)
		;
	usleep(10000);
	asm volatile("");
}

/* An ordinary fault drops the lock while it waits for the page, but this one does not. */
static void *hold_lock(void *page)
{
	int memory = open("/proc/self/mem", O_RDONLY);
	char byte;

	if (read(STDIN_FILENO, &byte, 1) == 1 && pread(memory, &byte, 1, (uintptr_t)page) != 1)
		_exit(1);
	return NULL;
}

static void *want_lock(void *page)
{
	for (;; usleep(10000))
		mprotect(page, 1, PROT_READ);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	mlockall(MCL_CURRENT);
	if (argc > 1) {
		void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, open(argv[1], O_RDONLY), 0);

		pthread_create(&thread, NULL, hold_lock, page);
		pthread_create(&thread, NULL, want_lock, page);
	}
	puts("ready");
	fflush(stdout);
	for (;;)
		tick();
}
