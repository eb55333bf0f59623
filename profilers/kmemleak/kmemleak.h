/* SPDX-License-Identifier: GPL-2.0-only */
/* Shared by the files of the kmemleak profiler. */
#pragma once

#include <kscope/monitor.h>

/* Of an allocation's record, for its event line. */
#define KEPT_RECORD_BYTES 128

struct object_key {
	u64 address;
	u64 pid; /* 0 for the kernel's memory */
};

struct object {
	u64 bytes, time_ns;
	stack_id stack;
	pid_t pid, tid;
	int cpu;
	char comm[COMM_BYTES];
	u32 event;
	u32 record_size; /* in the table, the record follows it */
};

/* What one event means. */
struct role {
	struct expr *ptr, *size; /* `size` may be NULL */
	bool frees;
	bool by_process;
	u64 last_failure; /* no pointer up to this is an object */
};

/* When a process gave up its memory for another program. */
struct exec {
	pid_t pid;
	u64 time_ns;
};

enum report_kind { AT_INTERVAL, AT_LOSS, AT_EXIT, AFTER_EXIT };

struct kmemleak {
	struct option_list alloc_lists, free_lists;
	u64 than_ns;
	bool by_comm;
	s64 max_objects;

	VEC(struct role) roles;	       /* by event, unless there is a family */
	struct malloc_family *family;  /* NULL with --alloc */
	struct allocators *allocators; /* the family's */
	bool sized, listed;
	struct hash chosen; /* the threads whose allocations count; empty for all */

	struct hash objects;
	struct hash execs; /* by pid, the time before which its objects are to be dropped */
	size_t record_room;
	u64 loss_ends_ns; /* events are being lost until then */
	u64 allocs, frees, unknown_frees, replaced, turned_away;
	enum report_kind report_kind;
};

/* kmemleak.c */
void kmemleak_tune_stack(struct prof_dev *dev, struct event *event);

/* objects.c */
void objects_init(struct prof_dev *dev);
/* Everything that @sample says of the object that it allocates. */
struct object object_of(struct prof_dev *dev, const struct sample *sample, u64 bytes);
/* NULL if it is not kept. */
struct object *objects_add(struct kmemleak *state, struct object_key key,
			   const struct object *object);
/* Whether it was known. Then it is also copied to @removed, unless that is NULL. */
bool objects_remove(struct kmemleak *state, struct object_key key, struct object *removed);
void objects_count_free(struct kmemleak *state, pid_t tid, bool known);
/* Drops what @pid had before @time_ns, at the latest in objects_sweep(). */
void objects_forget_process(struct kmemleak *state, pid_t pid, u64 time_ns);
void objects_sweep(struct kmemleak *state);

static inline bool objects_wants(const struct kmemleak *state, pid_t tid)
{
	return likely(!state->chosen.len) || hash_find(&state->chosen, &tid);
}

/* malloc_family.c */
int malloc_family_open(struct prof_dev *dev, struct error *err);
void malloc_family_free(struct malloc_family *family);
/* False for what happens inside another call of the family. */
bool malloc_family_keeps(struct prof_dev *dev, const struct sample *sample);
void malloc_family_sample(struct prof_dev *dev, const struct sample *sample);
void malloc_family_hold_stacks(const struct malloc_family *family, struct stacks *stacks);
void malloc_family_forget(struct malloc_family *family);
/* Looks for allocators without probes in the programs that were started a while ago. */
void malloc_family_check_programs(struct prof_dev *dev, u64 now_ns);
void malloc_family_report_gaps(struct prof_dev *dev);

/* report.c */
void kmemleak_report(struct prof_dev *dev, struct report *report);
void kmemleak_report_leaks(struct prof_dev *dev);
void kmemleak_statistics(struct prof_dev *dev);
