/* SPDX-License-Identifier: GPL-2.0-only */
/* One hit, decoded. Its pointers lead into a ring, and die when the hook that got it returns. */
#pragma once

#include "event/event.h"
#include "stack/stacks.h"
#include "target/comms.h"

struct group_reading;
struct prof_dev;

/* What a stack is made from, and the other parts that few events ask for. */
struct sample_chain {
	const u64 *addresses;
	size_t nr_addresses;
	const u64 *user_registers; /* those of unwind_register_mask(), or NULL */
	const void *user_stack;
	size_t user_stack_bytes;

	u16 max_frames;			     /* at which the kernel stops; 0 for its default */
	u8 cpu_mode;			     /* PERF_RECORD_MISC_USER and so on */
	const struct group_reading *reading; /* of the counters that it leads */
	/* With event.reads_count. An inherited counter is one for each thread. */
	u64 count, counter_id;
	bool counter_is_inherited;
	u64 weight, data_source, physical_address; /* with sampling.memory */
};

/* All but the first come only with sampling.switches. */
enum sample_kind { SAMPLE_HIT, SAMPLE_SWITCH_IN, SAMPLE_SWITCH_OUT, SAMPLE_EXIT };

struct sample {
	struct event *event;
	struct prof_dev *origin; /* the device that took it, which differs if it was forwarded */
	u64 time_ns;		 /* on the device's clock */
	u64 period;
	u64 ip, address;
	u64 cgroup; /* its id, if a recording is made or read; else 0 */
	enum sample_kind kind;
	bool lacks_flags; /* common_flags and common_preempt_count are not known */
	bool pulled;
	bool replayed;	  /* it comes from a file */
	bool stack_known; /* so does `stack`, and `chain` has none to unwind */
	bool foreign;	  /* this kernel's print format would misread it */
	bool unpinned;	  /* `cpu` is only one of those that its vCPU may run on */
	stack_id stack;	  /* outlives the sample, unless the device keeps_no_stacks */
	const struct sample_chain *chain;
	u64 sent_stamp, sent_wall_ns; /* if it was pulled: its times, as its sender gave them */
	union {
		struct expr_input input;
		struct {
			const void *record; /* only 4-byte aligned */
			u32 record_size;
			int cpu;
			pid_t pid, tid;
			const u64 *registers;
			/* If it was copied or pulled, the name that its thread had; else NULL. */
			const char *comm;
		};
	};
};

/* To copy on a hot path: gcc would clear a struct of this size with a slow string instruction. */
extern const struct sample empty_sample;

/* What the event line shows of a sample that has no format. An array of them ends with {}. */
struct event_field {
	const char *name;   /* in JSON */
	const char *before; /* in text */
	u64 number;
	bool hex;	   /* in text */
	const char *text;  /* instead of the number */
	const char *after; /* in text; may be NULL */
};

/* A stretch of one CPU's time in which hits were dropped. Nothing may be paired across it. */
struct loss {
	int cpu;
	u64 from_ns, to_ns;
	u64 cpu_total; /* the records that this CPU's ring has dropped so far; 0 if unknown */
};

/* The name that its thread had. */
static inline const char *sample_comm(const struct sample *sample, struct comms *comms)
{
	return sample->comm ?: comms_get(comms, sample->tid, sample->cpu);
}
