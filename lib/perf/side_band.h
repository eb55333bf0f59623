/* SPDX-License-Identifier: GPL-2.0-only */
/* The records that announce changes inside the kernel. Each is the `record` of a sample. */
#pragma once

#include <linux/perf_event.h>

#include "base/util.h"

struct ksymbol_record {
	struct perf_event_header header;
	u64 address;
	u32 len;
	u16 type, flags;
	char name[];
};

struct bpf_event_record {
	struct perf_event_header header;
	u16 type, flags;
	u32 id;
	u8 tag[8];
};

struct cgroup_record {
	struct perf_event_header header;
	u64 id;
	char path[];
};

struct text_poke_record {
	struct perf_event_header header;
	u64 address;
	u16 old_len, new_len;
	u8 bytes[]; /* the old ones, then the new */
};

/* Asks for the records of @type, if it is one of these. */
static inline void side_band_select(u32 type, struct perf_event_attr *attr)
{
	attr->ksymbol = type == PERF_RECORD_KSYMBOL;
	attr->bpf_event = type == PERF_RECORD_BPF_EVENT;
	attr->cgroup = type == PERF_RECORD_CGROUP;
	attr->text_poke = type == PERF_RECORD_TEXT_POKE;
}
