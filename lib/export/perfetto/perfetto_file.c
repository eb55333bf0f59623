// SPDX-License-Identifier: GPL-2.0-only
/* One file: its header, each descriptor ahead of its use, and the bundles of kernel events. */
#include "export/perfetto/perfetto_private.h"

#define BUNDLE_BYTES (64UL * 1024)
/* A bundle waits for an interrupt to end, but not beyond this. */
#define BUNDLE_MAX_BYTES (4 * BUNDLE_BYTES)
#define NR_INTERRUPT_KINDS 2

enum { BUNDLE_CPU = 1, BUNDLE_EVENT = 2, BUNDLE_LOST = 3, FTRACE_TIME = 1, FTRACE_PID = 2 };
enum { TREE_PROCESS = 1, TREE_THREAD = 2 };
enum {
	TRACK_UUID = 1,
	TRACK_NAME = 2,
	TRACK_PROCESS = 3,
	TRACK_THREAD = 4,
	TRACK_PARENT = 5,
	TRACK_COUNTER = 8,
};

struct bundle {
	struct writer events;
	u64 newest_ns;
	bool after_loss;
	/* Where the entry of a soft or hard interrupt lies, while its exit has not come. */
	struct open_entry {
		size_t at, len;
	} open[NR_INTERRUPT_KINDS];
};

struct described {
	struct entry *pending; /* not yet written, or NULL */
	pid_t track_of;	       /* the process that it has a track in, or 0 */
};

struct trace_file {
	const struct perfetto *perfetto;
	struct outfile *file;
	pid_t own_pid;

	struct hash tasks; /* tid to struct described */
	pid_vec changed;
	size_t nr_tracks; /* described so far */

	/* Packets wait here, so that a new task is described once, under its final name. */
	struct writer data;
	struct samples *ticks, *hits;
	struct sleep_names sleep_names;
	struct held held;
	struct bundle bundles[PERFETTO_MAX_CPUS];
};

static s64 read_raw_offset(u64 id)
{
	return (s64)(clock_ns(CLOCK_MONOTONIC_RAW) - monotonic_ns());
}

static s64 read_own_pid(u64 id)
{
	return getpid();
}

/* As they were at the start. */
static void write_clocks(const struct perfetto_spec *spec, struct writer *out)
{
	static const struct fact raw_offset = { "raw-clock-offset", true, read_raw_offset };
	u64 start_ns = spec->profile.start_ns, wall_ns = event_clock_wall(spec->clock, start_ns);
	u64 steady_ns = start_ns - spec->clock->from_monotonic_ns;
	/* In the order of Perfetto's ids, from 1. The first two each have a coarse twin. */
	const u64 times_ns[] = {
		wall_ns,
		wall_ns,
		steady_ns,
		steady_ns,
		steady_ns + facts_number(spec->machine->facts, &raw_offset, 0),
		start_ns + spec->clock->to_boot_ns,
	};
	size_t packet = packet_begin(out, SEQUENCE_MAIN), snapshot;

	wire_number(out, PACKET_SEQUENCE_FLAGS, STATE_CLEARED);
	snapshot = wire_begin(out, PACKET_CLOCK_SNAPSHOT);
	for (size_t i = wall_ns ? 0 : 2; i < ARRAY_SIZE(times_ns); i++) {
		size_t clock = wire_begin(out, 1);

		wire_number(out, 1, i + 1);
		wire_number(out, 2, times_ns[i]);
		wire_end(out, clock);
	}
	wire_end(out, snapshot);
	wire_end(out, packet);
}

/* Readers decode prev_state by the kernel's release. */
static void write_system_info(struct machine *machine, struct writer *out)
{
	size_t packet = packet_begin(out, SEQUENCE_MAIN);
	size_t info = wire_begin(out, PACKET_SYSTEM_INFO), names = wire_begin(out, 1);

	wire_string(out, 1, "Linux");
	wire_string(out, 3, machine_about(machine, "kernel") ?: "");
	wire_end(out, names);
	wire_end(out, info);
	wire_end(out, packet);
}

