// SPDX-License-Identifier: GPL-2.0-only
/* Tallies samples by thread and stack, and packs each thread's timeline. */
#include <inttypes.h>

#include "export/profile_private.h"
#include "base/varint.h"
#include "base/kernel_address.h"
#include "export/profile.h"
#include "symbol/module.h"

/*
 * A packed sample is a run of varints: the stack above these flags, the time since the previous
 * sample, and then only the fields that differ from that sample's.
 */
enum {
	PACKED_OFF_CPU = 1,
	PACKED_WEIGHT = 2,
	PACKED_CPU = 4,
	PACKED_FLAG_BITS = 3,
};

struct profile *profile_new(const struct profile_spec *spec, struct stacks *stacks)
{
	struct profile *profile = NEW(struct profile);

	profile->spec = *spec;
	profile->spec.title = xstrdup(spec->title ?: "kscope");
	profile->spec.event = xstrdup(spec->event ?: "");
	profile->stacks = stacks;
	profile->end_ns = spec->start_ns;
	hash_init(&profile->thread_index, sizeof(struct thread_key), sizeof(u32));
	hash_init(&profile->tallies, sizeof(struct tally_key), sizeof(struct tally));
	return profile;
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;
	vec_for_each(thread, &profile->threads)
		writer_free(&thread->timeline);
	vec_free(&profile->threads);
	hash_free(&profile->thread_index);
	hash_free(&profile->tallies);
	free((char *)profile->spec.title);
	free((char *)profile->spec.event);
	free(profile);
}

static u32 *add_thread(struct profile *profile, const struct thread_key *key)
{
	u32 *index = hash_insert(&profile->thread_index, key);

	if (profile->thread_index.len > profile->threads.len) {
		*index = profile->threads.len;
		vec_push(&profile->threads, (struct profile_thread){ .key = *key });
	}
	return index;
}

/* NULL if the thread is new and there are already @limit of them. */
static const u32 *find_thread(struct profile *profile, const struct thread_key *key, size_t limit)
{
	u32 *index = hash_find(&profile->thread_index, key);

	return likely(index) || profile->threads.len >= limit ? index : add_thread(profile, key);
}

static u32 thread_of(struct profile *profile, const struct profile_sample *sample)
{
	static const struct thread_key others = { MERGED_PID, MERGED_PID, "[other threads]" };
	struct thread_key key = { sample->pid, sample->tid };
	const u32 *index;

	if (sample->comm)
		memcpy(key.name, sample->comm, strnlen(sample->comm, sizeof(key.name) - 1));
	index = find_thread(profile, &key, PROFILE_MAX_THREADS);
	if (likely(index))
		return *index;

	profile->merged_samples += sample->count;
	key.pid = key.tid = MERGED_PID;
	if (key.name[0])
		index = find_thread(profile, &key, PROFILE_MAX_THREADS + PROFILE_MAX_MERGED_NAMES);
	return *(index ?: add_thread(profile, &others));
}

/* May change the stack in @key. */
static struct tally *tally_of(struct profile *profile, struct tally_key *key, u64 count)
{
	if (unlikely(profile->tallies.len >= PROFILE_MAX_TALLIES) &&
	    !hash_find(&profile->tallies, key)) {
		key->stack = stacks_with_note(profile->stacks, NO_STACK, "[too many stacks]");
		profile->stackless_samples += count;
	}
	return hash_insert(&profile->tallies, key);
}

/* Merged threads go back in time. Their difference then wraps, which costs only bytes. */
static void pack_sample(struct profile_thread *thread, const struct timeline_sample *point)
{
	char *at = writer_reserve(&thread->timeline, 4 * VARINT_MAX_BYTES);
	u64 flags = (point->off_cpu ? PACKED_OFF_CPU : 0) |
		    (point->weight != thread->last.weight ? PACKED_WEIGHT : 0) |
		    (point->cpu_ns != thread->last.cpu_ns ? PACKED_CPU : 0);

	at = put_varint(at, (u64)point->stack << PACKED_FLAG_BITS | flags);
	at = put_varint(at, point->time_ns - thread->last.time_ns);
	if (flags & PACKED_WEIGHT)
		at = put_varint(at, point->weight);
	if (flags & PACKED_CPU)
		at = put_varint(at, point->cpu_ns);
	writer_commit(&thread->timeline, at);
	thread->last = *point;
}

