/* SPDX-License-Identifier: GPL-2.0-only */
/* The latency and depth of sched_ext's dispatch queues, for a trace on CLOCK_MONOTONIC. */
#pragma once

#include "bpf/bpf_output.h"

struct perfetto;
struct bpf_dsq;

int bpf_dsq_open(struct bpf_dsq **result, struct error *err);
void bpf_dsq_free(struct bpf_dsq *dsq);

/* It adds each record to @perfetto. */
struct bpf_output bpf_dsq_output(const struct bpf_dsq *dsq, struct perfetto *perfetto);
/* Adds one struct dsq_record. */
void bpf_dsq_export(struct perfetto *perfetto, const void *bytes);
u64 bpf_dsq_dropped(const struct bpf_dsq *dsq);