struct trace_file *trace_file_new(const struct perfetto *perfetto, struct outfile *file)
{
	static const struct fact own_pid = { "own-pid", true, read_own_pid, 1 };
	struct trace_file *trace = NEW(struct trace_file);

	trace->perfetto = perfetto;
	trace->file = file;
	trace->own_pid = (pid_t)facts_number(perfetto->spec.machine->facts, &own_pid, 0);
	hash_init(&trace->tasks, sizeof(pid_t), sizeof(struct described));
	hash_init(&trace->sleep_names.by_stack, sizeof(stack_id), sizeof(const char *));
	names_init(&trace->sleep_names.names);
	held_init(&trace->held);
	write_clocks(&perfetto->spec, &file->out);
	write_system_info(perfetto->spec.machine, &file->out);
	return trace;
}

void trace_file_free(struct trace_file *trace)
{
	struct described *task;

	hash_for_each(task, &trace->tasks)
		free(task->pending);
	hash_free(&trace->tasks);
	vec_free(&trace->changed);
	writer_free(&trace->data);
	samples_free(trace->ticks);
	samples_free(trace->hits);
	hash_free(&trace->sleep_names.by_stack);
	names_free(&trace->sleep_names.names);
	held_free(&trace->held);
	for (size_t cpu = 0; cpu < PERFETTO_MAX_CPUS; cpu++)
		writer_free(&trace->bundles[cpu].events);
	free(trace);
}

static void write_cmdline(struct writer *out, u32 field, const struct entry *entry)
{
	const struct task_entry *task = (const void *)entry->payload;
	const char *end = entry->payload + entry->size;

	if (task->cmdline == end)
		wire_text(out, field, task->name, COMM_BYTES);
	for (const char *word = task->cmdline; word < end; word += strlen(word) + 1)
		wire_string(out, field, word);
}

static void write_tree_entry(struct writer *out, const struct entry *entry)
{
	const struct task_entry *task = (const void *)entry->payload;
	size_t packet = packet_begin(out, SEQUENCE_MAIN);
	size_t tree = wire_begin(out, PACKET_PROCESS_TREE), member;

	if (entry->pid == entry->tid) {
		member = wire_begin(out, TREE_PROCESS);
		wire_number(out, 1, entry->pid);
		wire_number(out, 2, task->parent);
		write_cmdline(out, 3, entry);
	} else {
		member = wire_begin(out, TREE_THREAD);
		wire_number(out, 1, entry->tid);
		wire_text(out, 2, task->name, COMM_BYTES);
		wire_number(out, 3, entry->pid);
	}
	wire_end(out, member);
	wire_end(out, tree);
	wire_end(out, packet);
}

static void write_task_track(struct writer *out, const struct entry *entry)
{
	const struct task_entry *task = (const void *)entry->payload;
	size_t packet = packet_begin(out, SEQUENCE_MAIN);
	size_t track = wire_begin(out, PACKET_TRACK_DESCRIPTOR), member;

	wire_number(out, TRACK_UUID, task_uuid(entry->pid, entry->tid));
	if (entry->pid == entry->tid) {
		member = wire_begin(out, TRACK_PROCESS);
		wire_number(out, 1, entry->pid);
		write_cmdline(out, 2, entry);
		wire_text(out, 6, task->name, COMM_BYTES);
	} else {
		wire_number(out, TRACK_PARENT, task_uuid(entry->pid, entry->pid));
		member = wire_begin(out, TRACK_THREAD);
		wire_number(out, 1, entry->pid);
		wire_number(out, 2, entry->tid);
		wire_text(out, 5, task->name, COMM_BYTES);
	}
	wire_end(out, member);
	wire_end(out, track);
	wire_end(out, packet);
}

static void write_track(struct writer *out, u64 uuid, const struct track *track)
{
	size_t packet = packet_begin(out, SEQUENCE_MAIN);
	size_t descriptor = wire_begin(out, PACKET_TRACK_DESCRIPTOR);

	wire_number(out, TRACK_UUID, uuid);
	wire_string(out, TRACK_NAME, track->name);
	if (track->unit != UNIT_NONE) {
		size_t counter = wire_begin(out, TRACK_COUNTER);

		if (track->unit == UNIT_PERCENT)
			wire_string(out, 6, "%");
		else
			wire_number(out, 3, track->unit);
		wire_end(out, counter);
	}
	wire_end(out, descriptor);
	wire_end(out, packet);
}

