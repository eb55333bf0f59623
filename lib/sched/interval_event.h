/* SPDX-License-Identifier: GPL-2.0-only */
/* A recording's intervals as the hits of an event, for plans, filters and scripts. */
#pragma once

#include <kscope/intervals.h>

#define INTERVAL_EVENT "thread:interval"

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
