// SPDX-License-Identifier: GPL-2.0-only
/* PERF_RECORD_SAMPLE, of any sample_type. Unlike a ring's, it may be of any length and byte order. */
#include "source/perf_data/perf_data.h"

#include <kscope/sampling.h>
#include "perf/record.h"

/* Newer than some headers. */
#define FORMAT_LOST (1U << 4)
#define BRANCH_HW_INDEX (1U << 17)
#define BRANCH_COUNTERS (1U << 19)

#define THREAD_COUNTS_MAX (1 << 20)

struct decoded {
	struct sample sample;
	struct sample_chain chain;
	struct bytes counts; /* with PERF_SAMPLE_READ: nr_counts of them */
	u64 nr_counts;
	u64 registers[64], lone_frame[2];
};

static inline u64 word_at(struct bytes body, u64 fields_before)
{
	for (; fields_before; fields_before &= fields_before - 1)
		bytes_take(&body, sizeof(u64));
	return bytes_u64(&body);
}

/* perf has all events agree on where the id is. */
bool perf_sample_peek(struct perf_data *file, struct bytes body, struct queued *queued)
{
	const u64 before_time = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID;
	u64 type = file->events.at[0].attr.sample_type, id = 0;

	if (type & PERF_SAMPLE_IDENTIFIER)
		id = word_at(body, 0);
	else if (type & PERF_SAMPLE_ID)
		id = word_at(body, type & (before_time | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR));
	queued->tag = perf_events_find(file, id);
	type = event_of(file, queued->tag)->attr.sample_type;
	queued->time_ns = type & PERF_SAMPLE_TIME ? word_at(body, type & before_time) : 0;
	return queued->tag || !id || file->events.len == 1;
}

static inline u64 take_if(struct bytes *body, u64 present)
{
	return present ? bytes_u64(body) : 0;
}

static u64 *take_words(struct bytes *body, u64 count)
{
	u64 *words = bytes_take_array(body, count, sizeof(u64));

	for (u64 i = 0; unlikely(body->swapped) && words && i < count; i++)
		words[i] = bswap_64(words[i]);
	return words;
}

