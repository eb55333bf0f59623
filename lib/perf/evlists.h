/* SPDX-License-Identifier: GPL-2.0-only */
/* The perf descriptors that watch one subject: a thread, a cgroup, or everything. */
#pragma once

#include <linux/perf_event.h>

#include "perf/ring.h"

struct counter_set;
struct perf_evlist;

/* How the kernel keeps other tasks' hits from a channel on whole CPUs. See bpf/bpf_gate.h. */
enum gate_way {
	GATE_NONE,
	GATE_COUNTERS, /* it only anchors them */
	GATE_REFUSE,   /* those that follow are relayed */
	GATE_TRACEPOINT,
	GATE_SCHEDULER, /* a wake-up or sched_switch, from the raw tracepoint */
	GATE_SWITCH_STACKS,
	GATE_SWITCHES, /* a channel of its own, in place of the records of sampling.switches */
};

/* One event as a device opens it. All its subjects share this. */
struct channel {
	struct event *event; /* NULL for the one that carries fork, exit and comm records */
	struct perf_event_attr attr;
	struct perf_cpu_map *cpus;
	u64 clock_mark; /* if not 0, its config2, by which the program that takes stacks knows it */
	enum gate_way gate;
	int announcer; /* the program that takes its stacks, if that is yet to be attached; or 0 */
	bool has_own_program; /* each descriptor gets that */
	bool filters_tasks;   /* it takes the hits of other tasks too, which have to be dropped */
	bool user_filter;     /* event->filter has to run on each sample */
};

struct descriptor {
	struct channel *channel;
	struct perf_evsel *evsel;
	int cpu, cpu_index;
	u64 id;
	u64 count, lost;	      /* as last read */
	struct counter_set *counters; /* if its event is their anchor */
};

struct evlist {
	struct closer *closer;
	struct perf_evlist *evsels;
	VEC(struct descriptor) descriptors;
	struct thread thread; /* zeroes unless the subject is a thread */
	bool late;	      /* it is for one CPU, which came online during the run */
};

struct subject {
	struct thread thread; /* if its tid is not 0 */
	const struct cgroup *cgroup;
	const struct perf_cpu_map *cpus; /* if not NULL, in place of each channel's */
};

/* perf_event_open()'s arguments for it. */
static inline pid_t subject_pid(const struct subject *subject)
{
	return subject->cgroup ? subject->cgroup->fd : subject->thread.tid ?: -1;
}

static inline unsigned long subject_flags(const struct subject *subject)
{
	return subject->cgroup ? PERF_FLAG_PID_CGROUP : 0;
}

struct evlist *evlist_new(const struct subject *subject, struct closer *closer);
void evlist_free(struct evlist *evlist);
DEFINE_CLEANUP(struct evlist *, evlist_free)

/*
 * Opens @channel on each of its CPUs, filtered and writing to @ring_fds[cpu]. It is enabled at once
 * or, with enable_on_exec, by the kernel. -ESRCH if the thread is gone.
 */
int evlist_add(struct evlist *evlist, const struct subject *subject, struct channel *channel,
	       const int *ring_fds, struct error *err);
void evlist_disable(struct evlist *evlist);

/* Updates `count` and `lost`, which include the tasks that inherited the descriptor. */
void descriptor_read(struct descriptor *descriptor);
