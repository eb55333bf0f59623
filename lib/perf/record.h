/* SPDX-License-Identifier: GPL-2.0-only */
/* The layout of ring records. Nothing else in kscope decodes their bytes. */
#pragma once

#include <linux/perf_event.h>

#include <kscope/event.h>
#include "stack/spaces.h"

/*
 * Every event that shares a ring asks for these, with sample_id_all, so a record's time can be
 * found without knowing its event. The CPU is the ring's. Without the period, the kernel would
 * repeat a weighted hit once for each unit of its weight.
 */
#define RECORD_SAMPLE_TYPE                                                              \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | \
	 PERF_SAMPLE_PERIOD)

#define RECORD_MEMORY (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_PHYS_ADDR)

struct sample_record {
	struct perf_event_header header;
	u64 id; /* of the descriptor, also in the tasks that inherited from it */
	u64 ip;
	u32 pid, tid;
	u64 time_ns;
	u64 rest[];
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

struct mmap_record {
	struct perf_event_header header;
	u32 pid, tid;
	u64 start, size, file_offset;
	union {
		struct {
			u32 major, minor;
			u64 inode, inode_generation;
		};
		struct {
			u8 build_id_len, reserved[3];
			u8 build_id[20];
		};
	};
	u32 protection, flags;
	char path[];
};

struct lost_record {
	struct perf_event_header header;
	u64 id;
	u64 count;
};

/* A sample_regs_user for learning only the ABI, which perf sends with at least one register. */
#define RECORD_ABI_REGISTERS 1

/* For any record but a sample. */
static inline const struct record_trailer *record_trailer(const struct perf_event_header *record)
{
	return (const struct record_trailer *)((const char *)record + record->size) - 1;
}

static inline u64 record_time_ns(const struct perf_event_header *record)
{
	if (likely(record->type == PERF_RECORD_SAMPLE))
		return ((const struct sample_record *)record)->time_ns;
	return record_trailer(record)->time_ns;
}

static inline const u64 *record_take_raw(const u64 *at, struct sample *sample)
{
	const u32 *size = (const u32 *)at;

	sample->record_size = *size;
	sample->record = size + 1;
	return at + (sizeof(*size) + *size) / sizeof(*at);
}

void record_decode_any(const struct sample_record *record, const struct perf_event_attr *attr,
		       struct sample *sample, struct sample_chain *chain);

/* Fills in what the record holds, but for the time. sample->chain may come to point to @chain. */
static inline void record_decode(const struct sample_record *record,
				 const struct perf_event_attr *attr, struct sample *sample,
				 struct sample_chain *chain)
{
	sample->pid = record->pid;
	sample->tid = record->tid;
	sample->ip = record->ip;
	if (likely(attr->sample_type == (RECORD_SAMPLE_TYPE | PERF_SAMPLE_RAW))) {
		sample->period = record->rest[0];
		record_take_raw(record->rest + 1, sample);
	} else {
		record_decode_any(record, attr, sample, chain);
	}
}

struct mmap_event record_decode_mmap(const struct mmap_record *record);

/* A pid field of a tracepoint's record. Unlike the sample's own ids, it is not namespaced. */
static inline pid_t sample_pid_field(const struct sample *sample, size_t offset)
{
	pid_t pid;

	memcpy(&pid, (const char *)sample->record + offset, sizeof(pid));
	return pid;
}

#define COMMON_PID_OFFSET 4
