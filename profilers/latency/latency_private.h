/* SPDX-License-Identifier: GPL-2.0-only */
/* Shared by the latency*.c files only. */
#pragma once

#include "latency.h"

/* Keeps a start that never ended for the last report, if it may be overdue. */
void latency_note_pending(struct prof_dev *dev, const struct pair_start *start, u64 age_ns);

/* Adds the threads that waited throughout to the overdue starts, after all others. */
void latency_note_blocked(struct prof_dev *dev);
void latency_blocked_hold_stacks(const struct latency_blocked *blocked, struct stacks *stacks);
void latency_blocked_free(struct latency_blocked *blocked);

/* If there is a `detail`. @end is NULL if a loss came first. */
void latency_detail_outlier(struct prof_dev *dev, const struct pair_start *start,
			    const struct sample *end, u64 delay_ns);
void latency_detail_add(struct prof_dev *dev, const struct sample *sample);
void latency_detail_statistics(struct prof_dev *dev, struct writer *out);
void latency_detail_free(struct latency_detail *state);
