/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The machine that the samples come from: dev->machine. Each part is read when it is first needed.
 *
 * With --input it is the machine that made the file, and nothing may be asked of this one: its
 * pids, addresses and settings would be another's. What is asked of dev->machine, or as a fact, is
 * right either way. The last section is not.
 */
#pragma once

#include <kscope/expr.h>
#include <kscope/target.h>

/* ==== The machine ==== */

struct machine {
	const struct stored *stored; /* the file of --input; NULL in a live run */
	bool is_recorded;	     /* by --export FILE.ks */
	struct facts *facts;
	struct comms *comms;
	struct kallsyms *kallsyms;
	struct expr_env env; /* for a scope of a profiler's own */

	/* NULL unless some event has a stack, or after machine_want_stacks(). */
	struct spaces *spaces;
	struct stacks *stacks;

	/* ---- The rest is the core's. ---- */
	const thread_vec *threads; /* if set, the answer of machine_list_threads() */
	string_vec about;
	struct cgroup_names *cgroups;
	struct tep_handle *tep;
	/* For frames, whose names a recording holds with its stacks. Else it is `kallsyms`. */
	struct kallsyms *code_symbols;
	struct kernel_names *names;
	const struct target *target; /* whose files a probe's path means; may be NULL */
	const char *program;	     /* the target's command, or NULL */
	struct probe_definitions *probes;
	struct probe_guard *guard; /* from the first uprobe on */
	struct closer *closer;
	struct bpf_members *bpf_members; /* while it has users */
	struct unwinder *unwinder;
	struct taker *taker;	/* once it was asked for */
	bool has_python_probes; /* one device's serve them all */
};

/* "kernel", "machine" and "host" as uname has them, or "boot", its boot id. NULL if unknown. */
const char *machine_about(struct machine *machine, const char *key);
/* Those that are online, or that the file has. The caller puts the map. */
struct perf_cpu_map *machine_cpus(const struct machine *machine);
/* Under the root of the hierarchy, which is "/". NULL if it is unknown; valid until the next fact. */
const char *machine_cgroup_path(struct machine *machine, u64 id);

/* If not, the pid fields of tracepoints and the ids of samples are different numbers. */
bool machine_in_initial_pid_namespace(struct machine *machine);
/* With @inlines, frames get source lines. Only the first call counts. */
void machine_want_stacks(struct machine *machine, bool inlines);

/* The first of that name, or NULL. */
struct stored_event *stored_find(const struct stored *stored, const char *name);
/* A usage error: @stored lacks @name, and has these instead. Returns -ENOENT. */
int stored_lacks(const struct stored *stored, const char *name, struct error *err);
/* For messages. */
const char *stored_path(const struct stored *stored);

/* ==== Tasks ==== */

/* Appends the threads of a task target, or else all, by ascending tid. */
void machine_list_threads(const struct machine *machine, thread_vec *threads);
/* The letter that ps shows; 0 if there is no such thread, and '?' if a file does not say. */
char machine_task_state(struct machine *machine, pid_t tid);
bool machine_task_alive(struct machine *machine, pid_t tid);
/* The id of its process; 0 if that is unknown. */
pid_t machine_task_process(struct machine *machine, pid_t tid);
/* As the scheduler's events give it, from -1 to 139; 120 if it is unknown. */
int machine_task_priority(struct machine *machine, pid_t tid);

#define COMM_BYTES 16

/*
 * COMM_BYTES of name, padded with NULs, or "<...>". Valid until the next call. A name outlives its
 * task for a while, so that a report can still show it. Thread 0 is "swapper/CPU", as the kernel
 * names it, or "swapper" if @cpu is negative.
 */
const char *comms_get(struct comms *comms, pid_t tid, int cpu);
/* Reads every thread's name now, since a thread may be gone when its samples are read. */
void comms_load_all(struct comms *comms);

/* ==== The kernel's names ==== */

/* Whether tracefs, or with --input the file, has that tracepoint. */
bool machine_has_event(const struct machine *machine, const char *system, const char *name);

/* NULL if there is none. With @compat, for a 32-bit program. */
const char *machine_syscall_name(struct machine *machine, s64 number, bool compat);

struct kernel_symbol {
	const char *name;
	const char *module; /* "[ext4]", "[bpf]" and so on; NULL in the kernel itself */
	u64 start;
};

/* The symbol that holds @address, or NULL. @start may be NULL. Names live as long as @kallsyms. */
const char *kallsyms_name(struct kallsyms *kallsyms, u64 address, u64 *start);

/* Where a symbol of the kernel itself starts, or 0. This is a linear search. */
u64 kallsyms_address(struct kallsyms *kallsyms, const char *name);

/*
 * For a caller that asks once for each address of code. It knows of modules and BPF programs that
 * were loaded later, and does not read the file if it may use BPF.
 */
bool kallsyms_find_code(struct kallsyms *kallsyms, u64 address, struct kernel_symbol *symbol);