static void describe_tasks(struct trace_file *trace, bool processes)
{
	vec_for_each(tid, &trace->changed) {
		struct described *task = hash_find(&trace->tasks, tid);

		if (!task->pending || (task->pending->pid == *tid) != processes)
			continue;
		write_tree_entry(&trace->file->out, task->pending);
		if (task->track_of != task->pending->pid)
			write_task_track(&trace->file->out, task->pending);
		task->track_of = task->pending->pid;
		free(TAKE(task->pending));
	}
}

static void flush_data(struct trace_file *trace)
{
	const track_vec *tracks = &trace->perfetto->tracks;
	struct writer *out = &trace->file->out;

	describe_tasks(trace, true);
	describe_tasks(trace, false);
	trace->changed.len = 0;
	for (; trace->nr_tracks < tracks->len; trace->nr_tracks++)
		write_track(out, trace->nr_tracks + 1, &tracks->at[trace->nr_tracks]);
	writer_bytes(out, writer_text(&trace->data), trace->data.len);
	trace->data.len = 0;
	outfile_flush_if_full(trace->file);
}

static void add_task(struct trace_file *trace, const struct entry *entry)
{
	struct described *task = hash_find(&trace->tasks, &entry->tid);
	size_t size = sizeof(*entry) + entry->size;

	/* The id has been reused, and packets that wait may be on its former track. */
	if (task && task->pending && task->pending->pid != entry->pid)
		flush_data(trace);
	if (!task && trace->tasks.len >= MAX_TASKS) {
		flush_data(trace);
		hash_clear(&trace->tasks);
	}
	task = hash_insert(&trace->tasks, &entry->tid);
	if (!task->pending)
		vec_push(&trace->changed, entry->tid);
	task->pending = memcpy(xreallocarray(task->pending, size, 1), entry, size);
}

/* Takes back an entry whose exit will not come: it would be drawn to the end of the trace. */
static void abandon(struct bundle *bundle, struct open_entry *open)
{
	struct writer *events = &bundle->events;
	size_t end = open->at + open->len;

	if (!open->len)
		return;
	memmove(events->buf + open->at, events->buf + end, events->len - end);
	events->len -= open->len;
	for (size_t kind = 0; kind < NR_INTERRUPT_KINDS; kind++)
		if (bundle->open[kind].at >= end)
			bundle->open[kind].at -= open->len;
	open->len = 0;
}

static void flush_bundle(struct trace_file *trace, unsigned int cpu)
{
	struct bundle *bundle = &trace->bundles[cpu];
	struct writer *out = &trace->file->out;
	size_t packet, start;

	for (size_t kind = 0; kind < NR_INTERRUPT_KINDS; kind++)
		abandon(bundle, &bundle->open[kind]);
	if (!bundle->events.len && !bundle->after_loss)
		return;
	flush_data(trace);
	packet = packet_begin(out, SEQUENCE_MAIN);
	wire_number(out, PACKET_TRUSTED_PID, trace->own_pid);
	start = wire_begin(out, PACKET_FTRACE_EVENTS);
	wire_number(out, BUNDLE_CPU, cpu);
	if (bundle->after_loss)
		wire_number(out, BUNDLE_LOST, true);
	writer_bytes(out, writer_text(&bundle->events), bundle->events.len);
	wire_end(out, start);
	wire_end(out, packet);
	bundle->events.len = 0;
	bundle->after_loss = false;
}

static void append(struct bundle *bundle, const struct entry *entry)
{
	struct writer *out = &bundle->events;
	size_t start = wire_begin(out, BUNDLE_EVENT);

	/* The offset to BOOTTIME is measured anew now and then, and may step back. */
	bundle->newest_ns = MAX(bundle->newest_ns, entry->time_ns);
	wire_number(out, FTRACE_TIME, bundle->newest_ns);
	wire_number(out, FTRACE_PID, (u32)entry->tid);
	writer_bytes(out, entry->payload, entry->size);
	wire_end(out, start);
}

