/* SPDX-License-Identifier: GPL-2.0-only */
/* For tests of names: a directory to build programs in, and stacks to look their addresses up in. */
#pragma once

#include "stack/spaces.h"
#include "unit.h"

/* No process has this id or a higher one. */
#define ABSENT_PID 5000000
#define LOAD_BASE UINT64_C(0x7f0000000000)

struct workshop {
	char *directory, *previous_directory;
	struct kallsyms *kallsyms;
	struct spaces *spaces;
	struct stacks *stacks;
	frame_vec frames;
	string_vec texts; /* those that the functions below return */
	pid_t child;
	int child_input;
};

/* The test runs in a new directory, which has library.c (with `outer`, and `inner` static). */
int workshop_setup(void **state);
int workshop_teardown(void **state);
#define workshop_test(test) cmocka_unit_test_setup_teardown(test, workshop_setup, workshop_teardown)

/* Forgets every process and name. */
void workshop_reset(struct workshop *w, bool inlines);

/* Runs a shell command, which must succeed. Returns its output less the last newline. */
__printf(2, 3) const char *shell(struct workshop *w, const char *format, ...);
void write_file(const char *path, const char *text);
/* Builds library.c into @output, with `inner` called @inner. */
void build_library(struct workshop *w, const char *output, const char *inner, const char *flags);
/* By nm. */
u64 address_of(struct workshop *w, const char *path, const char *symbol);

/* Starts a command that prints a hex number, which this returns, and then waits on its stdin. */
u64 start_child(struct workshop *w, const char *command);
void end_child(struct workshop *w);

/* What the kernel would report if @pid loaded @path at LOAD_BASE, by readelf. */
struct mmap_event loading_of(struct workshop *w, pid_t pid, const char *path);
void load(struct workshop *w, pid_t pid, const char *path);

stack_id stack_at(struct workshop *w, pid_t pid, u64 address);
/* The symbols of a stack, innermost first and joined by ';', with "?" for a missing one. */
const char *names_of(struct workshop *w, stack_id stack);
const char *name_at(struct workshop *w, pid_t pid, u64 address);
/* The lines of stacks_shortcomings(). */
const char *shortcomings(struct workshop *w);
