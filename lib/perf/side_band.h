/* SPDX-License-Identifier: GPL-2.0-only */
/* The records that announce changes inside the kernel. <kscope/memory.h> has their layouts. */
#pragma once

#include <linux/perf_event.h>

#include <kscope/base.h>

/* Asks for the records of @type, if it is one of these. */
static inline void side_band_select(u32 type, struct perf_event_attr *attr)
{
	attr->ksymbol = type == PERF_RECORD_KSYMBOL;
	attr->bpf_event = type == PERF_RECORD_BPF_EVENT;
	attr->cgroup = type == PERF_RECORD_CGROUP;
	attr->text_poke = type == PERF_RECORD_TEXT_POKE;
}
