/* SPDX-License-Identifier: GPL-2.0-only */
/* The layout of ring records. Nothing else in kscope decodes their bytes. */
#pragma once

#include "event/sample.h"

/*
 * Every event that shares a ring asks for these, with sample_id_all, so a record's time can be
 * found without knowing its event. The CPU is the ring's.
 */
#define RECORD_SAMPLE_TYPE (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME)
/* Without the period, the kernel would repeat a weighted hit once for each unit of its weight. */
#define TRACE_SAMPLE_TYPE (RECORD_SAMPLE_TYPE | PERF_SAMPLE_PERIOD | PERF_SAMPLE_RAW)

struct sample_record {
	struct perf_event_header header;
	u64 id; /* of the descriptor, also in the tasks that inherited from it */
	u32 pid, tid;
	u64 time_ns;
	u64 period;
	u32 raw_size;
	char raw[];
};

struct record_trailer {
	u32 pid, tid;
	u64 time_ns;
	u64 id;
};

/* PERF_RECORD_FORK and PERF_RECORD_EXIT */
struct task_record {
	struct perf_event_header header;
	u32 pid, parent_pid;
	u32 tid, parent_tid;
};

struct comm_record {
	struct perf_event_header header;
	u32 pid, tid;
	char name[];
};

struct lost_record {
	struct perf_event_header header;
	u64 id;
	u64 count;
};

static inline u64 record_time_ns(const struct perf_event_header *record)
{
	const void *end = (const char *)record + record->size;

	if (likely(record->type == PERF_RECORD_SAMPLE))
		return ((const struct sample_record *)record)->time_ns;
	return ((const struct record_trailer *)end - 1)->time_ns;
}

/* Fills in what a record of TRACE_SAMPLE_TYPE holds, but for the time. sample->event is set. */
static inline void record_decode(const struct sample_record *record, struct sample *sample)
{
	static const u64 no_registers[64];

	sample->pid = record->pid;
	sample->tid = record->tid;
	sample->period = record->period;
	sample->record = record->raw;
	sample->record_size = record->raw_size;
	if (sample->event->registers) {
		const u64 *abi = (const void *)(record->raw + record->raw_size);

		sample->registers = *abi == PERF_SAMPLE_REGS_ABI_NONE ? no_registers : abi + 1;
	}
}

/* A pid field of a tracepoint's record. Unlike the sample's own ids, it is not namespaced. */
static inline pid_t sample_pid_field(const struct sample *sample, size_t offset)
{
	pid_t pid;

	memcpy(&pid, (const char *)sample->record + offset, sizeof(pid));
	return pid;
}

#define COMMON_PID_OFFSET 4
