/* SPDX-License-Identifier: GPL-2.0-only */
/* Tells a profiler of the kernel's outliers and pending starts, as the ring engine would. */
#pragma once

#include "aggregate/bpf/digests.h"
#include "aggregate/bpf/layout.h"

struct bpf_outliers {
	const struct bpf_layout *layout;
	const struct bpf_digests *digests;
	struct comms *comms;
	struct tally *tally;
	struct prof_dev *origin;
	/* One moment, on the programs' clock and on the samples'. */
	u64 monotonic_ns, time_ns;
};

void bpf_outliers_pair(const struct bpf_outliers *outliers, const struct pair_message *message);
/* For bpf_starts_walk(), with a struct bpf_outliers of the moment at which the run stopped. */
void bpf_outliers_never_ended(void *arg, const u64 *key, const u64 *kept);