static void append_interrupt(struct bundle *bundle, const struct entry *entry)
{
	unsigned int role = entry->role - ROLE_SOFTIRQ_ENTRY;
	struct open_entry *open = &bundle->open[role / 2];

	if (role % 2 == 0) {
		abandon(bundle, open);
		open->at = bundle->events.len;
		append(bundle, entry);
		open->len = bundle->events.len - open->at;
	} else if (open->len) {
		append(bundle, entry);
		open->len = 0;
	}
}

static void add_kernel_event(struct trace_file *trace, const struct entry *entry)
{
	struct bundle *bundle = &trace->bundles[entry->cpu];

	if (entry->role >= ROLE_SOFTIRQ_ENTRY)
		append_interrupt(bundle, entry);
	else
		append(bundle, entry);
	if (bundle->events.len >=
	    (bundle->open[0].len || bundle->open[1].len ? BUNDLE_MAX_BYTES : BUNDLE_BYTES))
		flush_bundle(trace, entry->cpu);
}

static void add_packet(struct trace_file *trace, const struct entry *entry)
{
	struct writer *out = &trace->data;
	size_t packet = packet_begin(out, SEQUENCE_MAIN);

	wire_number(out, PACKET_TIMESTAMP, entry->time_ns);
	if (entry->kind == ENTRY_SLEEP)
		sleep_write_begin(&trace->sleep_names, trace->perfetto->spec.machine->stacks, entry,
				  out);
	else
		writer_bytes(out, entry->payload, entry->size);
	wire_end(out, packet);
}

static struct samples *sequence(struct trace_file *trace, bool ticks)
{
	struct samples **samples = ticks ? &trace->ticks : &trace->hits;

	if (!*samples)
		*samples = samples_new(ticks ? SEQUENCE_TICKS : SEQUENCE_HITS,
				       &trace->perfetto->spec, &trace->data);
	return *samples;
}

static void add_loss(struct trace_file *trace, const struct entry *entry)
{
	flush_bundle(trace, entry->cpu);
	trace->bundles[entry->cpu].after_loss = true;
	if (trace->perfetto->spec.machine->stacks)
		samples_add_loss(
			sequence(trace, trace->perfetto->spec.profile.unit == PROFILE_SAMPLED_NS),
			entry);
}

static void write_entry(void *arg, const struct entry *entry)
{
	struct trace_file *trace = arg;

	switch (entry->kind) {
	case ENTRY_KERNEL:
		add_kernel_event(trace, entry);
		break;
	case ENTRY_TASK:
		add_task(trace, entry);
		break;
	case ENTRY_PACKET:
	case ENTRY_SLEEP:
		add_packet(trace, entry);
		break;
	case ENTRY_STACK:
		samples_add(sequence(trace, ((const struct stack_entry *)entry->payload)->tick),
			    entry);
		break;
	case ENTRY_LOSS:
		add_loss(trace, entry);
		break;
	}
	if (unlikely(trace->data.len >= BUNDLE_BYTES))
		flush_data(trace);
}

void trace_file_add(struct trace_file *trace, const struct entry *entry)
{
	/* A window is written all at once, so holding entries back would gain nothing. */
	if (trace->perfetto->window ||
	    !held_take(&trace->held, trace->file, trace->perfetto->spec.machine->stacks, entry))
		write_entry(trace, entry);
}

int trace_file_commit(struct trace_file *trace, string_vec *written, struct error *err)
{
	int ret = held_replay(&trace->held, write_entry, trace);

	if (ret)
		return error_system(err, ret,
				    "cannot write %s: its stacks could not wait in /tmp: %s",
				    trace->file->path, strerror(-ret));
	flush_data(trace);
	for (unsigned int cpu = 0; cpu < PERFETTO_MAX_CPUS; cpu++)
		flush_bundle(trace, cpu);
	return outfile_commit(trace->file, written, err);
}
