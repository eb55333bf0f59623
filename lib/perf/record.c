// SPDX-License-Identifier: GPL-2.0-only
#include "perf/record.h"

#include <linux/perf_event.h>
#include <sys/sysmacros.h>

#include "perf/counters.h"

static const u64 *take_registers(const u64 **at, u64 mask, u64 *abi)
{
	const u64 *registers = *at + 1;

	*abi = *(*at)++;
	if (*abi == PERF_SAMPLE_REGS_ABI_NONE)
		return NULL;
	*at += __builtin_popcountll(mask);
	return registers;
}

static void take_user_stack(const u64 **at, struct sample_chain *chain)
{
	u64 room = *(*at)++;

	if (!room)
		return;
	chain->user_stack = *at;
	*at += room / sizeof(u64);
	chain->user_stack_bytes = *(*at)++;
}

/* Every read_format here has PERF_FORMAT_LOST, so a counter takes two words. */
static void take_reading(const u64 **at, const struct perf_event_attr *attr,
			 struct sample_chain *chain)
{
	if (attr->read_format & PERF_FORMAT_GROUP) {
		chain->reading = (const struct group_reading *)*at;
		*at = (const u64 *)&chain->reading->members[chain->reading->nr_members];
		return;
	}
	chain->count = **at;
	chain->counter_is_inherited = attr->inherit;
	*at += 2;
}

void record_decode_any(const struct sample_record *record, const struct perf_event_attr *attr,
		       struct sample *sample, struct sample_chain *chain)
{
	static const u64 no_registers[64];
	u64 type = attr->sample_type, user_abi = 0, abi;
	const u64 *at = record->rest;

	*chain = (struct sample_chain){
		.cpu_mode = record->header.misc & PERF_RECORD_MISC_CPUMODE_MASK,
		.counter_id = record->id,
	};
	sample->chain = chain;
	if (type & PERF_SAMPLE_ADDR)
		sample->address = *at++;
	sample->period = *at++;
	if (type & PERF_SAMPLE_READ)
		take_reading(&at, attr, chain);
	if (type & PERF_SAMPLE_CALLCHAIN) {
		chain->max_frames = attr->sample_max_stack;
		chain->nr_addresses = *at++;
		chain->addresses = at;
		at += chain->nr_addresses;
	}
	if (type & PERF_SAMPLE_RAW)
		at = record_take_raw(at, sample);
	if (type & PERF_SAMPLE_REGS_USER)
		chain->user_registers = take_registers(&at, attr->sample_regs_user, &user_abi);
	if (type & PERF_SAMPLE_STACK_USER)
		take_user_stack(&at, chain);
	if (type & PERF_SAMPLE_WEIGHT)
		chain->weight = *at++;
	if (type & PERF_SAMPLE_DATA_SRC)
		chain->data_source = *at++;
	if (type & PERF_SAMPLE_REGS_INTR)
		sample->registers =
			take_registers(&at, attr->sample_regs_intr, &abi) ?: no_registers;
	if (type & PERF_SAMPLE_PHYS_ADDR)
		chain->physical_address = *at++;
	if (type & PERF_SAMPLE_CGROUP)
		sample->cgroup = *at;

	if (attr->sample_regs_user == RECORD_ABI_REGISTERS)
		chain->user_registers = NULL;
	sample->input.compat = user_abi == PERF_SAMPLE_REGS_ABI_32;
	/* The unwinder knows only this machine's own ABI, so such a stack ends where it is. */
	if (sample->input.compat)
		chain->user_stack_bytes = MIN(chain->user_stack_bytes, 1);
}

struct mmap_event record_decode_mmap(const struct mmap_record *record)
{
	struct mmap_event event = {
		.pid = record->pid,
		.start = record->start,
		.size = record->size,
		.file_offset = record->file_offset,
		.path = record->path,
	};

	if (record->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		event.build_id = record->build_id;
		event.build_id_len = record->build_id_len;
	} else {
		event.device = makedev(record->major, record->minor);
		event.inode = record->inode;
		event.inode_generation = record->inode_generation;
	}
	return event;
}