static void take_counts(struct bytes *body, u64 format, struct decoded *decoded)
{
	size_t times = __builtin_popcountll(
		format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
	size_t words = 1 + __builtin_popcountll(format & (PERF_FORMAT_ID | FORMAT_LOST));
	u64 count = 1;

	if (format & PERF_FORMAT_GROUP) {
		count = bytes_u64(body);
		bytes_take_array(body, times, sizeof(u64));
	} else {
		words += times;
	}
	decoded->counts = bytes_part(body, MIN(count, UINT16_MAX) * words * sizeof(u64));
	decoded->nr_counts = format & PERF_FORMAT_ID ? count : 0;
}

static void skip_branches(struct bytes *body, u64 type)
{
	u64 count = bytes_u64(body);

	take_if(body, type & BRANCH_HW_INDEX);
	bytes_take_array(body, count, (type & BRANCH_COUNTERS ? 4 : 3) * sizeof(u64));
}

/* perf records more registers than the unwinder takes. */
static void take_user_registers(struct bytes *body, const struct file_event *event,
				struct decoded *decoded)
{
	u64 abi = bytes_u64(body), mask = event->attr.sample_regs_user, wanted;
	const u64 *given = abi ? take_words(body, __builtin_popcountll(mask)) : NULL;
	u64 *to = decoded->registers;

	decoded->sample.input.compat = abi == PERF_SAMPLE_REGS_ABI_32;
	if (!given || !event->unwinds)
		return;
	for (wanted = unwind_register_mask(); mask; mask &= mask - 1, given++)
		if (mask & -mask & wanted)
			*to++ = *given;
	decoded->chain.user_registers = decoded->registers;
}

static void take_user_stack(struct bytes *body, struct decoded *decoded)
{
	u64 room = bytes_u64(body), used;

	decoded->chain.user_stack = bytes_take(body, room);
	used = take_if(body, room);
	/* The unwinder knows only this machine's own ABI, so such a stack ends where it is. */
	decoded->chain.user_stack_bytes = MIN(used, decoded->sample.input.compat ? 1 : room);
	body->overran |= room % sizeof(u64) != 0;
}

static void take_rare(struct bytes *body, const struct file_event *event, struct decoded *decoded)
{
	static const u64 no_registers[64];
	const struct perf_event_attr *attr = &event->attr;
	struct sample_chain *chain = &decoded->chain;
	u64 type = attr->sample_type;

	if (type & PERF_SAMPLE_BRANCH_STACK)
		skip_branches(body, attr->branch_sample_type);
	if (type & PERF_SAMPLE_REGS_USER)
		take_user_registers(body, event, decoded);
	if (type & PERF_SAMPLE_STACK_USER)
		take_user_stack(body, decoded);
	chain->weight = take_if(body, type & (PERF_SAMPLE_WEIGHT | SAMPLE_WEIGHT_STRUCT));
	if (type & SAMPLE_WEIGHT_STRUCT)
		chain->weight = (u32)chain->weight;
	chain->data_source = take_if(body, type & PERF_SAMPLE_DATA_SRC);
	take_if(body, type & PERF_SAMPLE_TRANSACTION);
	if (type & PERF_SAMPLE_REGS_INTR)
		decoded->sample.registers =
			bytes_u64(body) ?
				take_words(body, __builtin_popcountll(attr->sample_regs_intr)) :
				no_registers;
	chain->physical_address = take_if(body, type & PERF_SAMPLE_PHYS_ADDR);
	decoded->sample.cgroup = take_if(body, type & PERF_SAMPLE_CGROUP);
}

static void take_raw(struct bytes *body, const struct file_event *event, struct sample *sample)
{
	u32 size = bytes_u32(body);
	char *raw = bytes_take(body, size);

	body->overran |= (sizeof(size) + size) % sizeof(u64) != 0;
	if (body->overran || !event->stored->format)
		return;
	if (unlikely(body->swapped))
		perf_tracing_swap(event, raw, size);
	sample->record = raw;
	sample->record_size = size;
	/* perf no longer knows the id of a task that was reaped but has yet to leave its CPU. */
	if (unlikely(sample->tid < 0) && size >= COMMON_PID_OFFSET + sizeof(pid_t))
		sample->tid = sample_pid_field(sample, COMMON_PID_OFFSET);
}

static void decode(struct bytes *body, const struct file_event *event, struct decoded *decoded)
{
	struct sample *sample = &decoded->sample;
	u64 type = event->attr.sample_type;

	take_if(body, type & PERF_SAMPLE_IDENTIFIER);
	sample->ip = take_if(body, type & PERF_SAMPLE_IP);
	sample->pid = type & PERF_SAMPLE_TID ? (pid_t)bytes_u32(body) : -1;
	sample->tid = type & PERF_SAMPLE_TID ? (pid_t)bytes_u32(body) : -1;
	take_if(body, type & PERF_SAMPLE_TIME);
	sample->address = take_if(body, type & PERF_SAMPLE_ADDR);
	take_if(body, type & PERF_SAMPLE_ID);
	take_if(body, type & PERF_SAMPLE_STREAM_ID);
	if (type & PERF_SAMPLE_CPU) {
		sample->cpu = (int)bytes_u32(body);
		bytes_u32(body);
	}
	sample->period = type & PERF_SAMPLE_PERIOD ? bytes_u64(body) : event->period;
	if (type & PERF_SAMPLE_READ)
		take_counts(body, event->attr.read_format, decoded);
	if (type & PERF_SAMPLE_CALLCHAIN) {
		decoded->chain.nr_addresses = bytes_u64(body);
		decoded->chain.addresses = take_words(body, decoded->chain.nr_addresses);
	}
	if (type & PERF_SAMPLE_RAW)
		take_raw(body, event, sample);
	if (type & ~PERF_SAMPLE_IDENTIFIER & -PERF_SAMPLE_BRANCH_STACK && !body->overran)
		take_rare(body, event, decoded);
}

/* Without a stack, a profile still shows where each sample hit. */
static void give_lone_frame(struct decoded *decoded)
{
	struct sample_chain *chain = &decoded->chain;

	if (chain->nr_addresses > 1 || chain->user_registers || !decoded->sample.ip)
		return;
	decoded->lone_frame[0] =
		chain->cpu_mode == PERF_RECORD_MISC_USER ? PERF_CONTEXT_USER : PERF_CONTEXT_KERNEL;
	decoded->lone_frame[1] = decoded->sample.ip;
	chain->addresses = decoded->lone_frame;
	chain->nr_addresses = ARRAY_SIZE(decoded->lone_frame);
}

/* An inherited counter is one for each thread. */
static u64 *last_count(struct perf_data *file, u32 descriptor, pid_t tid)
{
	u32 key[] = { descriptor, tid };

	if (!event_of(file, descriptor)->attr.inherit)
		return &file->descriptors.at[descriptor].count;
	return file->thread_counts.len < THREAD_COUNTS_MAX ?
		       hash_insert(&file->thread_counts, key) :
		       hash_find(&file->thread_counts, key);
}

/* Each counter of the group that has moved gets a sample, whose period is how far. */
static void deliver_counts(struct perf_data *file, const struct file_event *leader,
			   struct decoded *decoded)
{
	size_t size = bytes_left(&decoded->counts) / decoded->nr_counts;
	size_t after_id = leader->attr.read_format & FORMAT_LOST ? sizeof(u64) : 0;
	const struct input_sink *sink = &file->input->sink;

	for (u64 i = 0; i < decoded->nr_counts; i++) {
		struct bytes member = bytes_part(&decoded->counts, size);
		u64 count = bytes_u64(&member), *last;
		struct sample sample = decoded->sample;
		const struct file_event *event;
		u32 descriptor;

		member.at = member.end - after_id - sizeof(u64);
		descriptor = perf_events_find(file, bytes_u64(&member));
		event = event_of(file, descriptor);
		last = descriptor ? last_count(file, descriptor, sample.tid) : NULL;
		file->nr_orphans += !last;
		if (!last || count == *last || !event->stored ||
		    (event != leader && event->stored->format))
			continue;
		/* A counter starts again for a new thread with the same id. */
		sample.period = count > *last ? count - *last : count;
		*last = count;
		if (event != leader) {
			sample.record = NULL;
			sample.record_size = 0;
			sample.registers = NULL;
		}
		sink->sample(sink->arg, event->stored, &sample);
	}
}

int perf_sample_deliver(struct perf_data *file, struct record *record, u32 descriptor,
			struct error *err)
{
	const struct file_event *event = event_of(file, descriptor);
	const struct input_sink *sink = &file->input->sink;
	struct decoded decoded;
	struct sample *sample = &decoded.sample;

	if (unlikely(!event->stored || is_guest(record->misc))) {
		++*(event->stored ? &file->nr_guests : &file->nr_orphans);
		return 0;
	}
	*sample = (struct sample){ .time_ns = file->now_ns, .chain = &decoded.chain };
	sample->cpu = file->descriptors.at[descriptor].cpu;
	decoded.chain = (struct sample_chain){
		.addresses = decoded.lone_frame,
		.cpu_mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK,
		.max_frames = event->attr.sample_max_stack,
	};
	decoded.nr_counts = 0;
	decode(&record->body, event, &decoded);
	if (unlikely(record->body.overran))
		return input_damaged(err, "a sample of %s does not fit its record",
				     event->stored->name);
	if (unlikely(sample->cpu < 0)) {
		sample->cpu = perf_cpu_map__cpu(file->input->target.cpus, 0).cpu;
		sample->unpinned = true;
	}
	file->cpu_ns[sample->cpu % PERF_DATA_CPUS_MAX] = file->now_ns;
	file->nr_samples++;
	if (!event->stored->format)
		give_lone_frame(&decoded);
	else if (!decoded.chain.nr_addresses && !decoded.chain.user_registers)
		sample->chain = NULL;
	if (unlikely(event->has_sleep_stacks) && file->switches->wanted)
		sink->sample(sink->arg, file->switches, &(struct sample[]){ *sample }[0]);
	if (unlikely(decoded.nr_counts))
		deliver_counts(file, event, &decoded);
	else
		sink->sample(sink->arg, event->stored, sample);
	return 0;
}
