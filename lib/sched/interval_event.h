/* SPDX-License-Identifier: GPL-2.0-only */
/* A recording's intervals as the hits of an event, for plans, filters and scripts. */
#pragma once

#include "sched/interval.h"
#include "target/comms.h"

#define INTERVAL_EVENT "thread:interval"

/* The field `state` is 0 for a wait for a CPU, a sleep's bit of prev_state, or one of these. */
#define INTERVAL_RUNNING 0x100
#define INTERVAL_UNKNOWN 0x200

/* As interval_event_format has it. */
struct interval_record {
	u16 common_type;
	u8 common_flags, common_preempt_count;
	s32 common_pid;
	char comm[COMM_BYTES];
	s32 pid;
	u32 state;
	u64 length_ns, throttled_ns;
	u32 start, end;
	s32 other, syscall;
};

extern const char interval_event_format[];

/* @comm has COMM_BYTES. */
void interval_to_record(const struct interval *interval, const char *comm,
			struct interval_record *record);
