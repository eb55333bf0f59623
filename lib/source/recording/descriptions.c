// SPDX-License-Identifier: GPL-2.0-only
/* The machine, the target and the events, as lines of "key: value". */
#include "source/recording/frames.h"

#include <inttypes.h>

#include "perf/sampling.h"
#include "probe/probe_frames.h"
#include "source/input.h"
#include "target/cpus.h"

void describe(struct writer *out, const char *key, const char *value)
{
	if (!value)
		return;
	writer_printf(out, "%s: ", key);
	for (size_t i = 0; value[i] && i < ABOUT_VALUE_MAX_BYTES; i++)
		writer_char(out, (u8)value[i] < ' ' ? ' ' : value[i]);
	writer_char(out, '\n');
}

void describe_machine(struct machine *machine, const struct event_clock *clock, struct writer *out)
{
	static const char *const keys[] = { "kernel", "machine", "boot" };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		describe(out, keys[i], machine_about(machine, keys[i]) ?: "unknown");
	writer_printf(out, "clock: %s\noffset: %" PRIu64 "\n", event_clock_name(clock),
		      clock->stamp_offset);
}

static const char *const target_kinds[] = {
	[TARGET_CPUS] = "cpus",
	[TARGET_CGROUPS] = "cgroups",
	[TARGET_TASKS] = "tasks",
};

static void describe_ids(struct writer *out, const char *key, const pid_vec *ids)
{
	vec_for_each(id, ids)
		writer_printf(out, "%s%s%d%s", id == ids->at ? key : "", id == ids->at ? ": " : ",",
			      *id, id == vec_last(ids) ? "\n" : "");
}

void describe_target(const struct target *target, struct writer *out)
{
	writer_printf(out, "target: %s\ncpus: ", target_kinds[target->kind]);
	write_cpus(out, target->cpus);
	describe_ids(out, "pids", &target->pids);
	describe_ids(out, "tids", &target->tids);
	describe_ids(out, "unwatched", &target->unwatched);
	vec_for_each(cgroup, &target->cgroups)
		describe(out, "cgroup", cgroup->path);
	describe(out, "some-cpus", target->chosen ? "yes" : NULL);
	describe(out, "follow", target->follow ? "yes" : NULL);
	describe(out, "launched", target->on_exec ? "yes" : NULL);
	describe(out, "loaded", target->loaded ? "yes" : NULL);
}

static void learn_ids(const char *list, pid_vec *ids)
{
	for (char *end; list; list = *end == ',' ? end + 1 : NULL) {
		long id = strtol(list, &end, 10);

		if (id > 0 && id <= INT32_MAX)
			vec_push(ids, (pid_t)id);
	}
}

int learn_target(const string_vec *about, struct target *target, struct error *err)
{
	const char *kind = about_find(about, "target") ?: "";

	if (cpus_parse(about_find(about, "cpus") ?: "", &target->cpus, err) < 0)
		return input_damaged(err, "it does not say which CPUs were watched");
	for (size_t i = 0; i < ARRAY_SIZE(target_kinds); i++)
		if (streq(kind, target_kinds[i]))
			target->kind = i;
	learn_ids(about_find(about, "pids"), &target->pids);
	learn_ids(about_find(about, "tids"), &target->tids);
	learn_ids(about_find(about, "unwatched"), &target->unwatched);
	vec_for_each(line, about)
		if (skip_prefix(*line, "cgroup: "))
			vec_push(&target->cgroups, { xstrdup(skip_prefix(*line, "cgroup: ")), -1 });
	target->chosen = about_find(about, "some-cpus") ? perf_cpu_map__get(target->cpus) : NULL;
	target->follow = about_find(about, "follow");
	target->on_exec = about_find(about, "launched") && target->pids.len;
	target->loaded = about_find(about, "loaded");
	if (target->kind == TARGET_TASKS && !target->pids.len && !target->tids.len)
		return input_damaged(err, "it does not say which tasks were watched");
	return 0;
}

#define MEMBER(key, member, max)                                        \
	{                                                               \
		key, offsetof(struct stored_event, member),             \
			sizeof(((struct stored_event *)0)->member), max \
	}
#define TEXT 0

