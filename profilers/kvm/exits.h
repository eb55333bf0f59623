/* SPDX-License-Identifier: GPL-2.0-only */
/* Times each exit from a guest until its thread enters again. */
#pragma once

#include <kscope/monitor.h>
#include <kscope/plan.h>
#include <profilers/latency/latency.h>

/*
 * A start's tag is the reason, the instruction set above that, and two flags. A halt lasts as long
 * as the guest is idle, so it is a mark: never an outlier, nor overdue. A row's kind is the tag
 * without the flags; the bits from EXIT_KIND_BITS up are the profiler's.
 */
#define EXIT_KIND_BITS 34
#define EXIT_KIND "(_tag & 0x3ffffffff)"
#define EXIT_IN_GUEST_KERNEL "(_tag >> 34 & 1)"

/* Adds a KVM tracepoint, and says what to do if there is none. @filter may be NULL. */
int kvm_add_event(struct prof_dev *dev, const char *name, const char *filter, struct event **event,
		  struct error *err);

struct exit_events {
	struct event *exit, *entry;
};

/* Adds both events, and the rule that starts a pair. The caller adds the one that ends it. */
int exits_open(struct prof_dev *dev, const struct latency_class *class, const char *filter,
	       struct exit_events *events, struct error *err);

bool exit_is_halt(u64 kind);
/* These three are for a struct latency_class. */
void exit_write_reason(struct prof_dev *dev, s64 tag, struct writer *out);
void exit_reason_column(struct prof_dev *dev, struct report *report);
void exit_reason_cell(struct prof_dev *dev, struct report *report, u64 kind);
