/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Reads what perf record writes. This header is shared by the files of this folder only.
 *
 * A file has a header, the attributes of its events, the records, and last the "features": names,
 * build ids, the formats of tracepoints. A pipe has all of those as records, before the first sample.
 * The records are the kernel's, copied from one ring after another, mixed with some of perf's own.
 *
 *   part.c     cuts bytes into records          header.c    the header and the features
 *   reader.c   queues and releases them         events.c    attributes become stored events
 *   sorter.c   merges them by time              tracing.c   the formats of tracepoints
 *   samples.c  decodes samples                  watched.c   the tasks and CPUs that were watched
 *   tasks.c    decodes the kernel's other records
 */
#pragma once

#include "source/perf_data/part.h"

#define SAMPLE_WEIGHT_STRUCT (1U << 24) /* newer than some headers */

#define PERF_DATA_CPUS_MAX 8192
/* Of one feature, and of all the build ids. */
#define FEATURE_MAX_BYTES (64 << 20)

/* A number in a tracepoint's record, or an array of them. */
struct number_field {
	u16 offset, size, count;
};

struct file_event {
	struct perf_event_attr attr;
	char *name;		     /* as perf gave it, or NULL */
	char *tracepoint, *format;   /* "sched:sched_switch", and the text of its format */
	struct stored_event *stored; /* NULL if it is there only for other records than samples */
	VEC(struct number_field) swapped_fields;
	u64 period;	       /* of a sample that does not say */
	bool has_sleep_stacks; /* so its samples go with the switches too */
	bool unwinds;	       /* its copies of the stack can be unwound here */
};

/* One of perf's descriptors. The first stands for any that a record does not name. */
struct descriptor {
	u32 event;
	int cpu; /* or -1 */
	u64 count;
};

/* What every record may say of itself. */
struct origin {
	struct thread task;
	u64 time_ns;
	int cpu; /* or -1 */
};

struct perf_data {
	struct input *input;
	bool swapped, native; /* the second says that it is of this architecture */
	bool opened;	      /* so events can no longer be described */
	bool unfinished;      /* perf did not get to write the features, or they were cut off */
	bool is_directory;
	bool wants_mappings; /* those of user space */

	VEC(struct file_event) events;
	VEC(struct descriptor) descriptors;
	struct hash descriptor_by_id; /* its index, as a u32 */
	u64 cached_id;
	u32 cached_descriptor;
	struct stored_event *switches; /* with perf record --switch-events */
	struct hash thread_counts;     /* the last values of inherited counters */

	/* From the features, and from the records that come first. */
	string_vec command;
	struct writer build_ids; /* records that have yet to be passed on */
	u32 nr_cpus, nr_online;
	u64 length_ns;
	pid_vec listed_cpus, listed_tids;
	thread_vec present;
	pid_t first_pid;

	VEC(struct part) parts;
	struct sorter sorter;
	bool has_rounds, has_untimed, ended;
	u64 oldest_ns, newest_ns; /* that were queued */
	u64 round_ns;		  /* the newest when the last round ended */
	u64 safe_ns;		  /* nothing older is to come */
	u64 now_ns;		  /* of the record that was released last */
	u64 give_up_ns;		  /* after Ctrl-C */
	u64 cpu_ns[PERF_DATA_CPUS_MAX];
	u64 aligned[(UINT16_MAX + 1) / sizeof(u64)];

	u64 nr_samples, nr_late, nr_guests, nr_orphans;
	u64 lost, lost_in_all;
};

static inline struct file_event *event_of(const struct perf_data *file, u32 descriptor)
{
	return &file->events.at[file->descriptors.at[descriptor].event];
}

static inline bool is_guest(u16 misc)
{
	misc &= PERF_RECORD_MISC_CPUMODE_MASK;
	return misc == PERF_RECORD_MISC_GUEST_KERNEL || misc == PERF_RECORD_MISC_GUEST_USER;
}

/* header.c */
bool perf_header_recognizes(const char *bytes, size_t len);
/* Sets where the records of @part are. */
int perf_header_read(struct perf_data *file, struct part *part, struct error *err);
int perf_header_take_feature(struct perf_data *file, u64 feature, struct bytes bytes,
			     struct error *err);

/* events.c */
/* The text follows the file's name. A repeated one is told once. */
__printf(2, 3) void perf_data_gap(struct perf_data *file, const char *format, ...);
int perf_events_add(struct perf_data *file, struct bytes attr, struct bytes ids, struct error *err);
/* The index of its descriptor; or 0 if there is none. */
u32 perf_events_find(struct perf_data *file, u64 id);
void perf_events_name(struct file_event *event, const char *name);
/* Once all is known of them. */
void perf_events_store(struct perf_data *file);
void perf_events_free(struct perf_data *file);

/* tracing.c */
int perf_tracing_read(struct perf_data *file, struct bytes bytes, struct error *err);
/* Puts the numbers in a record of the other byte order into ours. */
void perf_tracing_swap(const struct file_event *event, char *record, size_t size);

/* watched.c */
void perf_watched_take_cpus(struct perf_data *file, struct bytes map);
void perf_watched_take_threads(struct perf_data *file, struct bytes map);
/* Sets the input's target. */
void perf_watched_resolve(struct perf_data *file);

/* samples.c */
/* Finds the descriptor and the time, which is 0 if it has none. False if it is of no known event. */
bool perf_sample_peek(struct perf_data *file, struct bytes body, struct queued *queued);
int perf_sample_deliver(struct perf_data *file, struct record *record, u32 descriptor,
			struct error *err);

/* tasks.c */
/* Returns 1 if the record has to wait for its time, and 0 if it has been dealt with. */
int perf_tasks_peek(struct perf_data *file, struct record *record, struct queued *queued,
		    struct error *err);
int perf_tasks_deliver(struct perf_data *file, struct record *record, const struct queued *queued,
		       struct error *err);
/* If stacks are wanted. */
int perf_tasks_go_offline(struct perf_data *file, struct error *err);
void perf_tasks_pass_build_ids(struct perf_data *file);
