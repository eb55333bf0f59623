/* SPDX-License-Identifier: GPL-2.0-only */
/* Times each exit from a guest until its thread enters again. */
#pragma once

#include <profilers/latency/latency.h>

#include "exit_tags.h"

/* Adds a KVM tracepoint, and says what to do if there is none. @filter may be NULL. */
int kvm_add_event(struct prof_dev *dev, const char *name, const char *filter, struct event **event,
		  struct error *err);

struct exit_events {
	struct event *exit, *entry;
};

/* Adds both events, and the rule that starts a pair. The caller adds the one that ends it. */
int exits_open(struct prof_dev *dev, const struct latency_class *class, const char *filter,
	       struct exit_events *events, struct error *err);

/* These three are for a struct latency_class. */
void exit_write_reason(struct prof_dev *dev, s64 tag, struct writer *out);
void exit_reason_column(struct prof_dev *dev, struct report *report);
void exit_reason_cell(struct prof_dev *dev, struct report *report, u64 kind);
