// SPDX-License-Identifier: GPL-2.0-only
/* Sampled stacks. Whatever a stack needs is interned in the packet that first uses it. */
#include "export/perfetto/perfetto_private.h"

#include "export/profile.h"
#include "export/profile_private.h"
#include "symbol/module.h"

enum {
	INTERNED_FUNCTION = 5,
	INTERNED_FRAME = 6,
	INTERNED_CALLSTACK = 7,
	INTERNED_BUILD_ID = 16,
	INTERNED_PATH = 17,
	INTERNED_MAPPING = 19,
};
enum {
	MAPPING_BUILD_ID = 2,
	MAPPING_START_OFFSET,
	MAPPING_START,
	MAPPING_END,
	MAPPING_LOAD_BIAS,
	MAPPING_PATH,
	MAPPING_EXACT_OFFSET,
};
enum { FRAME_FUNCTION = 2, FRAME_MAPPING, FRAME_REL_PC };
enum { PERF_CPU = 1, PERF_PID, PERF_TID, PERF_CALLSTACK, PERF_MODE, PERF_COUNT, PERF_LOST = 17 };
enum { TIMEBASE_FREQUENCY = 2, TIMEBASE_COUNTER = 4, TIMEBASE_NAME = 10 };
enum { IID = 1, COUNTER_CPU_CLOCK = 1, MODE_KERNEL = 1, MODE_USER = 2 };

struct mapping_key {
	const struct module *module;
	u64 start, end;
};

struct callstack {
	u32 iid;
	bool in_kernel;
};

typedef VEC(u32) iid_vec;

struct samples {
	u32 sequence;
	struct stacks *stacks;
	struct writer *out;
	struct names functions, paths;
	struct hash build_ids, mappings, frames; /* each to a u32 */
	struct hash callstacks;
	u64 totals[PERFETTO_MAX_CPUS];
};

static void write_defaults(struct samples *samples, const struct profile_spec *profile)
{
	struct writer *out = samples->out;
	size_t packet = packet_begin(out, samples->sequence), defaults, perf, timebase;
	bool ticks = samples->sequence == SEQUENCE_TICKS;

	wire_number(out, PACKET_SEQUENCE_FLAGS, STATE_CLEARED);
	defaults = wire_begin(out, PACKET_DEFAULTS);
	perf = wire_begin(out, 12);
	timebase = wire_begin(out, 1);
	/* A tick weighs its period in nanoseconds, even where the cycle counter times it. */
	if (ticks) {
		wire_number(out, TIMEBASE_FREQUENCY, NSEC_PER_SEC / MAX(profile->period_ns, 1));
		wire_number(out, TIMEBASE_COUNTER, COUNTER_CPU_CLOCK);
	}
	wire_string(out, TIMEBASE_NAME,
		    ticks				? "cpu-clock" :
		    profile->unit == PROFILE_SAMPLED_NS ? "events" :
							  profile->event);
	wire_end(out, timebase);
	wire_end(out, perf);
	wire_end(out, defaults);
	wire_end(out, packet);
}

struct samples *samples_new(u32 sequence, const struct perfetto_spec *spec, struct writer *out)
{
	struct samples *samples = NEW(struct samples);

	samples->sequence = sequence;
	samples->stacks = spec->machine->stacks;
	samples->out = out;
	names_init(&samples->functions);
	names_init(&samples->paths);
	hash_init(&samples->build_ids, sizeof(struct module *), sizeof(u32));
	hash_init(&samples->mappings, sizeof(struct mapping_key), sizeof(u32));
	hash_init(&samples->frames, sizeof(u32), sizeof(u32));
	hash_init(&samples->callstacks, sizeof(stack_id), sizeof(struct callstack));
	write_defaults(samples, &spec->profile);
	return samples;
}

void samples_free(struct samples *samples)
{
	if (!samples)
		return;
	names_free(&samples->functions);
	names_free(&samples->paths);
	hash_free(&samples->build_ids);
	hash_free(&samples->mappings);
	hash_free(&samples->frames);
	hash_free(&samples->callstacks);
	free(samples);
}

/* Returns whether @key is new to @table. */
static bool number_key(struct hash *table, const void *key, u32 *iid)
{
	u32 *known = hash_insert(table, key);
	bool is_new = !*known;

	if (is_new)
		*known = table->len;
	*iid = *known;
	return is_new;
}

static void write_interned(struct writer *out, u32 table, u32 iid, const void *bytes, size_t len)
{
	size_t start = wire_begin(out, table);

	wire_number(out, IID, iid);
	wire_bytes(out, 2, bytes, len);
	wire_end(out, start);
}

/* Interns the name in @names->scratch. */
static u32 intern_string(struct samples *samples, struct names *names, u32 table)
{
	size_t nr_known = names->strings.len;
	u32 index = names_take_escaped(names);
	const char *text = names->strings.at[index];

	if (index == nr_known)
		write_interned(samples->out, table, index + 1, text, strlen(text));
	return index + 1;
}

static u32 intern_build_id(struct samples *samples, const struct module *module)
{
	size_t len = 0;
	const u8 *id = module ? module_build_id(module, &len) : NULL;
	u32 iid;

	if (number_key(&samples->build_ids, &module, &iid))
		write_interned(samples->out, INTERNED_BUILD_ID, iid, id ?: (const u8 *)"",
			       id ? len : 0);
	return iid;
}

