/* SPDX-License-Identifier: GPL-2.0-only */
/* Intervals as the hits of an event, for plans, filters and scripts. */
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

/* For a live run. It is appended to @events. */
struct event *interval_event_new(struct machine *machine, event_vec *events);

/* What was known of @interval as it began. */
struct interval interval_at_start(const struct interval *interval);
/* Fills in @record, and all of @hit that the interval tells but its stack. @comm has COMM_BYTES. */
void interval_to_hit(const struct interval *interval, const char *comm,
		     struct interval_record *record, struct sample *hit);
