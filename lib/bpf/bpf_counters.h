/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Counters for a task target that take no descriptor for each thread. They count whole CPUs, and a
 * program credits the target with what they gain while one of its threads runs.
 */
#pragma once

#include <kscope/counters.h>
#include "bpf/bpf_members.h"

struct bpf_counters;

/* From here to bpf_counters_free(), it fills the rows of @counters. */
int bpf_counters_open(struct counters *counters, const struct target *target,
		      const struct bpf_members *members, struct bpf_counters **result,
		      struct error *err);
/* Takes NULL. */
void bpf_counters_free(struct bpf_counters *reader);

/* Each CPU's set, and then: */
int bpf_counters_connect(struct bpf_counters *reader, const struct counter_set *set, int cpu);
int bpf_counters_start(struct bpf_counters *reader);

/* The runs of threads that found the table of rows full. */
u64 bpf_counters_dropped(const struct bpf_counters *reader);