static void intern_path(struct samples *samples, const char *path, iid_vec *parts)
{
	for (size_t len; *(path += strspn(path, "/")); path += len) {
		len = strcspn(path, "/");
		writer_bytes(&samples->paths.scratch, path, len);
		vec_push(parts, intern_string(samples, &samples->paths, INTERNED_PATH));
	}
}

/* Every frame needs one, so those that lie in no module share an empty mapping. */
static u32 intern_mapping(struct samples *samples, const struct frame *frame)
{
	struct mapping mapping = frame->module ? frame_place(frame).mapping : (struct mapping){};
	struct mapping_key key = { frame->module, mapping.start, mapping.end };
	struct writer *out = samples->out;
	__autovec iid_vec parts = {};
	u32 iid, build_id;
	size_t start;

	if (!number_key(&samples->mappings, &key, &iid))
		return iid;
	build_id = intern_build_id(samples, frame->module);
	intern_path(samples, frame->module ? module_path(frame->module) : "[unknown]", &parts);

	start = wire_begin(out, INTERNED_MAPPING);
	wire_number(out, IID, iid);
	wire_number(out, MAPPING_BUILD_ID, build_id);
	wire_number(out, MAPPING_START_OFFSET, 0);
	wire_number(out, MAPPING_START, mapping.start);
	wire_number(out, MAPPING_END, mapping.end);
	wire_number(out, MAPPING_LOAD_BIAS, mapping.start - mapping.bias - mapping.file_offset);
	vec_for_each(part, &parts)
		wire_number(out, MAPPING_PATH, *part);
	wire_number(out, MAPPING_EXACT_OFFSET, mapping.file_offset);
	wire_end(out, start);
	return iid;
}

static u32 intern_frame(struct samples *samples, const struct frame *frame)
{
	struct writer *out = samples->out;
	u32 iid, function, mapping;
	size_t start;

	if (!number_key(&samples->frames, &frame->id, &iid))
		return iid;
	write_frame_name(&samples->functions.scratch, frame);
	function = intern_string(samples, &samples->functions, INTERNED_FUNCTION);
	mapping = intern_mapping(samples, frame);

	start = wire_begin(out, INTERNED_FRAME);
	wire_number(out, IID, iid);
	wire_number(out, FRAME_FUNCTION, function);
	wire_number(out, FRAME_MAPPING, mapping);
	wire_number(out, FRAME_REL_PC, frame_place(frame).module_address);
	wire_end(out, start);
	return iid;
}

static struct callstack intern_callstack(struct samples *samples, stack_id stack)
{
	struct callstack *callstack = hash_insert(&samples->callstacks, &stack);
	struct writer *out = samples->out;
	__autovec frame_vec frames = {};
	__autovec iid_vec iids = {};
	size_t interned, start;

	if (likely(callstack->iid))
		return *callstack;
	stacks_frames(samples->stacks,
		      stack ?: stacks_with_note(samples->stacks, NO_STACK, "[no stack]"), &frames);
	callstack->iid = samples->callstacks.len;
	callstack->in_kernel = frames.len && frames.at[0]->kind == FRAME_KERNEL;

	interned = wire_begin(out, PACKET_INTERNED_DATA);
	for (size_t i = frames.len; i-- > 0;)
		vec_push(&iids, intern_frame(samples, frames.at[i]));
	start = wire_begin(out, INTERNED_CALLSTACK);
	wire_number(out, IID, callstack->iid);
	vec_for_each(iid, &iids)
		wire_number(out, 2, *iid);
	wire_end(out, start);
	wire_end(out, interned);
	return *callstack;
}

static size_t begin_sample_packet(struct samples *samples, const struct entry *entry)
{
	size_t packet = packet_begin(samples->out, samples->sequence);

	wire_number(samples->out, PACKET_TIMESTAMP, entry->time_ns);
	wire_number(samples->out, PACKET_SEQUENCE_FLAGS, STATE_NEEDED);
	return packet;
}

void samples_add(struct samples *samples, const struct entry *entry)
{
	const struct stack_entry *sample = (const void *)entry->payload;
	size_t packet = begin_sample_packet(samples, entry), start;
	struct callstack callstack = intern_callstack(samples, sample->stack);
	struct writer *out = samples->out;

	start = wire_begin(out, PACKET_PERF_SAMPLE);
	wire_number(out, PERF_CPU, entry->cpu);
	wire_number(out, PERF_PID, entry->pid);
	wire_number(out, PERF_TID, entry->tid);
	wire_number(out, PERF_CALLSTACK, callstack.iid);
	wire_number(out, PERF_MODE, callstack.in_kernel ? MODE_KERNEL : MODE_USER);
	wire_number(out, PERF_COUNT, samples->totals[entry->cpu] += sample->weight);
	wire_end(out, start);
	wire_end(out, packet);
}

void samples_add_loss(struct samples *samples, const struct entry *entry)
{
	u64 count = *(const u64 *)entry->payload;
	struct writer *out = samples->out;
	size_t packet, start;

	if (!count)
		return;
	packet = begin_sample_packet(samples, entry);
	start = wire_begin(out, PACKET_PERF_SAMPLE);
	wire_number(out, PERF_CPU, entry->cpu);
	wire_number(out, PERF_LOST, count);
	wire_end(out, start);
	wire_end(out, packet);
}
