/* SPDX-License-Identifier: GPL-2.0-only */
/* Turns the kernel's cells into the table's rows. */
#pragma once

#include "aggregate/bpf/digests.h"
#include "aggregate/bpf/layout.h"

struct bpf_rows {
	const struct bpf_layout *layout;
	const struct bpf_digests *digests;
	struct table *table;
	struct tally *tally;
};

/* Without @has_labels, @cell ends after its numbers. */
void bpf_rows_add(const struct bpf_rows *rows, const u64 *key, const u64 *cell, bool has_labels);
