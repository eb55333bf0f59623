/* SPDX-License-Identifier: GPL-2.0-only */
/* What served a sampled memory access: the kernel's perf_mem_data_src, in words. */
#pragma once

#include "base/writer.h"

enum data_source_part {
	SOURCE_LEVEL,
	SOURCE_SNOOP,
	SOURCE_TLB,
	SOURCE_LOCK,
	SOURCE_BLOCK,
	NR_SOURCE_PARTS,
};

/* Such as "L2 hit"; "n/a" if the processor does not say. */
void data_source_write(u64 bits, enum data_source_part part, struct writer *out);
