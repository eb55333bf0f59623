/* SPDX-License-Identifier: GPL-2.0-only */
/* The common_flags of a tracepoint's record. */
#pragma once

#include <kscope/event.h>

enum {
	FLAG_IRQS_OFF = 0x01,
	FLAG_RESCHED_LAZY = 0x02, /* since Linux 6.13; before, neither x86 nor arm64 set this bit */
	FLAG_RESCHED = 0x04,
	FLAG_HARDIRQ = 0x08,
	FLAG_SOFTIRQ = 0x10,
	FLAG_PREEMPT_RESCHED = 0x20,
	FLAG_NMI = 0x40,
	FLAG_BH_OFF = 0x80,
};

#define COMMON_FLAGS_OFFSET 2

static inline u8 sample_interrupt_flags(const struct sample *sample)
{
	const u8 *record = sample->record;

	return sample->record_size > COMMON_FLAGS_OFFSET ?
		       record[COMMON_FLAGS_OFFSET] & (FLAG_HARDIRQ | FLAG_SOFTIRQ | FLAG_NMI) :
		       0;
}

static inline bool sample_in_interrupt(const struct sample *sample)
{
	return sample_interrupt_flags(sample);
}
