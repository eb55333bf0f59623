// SPDX-License-Identifier: GPL-2.0-only
/* Frames that are hard to unwind. `frames steps` passes through each once; other modes loop. */
#define _GNU_SOURCE
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, used))
#define ESCAPE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

/* The prologue that a larger one takes cannot be followed without CFI. */
#ifndef ALIGNMENT
#define ALIGNMENT 64
#endif

static volatile long sink, rounds = 1;

KEEP static void spin(void)
{
	for (long i = 0; i < rounds; i++)
		sink = sink * 3 + 1;
}

KEEP static void variable_frame(size_t size)
{
	char *block = alloca(size);

	ESCAPE(block);
	spin();
	ESCAPE(block);
}

/* gcc realigns such a frame through a register, and describes it with expressions. */
KEEP static void realigned_frame(size_t size)
{
	_Alignas(ALIGNMENT) char aligned[64];
	char *block = alloca(size);

	ESCAPE(aligned);
	ESCAPE(block);
	variable_frame(size);
	ESCAPE(aligned);
}

KEEP static int compare(const void *a, const void *b)
{
	return strcmp(a, b);
}

/* The first call of each goes through the lazy binder, whose frame is based on rbx. */
KEEP static void use_libc(void)
{
	char words[4][32];
	struct timespec now;

	for (int i = 0; i < 4; i++)
		clock_gettime(CLOCK_MONOTONIC, &now);
	for (int i = 0; i < 4; i++)
		snprintf(words[i], sizeof(words[i]), "%.3f", now.tv_nsec / (i + 3.0));
	qsort(words, 4, sizeof(words[0]), compare);
	sink = strtod(words[0], NULL);
}

KEEP static void handler(int number)
{
	realigned_frame(number);
	sink++;
}

KEEP static void use_signal(void)
{
	kill(getpid(), SIGUSR1);
	sink++;
}

KEEP static _Noreturn void leave(void)
{
	spin();
	_exit(0);
}

/* Its return address lies beyond its last instruction. */
KEEP static _Noreturn void end_in_a_call(void)
{
	spin();
	leave();
}

KEEP static void steps(void)
{
	/* Tells a tracer that the start-up code, some of which has no CFI, is over. */
	kill(getpid(), SIGURG);
	realigned_frame(sink % 8 + 8);
	use_libc();
	use_signal();
	end_in_a_call();
}

KEEP static void *spin_for_ever(void *unused)
{
	while (rounds)
		variable_frame(32);
	return unused;
}

static void threads(void)
{
	pthread_t thread;

	for (int i = 0; i < 2; i++)
		if (pthread_create(&thread, NULL, spin_for_ever, NULL))
			abort();
	pthread_join(thread, NULL);
}

static void *do_nothing(void *unused)
{
	return unused;
}

KEEP static void clones(void)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, do_nothing, NULL) || pthread_join(thread, NULL))
		abort();
}

/* Generated code that keeps a frame pointer and calls its argument. */
KEEP static void generated(void)
{
#ifdef __x86_64__
	/* push %rbp; mov %rsp,%rbp; sub $32,%rsp; call *%rdi; leave; ret */
	static const char code[] = "\x55\x48\x89\xe5\x48\x83\xec\x20\xff\xd7\xc9\xc3";
#else
	/* stp x29, x30, [sp, #-48]!; mov x29, sp; blr x0; ldp x29, x30, [sp], #48; ret */
	static const unsigned int code[] = { 0xa9bd7bfd, 0x910003fd, 0xd63f0000, 0xa8c37bfd,
					     0xd65f03c0 };
#endif
	char *page = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(page, code, sizeof(code));
	__builtin___clear_cache(page, page + sizeof(code));
	while (rounds)
		((void (*)(void (*)(void)))page)(spin);
}

static void brief_signal(void)
{
	rounds = 1;
	use_signal();
}

static void own_signal_stack(void)
{
	static char stack[1 << 16];

	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	use_signal();
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} modes[] = {
		{ "steps", steps },
		{ "libc", use_libc },
		{ "signal", use_signal },
		{ "threads", threads },
		{ "clones", clones },
		{ "generated", generated },
		{ "sigreturn", brief_signal },
		{ "altstack", own_signal_stack },
	};

	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_ONSTACK },
		  NULL);
	for (size_t i = 0; argc == 2 && i < sizeof(modes) / sizeof(*modes); i++) {
		if (strcmp(argv[1], modes[i].name))
			continue;
		if (modes[i].run != steps)
			rounds = 100000;
		for (;;)
			modes[i].run();
	}
	fprintf(stderr,
		"usage: frames steps|libc|signal|threads|clones|generated|sigreturn|altstack\n");
	return 2;
}
