/* SPDX-License-Identifier: GPL-2.0-only */
/* Shared by the perfetto*.c files only. */
#pragma once

#include "export/names.h"
#include "export/perfetto/perfetto.h"
#include "export/perfetto/perfetto_wire.h"

/* Beyond it the tables of tasks start afresh, and a task that is seen again is described again. */
#define MAX_TASKS 32768

enum entry_kind {
	ENTRY_TASK,   /* a struct task_entry */
	ENTRY_KERNEL, /* the member of FtraceEvent that holds the event */
	ENTRY_PACKET, /* the member of TracePacket that holds the payload */
	ENTRY_STACK,  /* a struct stack_entry */
	ENTRY_SLEEP,  /* its beginning: a struct stack_entry */
	ENTRY_LOSS,   /* a u64 count */
};

/* What a kernel event means beyond itself. An exit's role follows its entry's. */
enum role {
	ROLE_NONE,
	ROLE_SWITCH,
	ROLE_FORK,
	ROLE_EXEC,
	ROLE_SOFTIRQ_ENTRY,
	ROLE_SOFTIRQ_EXIT,
	ROLE_IRQ_ENTRY,
	ROLE_IRQ_EXIT,
};

struct entry {
	u64 time_ns; /* CLOCK_BOOTTIME */
	u32 size;    /* of the payload */
	u16 cpu;
	u8 kind, role;
	pid_t pid, tid;
	char payload[];
};

/* Any CPU that has no slot, be it negative or too wide for an entry, becomes the first such. */
static inline u16 entry_cpu(int cpu)
{
	return MIN((unsigned int)cpu, PERFETTO_MAX_CPUS);
}

struct task_entry {
	pid_t parent;
	char name[COMM_BYTES];
	char cmdline[]; /* a process's words, each ended by a NUL */
};

struct stack_entry {
	u64 weight;
	stack_id stack;
	bool tick; /* of the sampling clock, and not the hit of an event */
};

enum track_unit { UNIT_NONE, UNIT_NS, UNIT_COUNT, UNIT_PERCENT };

/* A track that belongs to no task: a counter, unless it has no unit. Its uuid is its index + 1. */
struct track {
	char *name;
	enum track_unit unit;
};

typedef VEC(struct track) track_vec;

static inline u64 task_uuid(pid_t pid, pid_t tid)
{
	return (u64)pid << 32 | (u32)tid;
}

struct perfetto {
	struct perfetto_spec spec;
	struct trace_file *stream; /* either this */
	struct window *window;	   /* or this */
	struct writer scratch;	   /* the entry that is being made */

	struct hash encoders; /* by event */
	struct hash tasks;    /* by tid */
	u64 epoch;	      /* a task is described once in each */

	track_vec tracks;
	u64 marker_track, memory_track, swap_track;
	struct hash queue_tracks;

	u64 lost[PERFETTO_MAX_CPUS];
	u64 beyond_cpus, beyond_queues;
	unsigned int file_number, nr_short_files;
};

/* Kernel events can be on no other clock than BOOTTIME. */
static inline u64 to_boot_time(const struct perfetto *perfetto, u64 time_ns)
{
	return time_ns + perfetto->spec.clock->to_boot_ns;
}

/* perfetto_entry.c. Write the payload to the writer that the first returns, then call the second. */
struct writer *entry_begin(struct perfetto *perfetto, const struct entry *head);
void entry_submit(struct perfetto *perfetto);
/* Call it first for anything that is added: it returns the time for the entries. */
u64 perfetto_advance(struct perfetto *perfetto, u64 time_ns);

/* perfetto_tasks.c */
void trace_tasks_init(struct perfetto *perfetto);
void trace_tasks_free(struct perfetto *perfetto);
/* Describes the thread if that is due. Returns its process, or 0 if it has no track. */
pid_t trace_tasks_see(struct perfetto *perfetto, pid_t pid, pid_t tid);
void trace_tasks_fork(struct perfetto *perfetto, pid_t parent, pid_t child);
void trace_tasks_exec(struct perfetto *perfetto, pid_t pid, const char *path, size_t len);

/* perfetto_tracks.c */
void tracks_add_instant(struct perfetto *perfetto, u64 time_ns, u64 uuid, const char *name,
			size_t len);
void tracks_add_sleep(struct perfetto *perfetto, u64 end_ns, u64 uuid,
		      const struct profile_sample *sample);

/* perfetto_sleeps.c */
struct sleep_names {
	struct hash by_stack; /* into `names` */
	struct names names;
};

/* The member of TracePacket for an ENTRY_SLEEP. */
void sleep_write_begin(struct sleep_names *names, struct stacks *stacks, const struct entry *entry,
		       struct writer *out);

/* perfetto_held.c: the entries that wait for the names of generated code. */
struct held {
	FILE *file;
	int error;
	struct hash native_stacks;
};

void held_init(struct held *held);
void held_free(struct held *held);
/* Whether it kept a copy of @entry. */
bool held_take(struct held *held, const struct outfile *beside, struct stacks *stacks,
	       const struct entry *entry);
int held_replay(struct held *held, void (*write)(void *arg, const struct entry *entry), void *arg);

/* perfetto_events.c */
void encoders_init(struct perfetto *perfetto);
void encoders_free(struct perfetto *perfetto);

/* perfetto_file.c: entries to packets. */
struct trace_file *trace_file_new(const struct perfetto *perfetto, struct outfile *file);
void trace_file_add(struct trace_file *trace, const struct entry *entry);
int trace_file_commit(struct trace_file *trace, string_vec *written, struct error *err);
void trace_file_free(struct trace_file *trace);

/* perfetto_samples.c: one sequence of samples, with all that it has interned. */
struct samples *samples_new(u32 sequence, const struct perfetto_spec *spec, struct writer *out);
void samples_add(struct samples *samples, const struct entry *entry);
void samples_add_loss(struct samples *samples, const struct entry *entry);
void samples_free(struct samples *samples);

/* perfetto_window.c: the newest entries, in chunks that are dropped whole. */
struct window *window_new(struct perfetto_window limits);
/* Returns whether a new chunk was begun, which cannot rely on the tasks described before it. */
bool window_make_room(struct window *window, u64 now_ns);
void window_add(struct window *window, const struct entry *entry);
/* Returns whether the memory held all of the span. */
bool window_replay(const struct window *window, u64 end_ns, struct trace_file *trace);
void window_free(struct window *window);