/* What is 0 or NULL is left out. */
static const struct attribute_key {
	const char *key;
	size_t offset, size;
	u64 max; /* of a number */
} keys[] = {
	MEMBER("source", source, TEXT),
	MEMBER("counter", counter, TEXT),
	MEMBER("filter", filter, TEXT),
	MEMBER("cpus", cpus, TEXT),
	MEMBER("kind", kind, EVENT_SAMPLED),
	MEMBER("device", device, UINT16_MAX),
	MEMBER("index", index, UINT32_MAX),
	MEMBER("all-tasks", all_tasks, 1),
	MEMBER("only-about", only_about, 1),
	MEMBER("counts", reads_count, 1),
	MEMBER("registers", registers, UINT64_MAX),
	MEMBER("tag", tag, UINT64_MAX),
	MEMBER("counted", counted, 1),
	MEMBER("function", framing.function, UINT64_MAX),
	MEMBER("goroutine", framing.goroutine, 1),
	MEMBER("watched-address", sampling.breakpoint.address, UINT64_MAX),
	MEMBER("watched-length", sampling.breakpoint.len, 8),
	MEMBER("watched-type", sampling.breakpoint.type, UINT32_MAX),
	MEMBER("type", sampling.type, UINT32_MAX),
	MEMBER("config", sampling.config, UINT64_MAX),
	MEMBER("config1", sampling.config1, UINT64_MAX),
	MEMBER("config2", sampling.config2, UINT64_MAX),
	MEMBER("hz", sampling.frequency_hz, NSEC_PER_SEC),
	MEMBER("period", sampling.period, UINT64_MAX),
	MEMBER("exclude-user", sampling.exclude_user, 1),
	MEMBER("exclude-kernel", sampling.exclude_kernel, 1),
	MEMBER("switches", sampling.switches, 1),
	MEMBER("address", sampling.address, 1),
	MEMBER("memory", sampling.memory, 1),
	MEMBER("side-band", sampling.side_band, UINT32_MAX),
	MEMBER("kernel-stack", stack.kernel, 1),
	MEMBER("user-stack", stack.user, UNWIND_CALLER),
	MEMBER("script-stack", stack.script, 1),
	MEMBER("max-stack", stack.max_frames, UINT32_MAX),
};

static void write_attributes(const struct stored_event *event, struct writer *out)
{
	for (const struct attribute_key *key = keys; key < keys + ARRAY_SIZE(keys); key++) {
		const char *member = (const char *)event + key->offset;
		u64 number = 0;

		memcpy(&number, member, key->size);
		if (number && key->max == TEXT)
			writer_printf(out, "%s: %s%c", key->key, *(char *const *)member, '\0');
		else if (number)
			writer_printf(out, "%s: %" PRIu64 "%c", key->key, number, '\0');
	}
}

static int check_length(const struct event *event, const struct writer *text, struct error *err)
{
	if (text->len + sizeof(struct stream_frame) <= STREAM_FRAME_MAX_BYTES)
		return 0;
	return error_system(err, -E2BIG, "the format of %s is too long for a stream",
			    event->full_name);
}

int describe_format(const struct event *event, struct writer *out, struct error *err)
{
	int r;

	writer_printf(out, "%s\n", event->full_name);
	r = event_write_format(event, out, err);
	writer_char(out, '\0');
	return r ?: check_length(event, out, err);
}

int describe_event(const struct event *event, unsigned int device, struct writer *out,
		   struct error *err)
{
	int r = describe_format(event, out, err);

	write_attributes(
		&(struct stored_event){
			.source = event->source,
			.counter = event->kind == EVENT_SAMPLED ?
					   (char *)sampling_counter_name(&event->sampling) :
					   NULL,
			.filter = event->filter_text,
			.cpus = (char *)event_attribute(event, ATTR_CPUS),
			.kind = event->kind,
			.sampling = event->sampling,
			.stack = event->stack,
			.registers = event->registers,
			.tag = event->tag,
			.counted = event->counted,
			.framing = probe_framing(event),
			.all_tasks = event->all_tasks,
			.only_about = event->only_about,
			.reads_count = event->reads_count,
			.device = device,
			.index = event->index,
		},
		out);
	return r ?: check_length(event, out, err);
}

static int learn_attribute(const char *line, struct stored_event *event, struct error *err)
{
	for (const struct attribute_key *key = keys; key < keys + ARRAY_SIZE(keys); key++) {
		const char *value = skip_prefix(skip_prefix(line, key->key) ?: "", ": ");
		char *member = (char *)event + key->offset;
		u64 number = value ? strtoull(value, NULL, 10) : 0;

		if (value && key->max == TEXT) {
			free(*(char **)member);
			*(char **)member = xstrdup(value);
		} else if (number > key->max) {
			return input_damaged(err, "the %s of %s is out of range", key->key,
					     event->name);
		} else if (value) {
			memcpy(member, &number, key->size);
		}
	}
	return 0;
}

int learn_event(const struct stream_item *item, struct stored_event *event, struct error *err)
{
	const char *format = strchrnul(item->data, '\n'), *end = item->data + item->data_size;
	const char *line = format + strlen(format) + 1;
	int r = 0;

	event->name = xstrndup(item->data, format - item->data);
	event->format = format[0] && format[1] ? xstrdup(format + 1) : NULL;
	for (; r == 0 && line < end && memchr(line, '\0', end - line); line += strlen(line) + 1)
		r = learn_attribute(line, event, err);
	event->source = event->source ?: xstrdup(event->name);
	return r;
}
