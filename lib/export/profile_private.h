/* SPDX-License-Identifier: GPL-2.0-only */
/* What the formats read of a profile. */
#pragma once

#include <kscope/report.h>

#define MERGED_PID (-1)

/* A thread under one name. Past PROFILE_MAX_THREADS, both ids are MERGED_PID. */
struct thread_key {
	pid_t pid, tid;
	char name[16];
};

/* One sample of a timeline. */
struct timeline_sample {
	u64 time_ns;
	u64 weight;
	u64 cpu_ns;
	stack_id stack;
	bool off_cpu;
};

struct profile_thread {
	struct thread_key key;
	struct timeline_sample last;
	struct writer timeline;
};

struct tally_key {
	u32 thread; /* an index into profile.threads */
	stack_id stack;
	u64 off_cpu;
};

struct amount {
	u64 count, value;
};

struct tally {
	struct amount total;
	struct amount reported; /* in earlier intervals */
};

struct profile {
	struct profile_spec spec;
	struct stacks *stacks;
	VEC(struct profile_thread) threads;
	struct hash thread_index; /* struct thread_key to u32 */
	struct hash tallies;	  /* struct tally_key to struct tally */
	u64 end_ns;		  /* of the latest sample */
	bool has_off_cpu, has_cpu_time;
	u64 merged_samples, stackless_samples;
};

typedef VEC(struct timeline_sample) timeline_vec;

/* The weight in flame graphs and folded stacks. */
static inline u64 profile_weight(const struct profile *profile, struct amount amount)
{
	enum profile_unit unit = profile->spec.unit;

	return unit == PROFILE_EVENTS || unit == PROFILE_SAMPLED_NS ? amount.count : amount.value;
}

/* Replaces the contents of @samples, in time order. */
void thread_timeline(const struct profile_thread *thread, timeline_vec *samples);

/* As stacks_frames(), but never none: viewers leave a sample without frames out of their totals. */
void profile_frames(const struct profile *profile, stack_id stack, frame_vec *frames);

/* Where a frame is, as far as an export may reveal it. */
struct frame_place {
	u64 address, module_address;
	struct mapping mapping;
};

/* In the kernel, that is only the offset into its function. */
struct frame_place frame_place(const struct frame *frame);

/* In hex; nothing if @module has none. */
void write_build_id(struct writer *out, const struct module *module);
/* Raw text, for the caller to escape. */
void write_thread_name(struct writer *out, const struct thread_key *thread);
