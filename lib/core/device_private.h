/* SPDX-License-Identifier: GPL-2.0-only */
/* Shared by the device*.c files only. */
#pragma once

#include <kscope/sampling.h>
#include "source/live/capture.h"
#include "core/device.h"
#include "source/engine.h"
#include "source/replay/replay.h"

enum device_state {
	DEVICE_OFF,	 /* prepared */
	DEVICE_INACTIVE, /* open */
	DEVICE_ACTIVE,
	DEVICE_EXIT, /* it takes no more samples */
};

typedef VEC(struct device *) device_vec;

static const struct callchain_defaults every_stack = { .all_events = true };

/* At most one of `tracker` and `event` is set. */
struct device_intervals {
	struct tracker *tracker;
	bool only_runs, unrelated, one_sided; /* for its config */

	struct event *event; /* of a file's intervals, or of those of `waits` */
	enum interval_use use;
	stack_id last_stack, last_narrowed;
	struct bpf_waits *waits;
	const struct event *ticks; /* of its threads, or NULL */
	u64 ran_ns;		   /* by its intervals, where a tick could fall */
	event_vec own;		   /* `event`, if it is of `waits` */
};

struct device {
	struct prof_dev dev;
	struct context *context;
	unsigned int number; /* in the order in which they were made */
	enum device_state state;
	const char *finished; /* why it wants to close */
	u64 stopped_ns;
	bool opened; /* its profiler's `open` was reached, so `close` is due */
	bool stopped, closed;

	struct device *parent;
	device_vec children; /* the profilers among its events */
	device_vec clones;

	/* A source's command line, and the text that it points into. */
	struct cmdline *cmdline;
	char *cmdline_text;
	/* While its parent has one of its samples: how it would have printed that. */
	struct handed {
		const struct sample *sample;
		const struct event_field *fields;
		struct expr *result;
	} handed;
	bool muted; /* the parent has had the sample that its profiler is looking at */
	bool shown; /* the parent is having it print a sample */

	bool (*program_loaded)(struct prof_dev *dev, pid_t pid); /* see <kscope/memory.h> */
	bool wants_all_cpus;
	struct target narrow; /* once some device has undone -C: the target as it was given */
	/* A clone has just these. Its samples go through its parent's rings, to its parent's state. */
	struct thread thread;
	struct evlist *evlist;

	event_vec listed;   /* dev.events, the profilers among them, and the probes of `python` */
	event_vec captured; /* dev.events, and those probes */
	struct python_probes *python;
	struct printer **printers; /* by event.index; made on first use */

	VEC(struct source *) sources;
	struct capture *capture; /* the one of those that has perf events, or NULL */
	struct engine *engine;	 /* with a plan */
	struct device_intervals intervals;
	struct tracker *tracker; /* intervals.tracker, from the start on */
	struct perfeval *perfeval;
	struct push *push;

	struct report *report;
	VEC(struct heatmap *) heatmaps;
	struct timer interval, drain;
	u64 drain_ns, paced_ns; /* its period, and the newest record's time when that was chosen */
	bool has_recorded_ticks;
	u64 interval_began_ns, drained_ns; /* in a replay without those */
	slice_fn *slice;
	u64 slice_ns;
	unsigned int slice_index;

	u64 delivered;
	u64 switches; /* intervals, and samples of sampling.switches_count; -N counts neither */
	u64 faults;
	char *first_fault;
	u64 lost_told, lost_told_at_ns, lost_recorded;
	u64 children_lost;
};

static inline struct device *to_device(struct prof_dev *dev)
{
	return container_of(dev, struct device, dev);
}

static inline bool device_counts_in_kernel(const struct device *device)
{
	return device->engine && !device->engine->ops->add;
}

/* The threads of a task target, as one of its sources knows them; or NULL. */
static inline const struct members *device_members(const struct device *device)
{
	vec_for_each(source, &device->sources)
		if ((*source)->members)
			return (*source)->members;
	return NULL;
}

/* Calls @operation, which takes no further argument, of each source that has it. */
#define device_tell_sources(device, operation)  \
	vec_for_each(each_, &(device)->sources) \
		if ((*each_)->ops->operation)   \
	(*each_)->ops->operation(*each_)

/* device_engine.c */
const char *device_engine_name(const struct device *device);
/* Why the kernel may not add hits up, or NULL. */
const char *device_why_every_hit(const struct device *device);
int device_open_engine(struct device *device, struct error *err);
/* Brings dev.table up to date. */
void device_collect(struct device *device);
/* Tells the profiler of the starts that are still pending. */
void device_end_pairs(struct device *device);
/* Hits since the start that its sources dropped, */
u64 device_lost_upstream(struct device *device);
/* and those that were dropped for any reason. */
u64 device_lost(struct device *device);
/* Says how many hits went missing since it last did. */
void device_warn_of_losses(struct device *device);
/* Reports each kind of loss as a gap. */
void device_report_losses(struct device *device);

/* device_waits.c. @arguments is that of struct causes. */
int device_load_causes(struct device *device, const u8 *arguments, struct error *err);
int device_open_waits(struct device *device, struct error *err);
/* After the last interval: tells a gap if the ticks stand for too little of the time on a CPU. */
void device_check_ticks(struct device *device);

/* device_intervals.c */
void device_start_tracker(struct device *device);
/* For its sink. */
void device_take_interval(void *arg, const struct interval *given);
/* Before each report. */
void device_flush_tracker(struct device *device);
/* Right after the start, in a run that has a recorder. */
void device_record_sleepers(struct device *device);
void device_free_intervals(struct device *device);

/* device_time.c */
int device_open_timers(struct device *device, struct error *err);
void device_start_timers(struct device *device);
void device_start_interval(struct device *device);
/* Of its TICK_INTERVAL; 0 if it has none. */
u64 device_period_ns(const struct device *device);

/* device_report.c */
void device_take_tick(struct device *device, const struct tick *tick);
void device_last_report(struct device *device);

/* device_record.c, for a run that has a recorder */
int device_record_events(struct device *device, struct error *err);
/* Appends the threads that there are at the start, and records them. */
void device_record_threads(struct device *device, thread_vec *threads);
/* For any run. @total is all that its sources have lost, and @loss may be NULL. */
void device_record_loss(struct device *device, const struct loss *loss, u64 total);

/* device_streams.c: push= and pull= */
int device_open_streams(struct device *device, struct error *err);
/* After the last sample. */
void device_close_streams(struct device *device);

/* device_sample.c */
struct sink device_sink(struct device *device);
/* Gives a source's parent the sample that the source was about to print. */
void device_hand_over(struct device *source, struct handed handed);
