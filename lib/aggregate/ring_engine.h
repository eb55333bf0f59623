/* SPDX-License-Identifier: GPL-2.0-only */
/* Runs a plan in user space, on samples. It is the reference for the BPF engine. */
#pragma once

#include "aggregate/table.h"

struct ring_engine;

struct ring_engine *ring_engine_new(const struct plan *plan, struct table *table);
void ring_engine_free(struct ring_engine *engine);

/*
 * Adds a sample that has passed its filter. For a countable plan, a sample with no record can
 * stand for many @hits. A sample of an event with no rule is ignored.
 */
void ring_engine_add(struct ring_engine *engine, const struct sample *sample, u64 hits);

const struct tally *ring_engine_tally(const struct ring_engine *engine);
