/* SPDX-License-Identifier: GPL-2.0-only */
/* Exports each wait of a thread under the stack with which it left the CPU, weighted by time. */
#pragma once

#include "latency.h"

struct off_cpu {
	/* The woken threads that have yet to run; at most as many as there may be starts. */
	struct hash woken;
	/* Those that have waited since before the start. No event told of that. */
	struct hash early;
	u64 start_ns;
};

/* After latency_open(). Without an export, nothing here has any effect. */
void off_cpu_open(struct off_cpu *off_cpu, struct prof_dev *dev);
void off_cpu_close(struct off_cpu *off_cpu);
void off_cpu_hold_stacks(const struct off_cpu *off_cpu, struct prof_dev *dev);

/* After latency_start(): reads the stacks of the threads that wait already. */
void off_cpu_start(struct off_cpu *off_cpu, struct prof_dev *dev);
/* Their waits count from the start until any hit shows that they are over, or else to the end. */
void off_cpu_see(struct off_cpu *off_cpu, struct prof_dev *dev, const struct sample *sample);
void off_cpu_finish(struct off_cpu *off_cpu, struct prof_dev *dev);

/* Give it every start as that ends. @woken says that a wait for a CPU follows. */
void off_cpu_add(struct off_cpu *off_cpu, struct prof_dev *dev, const struct pair_start *start,
		 u64 length_ns, bool woken);
