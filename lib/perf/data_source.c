// SPDX-License-Identifier: GPL-2.0-only
#include <linux/perf_event.h>

#include <kscope/counters.h>

/* Each names the bits of a field, from the lowest; NULL is for those that are told otherwise. */
static const char *const level_bits[] = {
	[3] = "L1",
	"LFB",
	"L2",
	"L3",
	"RAM",
	"remote RAM (1 hop)",
	"remote RAM (2 hops)",
	"remote cache (1 hop)",
	"remote cache (2 hops)",
	"I/O",
	"uncached",
};
static const char *const snoop_bits[] = { [1] = "none", "hit", "miss", "hit modified" };
static const char *const more_snoop_bits[] = { "forward", "peer" };
static const char *const tlb_bits[] = { [3] = "L1", "L2", "walker", "fault" };
static const char *const block_bits[] = { [1] = "data", "address" };

/* By PERF_MEM_LVLNUM_*, of which older headers lack some. */
static const char *const level_numbers[16] = {
	[1] = "L1",	     "L2",  "L3",	"L4",	"L2 miss buffer",
	"memory-side cache", "L0",  "uncached", "CXL",	"I/O",
	"any cache",	     "LFB", "RAM",	"PMEM",
};
static const char *const hops[8] = {
	[PERF_MEM_HOPS_0] = " (same node)",
	[PERF_MEM_HOPS_1] = " (same socket)",
	[PERF_MEM_HOPS_2] = " (same board)",
	[PERF_MEM_HOPS_3] = " (other board)",
};

/* What was written since @start is an earlier alternative. */
static void write_bits(u64 bits, const char *const *names, size_t nr_names, size_t start,
		       struct writer *out)
{
	for (size_t bit = 0; bit < nr_names; bit++) {
		if (!(bits >> bit & 1) || !names[bit])
			continue;
		writer_string(out, out->len > start ? " or " : "");
		writer_string(out, names[bit]);
	}
}

#define WRITE_BITS(bits, names, start, out) write_bits(bits, names, ARRAY_SIZE(names), start, out)

static void write_outcome(bool hit, bool miss, size_t start, struct writer *out)
{
	if (!hit && !miss)
		return;
	writer_string(out, out->len > start ? " " : "");
	writer_string(out, hit ? "hit" : "miss");
}

/* The number supersedes the bits, where the processor's driver gives both. */
static void write_level(union perf_mem_data_src source, struct writer *out)
{
	size_t start = out->len;

	if (level_numbers[source.mem_lvl_num]) {
		writer_string(out, source.mem_remote ? "remote " : "");
		writer_string(out, level_numbers[source.mem_lvl_num]);
		writer_string(out, hops[source.mem_hops] ?: "");
	} else {
		WRITE_BITS(source.mem_lvl, level_bits, start, out);
	}
	write_outcome(source.mem_lvl & PERF_MEM_LVL_HIT, source.mem_lvl & PERF_MEM_LVL_MISS, start,
		      out);
}

void data_source_write(u64 bits, enum data_source_part part, struct writer *out)
{
	union perf_mem_data_src source = { bits };
	size_t start = out->len;

	if (part == SOURCE_LEVEL) {
		write_level(source, out);
	} else if (part == SOURCE_SNOOP) {
		WRITE_BITS(source.mem_snoop, snoop_bits, start, out);
		WRITE_BITS(source.mem_snoopx, more_snoop_bits, start, out);
	} else if (part == SOURCE_TLB) {
		WRITE_BITS(source.mem_dtlb, tlb_bits, start, out);
		write_outcome(source.mem_dtlb & PERF_MEM_TLB_HIT,
			      source.mem_dtlb & PERF_MEM_TLB_MISS, start, out);
	} else if (part == SOURCE_BLOCK) {
		WRITE_BITS(source.mem_blk, block_bits, start, out);
	} else if (!(source.mem_lock & PERF_MEM_LOCK_NA)) {
		writer_string(out, source.mem_lock & PERF_MEM_LOCK_LOCKED ? "yes" : "no");
	}
	if (out->len == start)
		writer_string(out, "n/a");
}
