/* SPDX-License-Identifier: GPL-2.0-only */
/* What the scheduler has done with each vCPU's thread since its last exit. */
#pragma once

#include <kscope/monitor.h>

struct vcpu_time {
	u64 wait_ns;	 /* asleep */
	u64 rundelay_ns; /* runnable, without a CPU */
	u64 switches;	 /* that took it off a CPU */
};

struct vcpu_times;

/* Adds the scheduler's events. Free *@opened even if this fails. */
int vcpu_times_open(struct prof_dev *dev, const struct event *exit, struct vcpu_times **opened,
		    struct error *err);
void vcpu_times_free(struct vcpu_times *times);

/* For every sample of the device. */
void vcpu_times_add(struct vcpu_times *times, const struct sample *sample);
struct vcpu_time vcpu_times_get(const struct vcpu_times *times, pid_t tid);
