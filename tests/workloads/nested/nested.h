/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

/* Exported, so that dlsym() finds it and dladdr() names it. */
#define STEP(name)       \
	void name(void); \
	__attribute__((noinline)) void name(void)
#define ESCAPE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")
#define CHECK(condition) ((condition) ? (void)0 : (perror(#condition), abort()))

struct step {
	void (*run)(void);
	long number;
	const char *text; /* of the path from here on */
};

/* No argument, since a pointer that differs would tell apart stacks that should look alike. */
extern __thread const struct step *next_step;
#define NUMBER (next_step[-1].number)
#define NEXT() (next_step++)->run()

extern const char *label, *path_text;
extern char *stack_base;

/* Where a signal handler and a coroutine return to. No call precedes either. */
extern void *trampoline, *coroutine_exit;
/* The return address beyond which no caller can be found. */
extern __thread void *outermost;

void open_log(void);
void forget_code(void);
void mark(void);

extern void (*const twin_entry)(void (*proceed)(void));
