/* SPDX-License-Identifier: GPL-2.0-only */
/* Shared by the files of the kmemleak profiler. */
#pragma once

#include <kscope/machine.h>
#include <kscope/memory.h>
#include <kscope/monitor.h>
#include <kscope/plan.h>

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

enum occasion { AT_INTERVAL, AT_LOSS, AT_EXIT, AFTER_EXIT };

struct kmemleak {
	struct option_list alloc_lists, free_lists;
	u64 than_ns;
	bool by_comm;
	s64 max_objects;

	VEC(struct role) roles;	      /* by event, unless there is a family */
	struct malloc_family *family; /* NULL with --alloc */
	bool sized, listed;

	struct hash objects;
	size_t record_room;
	u64 blind_until_ns; /* events are being lost until then */
	u64 allocs, frees, unknown_frees, replaced, turned_away;
	enum occasion occasion;
};

/* objects.c */
void objects_init(struct prof_dev *dev);
/* Everything that @sample says of the object that it allocates. */
struct object object_of(struct prof_dev *dev, const struct sample *sample, u64 bytes);
/* NULL if it is not kept. */
struct object *objects_add(struct kmemleak *state, struct object_key key,
			   const struct object *object);
/* Whether it was known. Then it is also copied to @removed, unless that is NULL. */
bool objects_remove(struct kmemleak *state, struct object_key key, struct object *removed);

/* malloc_family.c */
int malloc_family_open(struct prof_dev *dev, struct error *err);
void malloc_family_free(struct malloc_family *family);
/* False for what happens inside another call of the family. */
bool malloc_family_keeps(const struct malloc_family *family, const struct sample *sample);
void malloc_family_sample(struct prof_dev *dev, const struct sample *sample);
void malloc_family_forget(struct malloc_family *family);
void malloc_family_report_gaps(struct prof_dev *dev);

/* report.c */
void kmemleak_report(struct prof_dev *dev, struct report *report);
void kmemleak_report_leaks(struct prof_dev *dev);
void kmemleak_statistics(struct prof_dev *dev);
