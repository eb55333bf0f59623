/* SPDX-License-Identifier: GPL-2.0-only */
/* What happened around an outlier: keeps the history, and makes each outlier's lines from it. */
#pragma once

#include "aggregate/detail/history.h"
#include "aggregate/detail/outlier.h"

/* So many outliers can wait for the span after their end. One more cuts the first one's short. */
#define DETAIL_MAX_WAITING 4096

struct detail;

/* What @config points to must outlive it. */
struct detail *detail_new(const struct detail_config *config);
void detail_free(struct detail *detail);

/* Every sample, after it has been paired, and every loss, after it has dropped its starts. */
void detail_add(struct detail *detail, const struct sample *sample);
void detail_add_loss(struct detail *detail, const struct loss *loss);

/* Its lines are emitted once the span after it has passed. @end is NULL if a loss came first. */
void detail_add_outlier(struct detail *detail, const struct pair_start *start,
			const struct sample *end, u64 delay_ns);

/* Every sample until @time_ns has been added. */
void detail_advance(struct detail *detail, u64 time_ns);
/* No sample will follow @time_ns: emits the outliers that still wait. */
void detail_finish(struct detail *detail, u64 time_ns);

struct history_size detail_history_size(const struct detail *detail);
size_t detail_waiting(const struct detail *detail);
/* During a sweep. */
void detail_hold_stacks(const struct detail *detail, struct stacks *stacks);