static int compare_times(const void *a, const void *b)
{
	return COMPARE(((const struct timeline_sample *)a)->time_ns,
		       ((const struct timeline_sample *)b)->time_ns);
}

void thread_timeline(const struct profile_thread *thread, timeline_vec *samples)
{
	const u8 *at = (const u8 *)thread->timeline.buf, *end = at + thread->timeline.len;
	u64 head, elapsed_ns;
	struct timeline_sample point = {};
	bool ordered = true;

	samples->len = 0;
	while (take_varint(&at, end, &head) && take_varint(&at, end, &elapsed_ns)) {
		point.stack = head >> PACKED_FLAG_BITS;
		point.off_cpu = head & PACKED_OFF_CPU;
		point.time_ns += elapsed_ns;
		if (head & PACKED_WEIGHT)
			take_varint(&at, end, &point.weight);
		if (head & PACKED_CPU)
			take_varint(&at, end, &point.cpu_ns);
		ordered &= (s64)elapsed_ns >= 0;
		vec_push(samples, point);
	}
	if (!ordered)
		vec_sort(samples, compare_times);
}

void profile_add(struct profile *profile, const struct profile_sample *sample)
{
	struct tally_key key = { thread_of(profile, sample), sample->stack, sample->off_cpu };
	struct tally *tally = tally_of(profile, &key, sample->count);
	struct timeline_sample point = {
		.time_ns = sample->time_ns,
		.weight = profile_weight(profile, (struct amount){ sample->count, sample->value }),
		.cpu_ns = sample->cpu_ns,
		.stack = key.stack,
		.off_cpu = sample->off_cpu,
	};

	tally->total.count += sample->count;
	tally->total.value += sample->value;
	profile->end_ns = MAX(profile->end_ns, sample->time_ns);
	profile->has_off_cpu |= sample->off_cpu;
	profile->has_cpu_time |= sample->cpu_ns > 0;
	if (profile->spec.timeline)
		pack_sample(&profile->threads.at[key.thread], &point);
}

void profile_hold_stacks(const struct profile *profile)
{
	const struct tally *tally;

	hash_for_each(tally, &profile->tallies)
		stacks_hold(profile->stacks,
			    ((const struct tally_key *)hash_key(&profile->tallies, tally))->stack);
}

void profile_gaps(const struct profile *profile, string_vec *gaps)
{
	if (profile->merged_samples)
		vec_push(gaps, xasprintf("exports keep %d threads apart; %" PRIu64
					 " samples of later ones are merged by name",
					 PROFILE_MAX_THREADS, profile->merged_samples));
	if (profile->stackless_samples)
		vec_push(gaps,
			 xasprintf("exports keep %d stacks; %" PRIu64
				   " samples are under [too many stacks]; record for less long",
				   PROFILE_MAX_TALLIES, profile->stackless_samples));
}

void profile_frames(const struct profile *profile, stack_id stack, frame_vec *frames)
{
	struct stacks *stacks = profile->stacks;

	stacks_frames(stacks, stack, frames);
	if (!frames->len)
		stacks_frames(stacks, stacks_with_note(stacks, NO_STACK, "[no stack]"), frames);
}

void write_build_id(struct writer *out, const struct module *module)
{
	size_t len = 0;
	const u8 *id = module_build_id(module, &len);

	for (size_t i = 0; id && i < len; i++)
		writer_printf(out, "%02x", id[i]);
}

void write_thread_name(struct writer *out, const struct thread_key *thread)
{
	if (thread->name[0])
		writer_string(out, thread->name);
	else
		writer_s64(out, thread->pid);
}

struct frame_place frame_place(const struct frame *frame)
{
	u64 offset = frame->symbol ? frame->symbol_offset : 0;

	/* A broken frame pointer can turn any number into a user frame. */
	if (frame->kind == FRAME_KERNEL || is_kernel_address(frame->address))
		return (struct frame_place){ offset, offset, { .end = UINT32_MAX } };
	return (struct frame_place){ frame->address, frame->module_address, frame->mapping };
}

void write_frame_name(struct writer *out, const struct frame *frame)
{
	const char *path = frame->module ? module_path(frame->module) : "[unknown]";

	if (frame->symbol && frame->symbol[0])
		writer_string(out, frame->symbol);
	else if (path[0] == '[')
		writer_string(out, path);
	else
		writer_printf(out, "[%s]", basename(path));
}
