/* SPDX-License-Identifier: GPL-2.0-only */
/* What the scheduler has done with each vCPU's thread since its last exit. */
#pragma once

#include <kscope/monitor.h>
#include <kscope/intervals.h>

struct vcpu_time {
	u64 wait_ns;	 /* asleep */
	u64 rundelay_ns; /* runnable, without a CPU */
	u64 switches;	 /* that took it off a CPU */
};

struct vcpu_times {
	struct prof_dev *dev;
	struct hash vcpus; /* by thread; at most --max-keys */
};

/* Adds the scheduler's events. */
int vcpu_times_open(struct vcpu_times *times, struct prof_dev *dev, struct error *err);
/* Also if it was never opened. */
void vcpu_times_free(struct vcpu_times *times);

/* At each exit from the guest. */
void vcpu_times_reset(struct vcpu_times *times, pid_t tid);
void vcpu_times_add(struct vcpu_times *times, const struct interval *interval);
struct vcpu_time vcpu_times_get(const struct vcpu_times *times, pid_t tid);
