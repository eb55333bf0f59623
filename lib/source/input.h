/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A file or pipe of samples, for --input: a recording, or perf.data.
 *
 * A reader describes the file when it is opened, and then gives what is in it to a sink, oldest
 * first. It knows nothing of devices, targets or filters; replay.h does. It trusts no byte, and its
 * memory does not grow with the length of the file.
 */
#pragma once

#include <kscope/intervals.h>
#include "event/clock.h"
#include "event/stored.h"
#include "source/changes.h"
#include "source/tick.h"
#include "stack/spaces.h"

/* Their pointers die when they return. */
struct input_sink {
	/*
	 * The reader leaves sample->event to the sink. Either it sets `stack` and `stack_known`, or
	 * the stack is made from `chain`, if anyone wants it.
	 */
	void (*sample)(void *arg, struct stored_event *stored, struct sample *sample);
	void (*change)(void *arg, const struct task_change *change);
	void (*mmap)(void *arg, const struct mmap_event *mapping);
	/* @count more hits of that device were lost. @loss is NULL if it is not known when. */
	void (*loss)(void *arg, unsigned int device, const struct loss *loss, u64 count);
	/* Any but TICK_START. Without a TICK_STOP, the run ends with its last sample. */
	void (*tick)(void *arg, const struct tick *tick);
	/* A reason why results may be incomplete, such as data that was skipped. */
	void (*gap)(void *arg, const char *text);
	void *arg;

	/*
	 * These two may be NULL. Intervals come late, until `settled` says that each one which began
	 * before @time_ns has come, whole or as pending. @stored is their event. If the file has none,
	 * they are only the sleeps that were under way at its start.
	 */
	void (*interval)(void *arg, struct stored_event *stored, const struct interval *interval);
	void (*settled)(void *arg, u64 time_ns);
};

#define INPUT_ANY_CPU (-1) /* for loss.cpu */

struct input {
	/* Set by whoever opens it. */
	struct machine *machine;
	struct event_clock *clock;
	struct input_sink sink;
	const char *symfs; /* or NULL */

	int fd;
	int directory; /* if that was named, `fd` is the file "data" in it; else -1 */
	bool seekable; /* a regular file, of `size` bytes */
	u64 size;
	u64 offset; /* of input_peek() */
	struct writer buffer;
	size_t taken;

	/* Set by the reader's `open`, which also sets the clock's offsets. */
	const struct input_ops *ops;
	void *reader;
	struct stored stored;
	struct target target; /* what was watched. `cpus` has each CPU that a sample may name */
	u64 start_ns;
	u64 end_ns;	   /* if the samples run on beyond what is wanted; else 0 */
	bool has_cgroups;  /* sample.cgroup is set, and machine_cgroup_path() knows it */
	bool has_mappings; /* it gives those, so the address spaces are kept up with its tasks */
	bool lacks_cpus;   /* some samples do not say where they were taken, and are `unpinned` */
	bool has_trailer;  /* names and gaps may come last, so it is worth reading to the end */
};

struct input_ops {
	const char *name; /* of the kind of file */
	/* Whether the file's first @len bytes, at most INPUT_MAGIC_BYTES, begin one of this kind. */
	bool (*recognizes)(const char *bytes, size_t len);
	/* Reads what precedes the samples. The sink may get changes and gaps already. */
	int (*open)(struct input *input, struct error *err);
	/* The profilers are ready, so machine->stacks is there if any wants stacks. May be NULL. */
	int (*start)(struct input *input, struct error *err);
	/*
	 * Gives the sink some milliseconds' work. Returns 1, or 0 at the end. A file that was cut
	 * short ends with a gap, and a damaged one fails with -EBADMSG.
	 */
	int (*read)(struct input *input, struct error *err);
	/* During a sweep. May be NULL. */
	void (*hold_stacks)(struct input *input);
	/* Also if `open` failed. */
	void (*close)(struct input *input);
};

#define INPUT_MAGIC_BYTES 8

/* "-" is stdin. Close it even if this fails. */
int input_open(struct input *input, const char *path, struct error *err);
/* Like input_open(), for a descriptor that it takes over. */
int input_open_fd(struct input *input, int fd, const char *name, struct error *err);
int input_read(struct input *input, struct error *err);
void input_close(struct input *input);

/* The rest is for readers. */

extern const struct input_ops recording_reader, perf_data_reader;

#define input_damaged(err, ...) error_system(err, -EBADMSG, __VA_ARGS__)

/*
 * Waits until input_peek() has @wanted bytes, which may move. Returns how many it has, which is fewer
 * only at the end; or fails, with -EINTR after Ctrl-C. They are as aligned, up to 8, as `offset` is.
 */
ssize_t input_fill(struct input *input, size_t wanted, struct error *err);
/* If it is `seekable`. */
void input_seek(struct input *input, u64 offset);

static inline const char *input_peek(const struct input *input)
{
	return input->buffer.buf + input->taken;
}

static inline size_t input_available(const struct input *input)
{
	return input->buffer.len - input->taken;
}

static inline void input_skip(struct input *input, size_t len)
{
	input->taken += len;
	input->offset += len;
}
