/* SPDX-License-Identifier: GPL-2.0-only */
/* Copies of a real program's stack, and what libunwind alone makes of them. */
#pragma once

#include "unwind/unwind.h"

#define KNOWN "build/workloads/known"
#define FRAMES "build/workloads/frames"
#define COMMAND(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define __autosampled __cleanup(sampled_free)

#define MAX_FRAMES 256
#define STACK_COPY_BYTES 16384

struct backtrace {
	u64 addresses[MAX_FRAMES];
	size_t len;
	bool whole;
};

/* The program stays stopped, so that its memory can be read. */
struct sampled {
	pid_t pid;
	int memory;
	struct hash words; /* those read from `memory` so far */
	void *ring;
	struct spaces *spaces;
	struct unwinder *unwinder;
	VEC(struct unwind_input) inputs;
};

enum sampled_threads { MAIN_THREAD, ALL_THREADS };

/* Takes about 1,000 samples of @command, which must keep running, once it has started up. */
void sampled_run(struct sampled *run, const char *const *command, enum sampled_threads threads);
void sampled_free(struct sampled *run);

struct backtrace backtrace_of(struct unwinder *unwinder, const struct unwind_input *input);
/* From the process's own .eh_frame. It ends, not whole, at the first frame that has none. */
struct backtrace backtrace_by_libunwind(struct sampled *run, const struct unwind_input *input);

bool backtraces_equal(const struct backtrace *a, const struct backtrace *b);
void backtrace_print(const char *title, struct space *space, const struct backtrace *trace);
