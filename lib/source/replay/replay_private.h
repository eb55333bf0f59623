/* SPDX-License-Identifier: GPL-2.0-only */
/* Shared by the files of this folder only. */
#pragma once

#include "source/reorder.h"
#include "source/replay/replay.h"

/* The kernel's, which bounds the tables of tasks. */
#define THREAD_ID_MAX (4 << 20)

struct replay_source {
	struct source source;
	struct replay *replay;
	struct replay_request request;
	VEC(unsigned int) devices; /* of the recorded run, whose events it takes */
	u64 lost;
};

/* What a stored event's samples become for one device. */
struct route {
	struct replay_source *source;
	struct event *event;
	/* The tests that its samples have yet to pass. */
	struct perf_cpu_map *cpus;
	bool by_member, by_cgroup, by_mode, by_filter;
};

typedef VEC(struct route) route_vec;

/* Which of the file's tasks the run is about. */
struct chosen {
	struct hash processes; /* of each thread that is alive, by tid */
	struct members members;
	bool narrowed;	/* by -p or -t */
	pid_vec unseen; /* of their ids */
	thread_vec listed;

	struct perf_cpu_map *cpus; /* -C, or NULL */
	const char *cgroups;	   /* --cgroups, or NULL */
	struct hash cgroup_matches;
	bool cgroup_seen;
	bool applied, ignored; /* -C and --cgroups, by some device */
};

/* One that began before the selected time, and lasts into it. */
struct early_loss {
	unsigned int device;
	struct loss loss;
};

struct replay {
	struct context *context;
	const struct common_options *options;
	struct input input;
	struct chosen chosen;
	bool fields_match; /* the pid fields of tracepoints are the samples' ids */

	VEC(struct replay_source *) sources;
	VEC(route_vec) routes; /* by stored_event.number */
	size_t nr_routed;      /* of the stored events */
	u32 nr_cpus;
	u64 strays, lost;
	VEC(struct early_loss) early_losses;
	bool loss_at_edge; /* of the selected time */

	/* If a device has a route for the file's intervals. */
	struct stored_event *intervals;
	struct reorder *reorder;

	struct replay_hooks hooks;
	struct watch always_ready;
	enum { REPLAY_EARLY, REPLAY_RUNNING, REPLAY_OVER } phase;
	u64 from_ns, to_ns;
	u64 due_ns;    /* until then, time passes with nothing to do */
	bool ended;    /* there is no more to read */
	bool is_whole; /* see replay_is_whole() */
	bool intervals_stopped;
	const char *recorded_stop;
};

/* routes.c: for the probes that a profiler added during the run. */
void replay_route_late(struct replay *replay);

/* intervals.c */
/* Takes over the input's sink, if there are `intervals`. @reach is as in struct reorder_config. */
void replay_start_intervals(struct replay *replay, bool (*reach)(void *replay, u64 time_ns));
/* Gives those that are under way. */
void replay_flush_intervals(struct replay *replay, enum interval_end end);

/* chosen.c */
/* Before the file is opened, and after. The second sets the context's target. */
void chosen_init(struct chosen *chosen);
int chosen_resolve(struct replay *replay, struct error *err);
void chosen_free(struct chosen *chosen);
void chosen_change(struct replay *replay, const struct task_change *change);
/* For a sample of a thread that no change has told of. */
void chosen_meet(struct replay *replay, struct thread thread);
bool chosen_has_cgroup(struct replay *replay, u64 cgroup);
/* Brings the machine's list of threads up to date. */
void chosen_list_threads(struct replay *replay);
void chosen_report_gaps(struct replay *replay);
