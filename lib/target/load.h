/* SPDX-License-Identifier: GPL-2.0-only */
/* The machine's CPU times, clock speeds and free memory, from /proc and /sys. */
#pragma once

#include "base/vec.h"
#include "target/facts.h"

/* User, nice, system, idle, I/O wait, hard and soft interrupts: the columns of /proc/stat. */
#define NR_CPU_STATES 7

struct cpu_times {
	unsigned int cpu;
	u64 spent_ns[NR_CPU_STATES]; /* since boot */
};

/* Starts as zeroes. */
struct load {
	VEC(struct cpu_times) cpus; /* those that are online */
	VEC(u32) khz;		    /* by CPU, 0 if it is offline; empty without cpufreq */
	u64 memory_kb, memory_free_kb, swap_kb, swap_free_kb;
};

/* Replaces the contents of @load. @root, which is "" but in tests, precedes each path. */
void load_read(struct load *load, const char *root);
/* Likewise, as a fact. False if a file does not say. */
bool load_ask(struct load *load, struct facts *facts);
void load_free(struct load *load);