/* ==== Facts ==== */
/*
 * What a run asks about the machine, beyond its samples: a thread's state, a setting, a name.
 *
 * Live, a question is answered by its own reader, and a recording keeps the answer. In a replay no
 * reader is ever called: the answer is the recorded one, or there is none. So whatever goes through
 * here is the same in both, and never describes the wrong machine.
 */

/* The limits of a name and of one answer. */
#define FACT_NAME_BYTES 24
#define FACT_MAX_BYTES (120 * 1024)

/* Declare it static and const. An id tells its questions apart: a CPU, a thread, or a fact_id(). */
struct fact {
	const char *name; /* recordings hold it, so it never changes */
	/* It holds for the whole run. Else it is known only for the sample or tick that asked. */
	bool lasting;

	/* For facts_number(). */
	s64 (*number)(u64 id);
	s64 unknown;
	/* Or for facts_bytes(): appends the answer, or returns false if there is none. */
	bool (*bytes)(void *arg, u64 id, struct writer *answer);
};

/* The answer to the question @id, or fact->unknown if a file has none. */
s64 facts_number(struct facts *facts, const struct fact *fact, u64 id);
/* NULL if there is none. A NUL follows it, and it lasts until the next call here. @len may be NULL. */
const char *facts_bytes(struct facts *facts, const struct fact *fact, void *arg, u64 id,
			size_t *len);

/* An id for a question that a text or a few numbers make up. It is never 0. */
u64 fact_id_of(const void *bytes, size_t len);

static inline u64 fact_id(const char *text)
{
	return fact_id_of(text, strlen(text));
}

/* Like facts_bytes(), for an answer of @size bytes. Without one, @answer stays as it is. */
bool facts_struct(struct facts *facts, const struct fact *fact, void *arg, u64 id, void *answer,
		  size_t size);

/* Live: puts what a profiler has found out into the recording, if one is being made. */
void facts_save(struct facts *facts, const char *name, u64 id, const void *bytes, size_t len);
/* In a replay: what was saved so far under that name and id, or NULL. As for facts_bytes(). */
const char *facts_saved(struct facts *facts, const char *name, u64 id, size_t *len);

/* ==== Only for a live run ==== */
/*
 * These read /proc and /sys. Call them from the reader of a fact, or if machine->stored is NULL.
 * Any task may be gone by the time that its answer is used.
 */

/* The first line of @directory/@name without its newline, or NULL. Free it. */
char *file_read_line(const char *directory, const char *name);
/* The decimal number that the line starts with, which cannot be negative; or a negative errno. */
s64 file_read_number(const char *directory, const char *name);

/*
 * Reads the start of /proc/TID/@name as a string. Returns its length, or a negative errno, which is
 * -ETIMEDOUT if a stuck task holds a lock that this needs.
 */
ssize_t proc_read(pid_t tid, const char *name, char *buf, size_t size);
/* The letter that ps shows, or 0 if there is no such thread. */
char proc_state(pid_t tid);
/* The number on a line of /proc/TID/status, such as "Tgid", or a negative errno. */
long proc_status(pid_t tid, const char *key);

static inline bool proc_alive(pid_t tid)
{
	char state = proc_state(tid);

	return state && state != 'Z' && state != 'X';
}

/* Appends the target's threads that are alive now, by ascending tid. */
void target_list_threads(const struct target *target, thread_vec *threads);

/* Appends every "sys:name", in byte order. tracefs is mounted if it has to be. */
int tracefs_list_events(string_vec *names, struct error *err);

/* Appends the text of an event's format file. */
int tracefs_write_format(const char *system, const char *name, struct writer *out,
			 struct error *err);

/* The number that selects an event in perf_event_attr.config. */
int tracefs_read_id(const char *system, const char *name, u64 *id, struct error *err);

/* The path of a file at the top of tracefs, for the caller to free. */
int tracefs_path(const char *file, char **path, struct error *err);

#define CACHES_SYSFS "/sys/devices/system/cpu"

/* Each cache goes by the first CPU that uses it. Negative if it is unknown, or there is none. */
struct cpu_caches {
	s64 l2, last_level;
	int nr_levels; /* 0 if it is unknown */
};

/* By CPU number. Starts as zeroes; vec_free() it. */
typedef VEC(struct cpu_caches) caches_vec;

/* @root is CACHES_SYSFS. A CPU is read when it is first asked for, so it may be plugged in late. */
struct cpu_caches caches_of(caches_vec *known, const char *root, unsigned int cpu);

static inline bool same_cache(s64 one, s64 other)
{
	return one >= 0 && one == other;
}

struct disk_range {
	u32 dev;		      /* of the whole disk, in the kernel's own encoding */
	u64 first_sector, end_sector; /* both 0 for all of it */
};

/*
 * A block device, as the block layer's events see it. @path may leave out "/dev/". Refuses a device
 * that has no requests of its own.
 */
int disk_resolve(const char *path, struct disk_range *range, struct error *err);
