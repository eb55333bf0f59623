/* SPDX-License-Identifier: GPL-2.0-only */
/* Shared by the capture*.c files only. */
#pragma once

#include <linux/perf_event.h>

#include "bpf/bpf_attach.h"
#include "source/live/capture.h"
#include "source/live/cpu_watch.h"
#include "perf/evlists.h"
#include "target/members.h"

enum coverage {
	COVER_CPUS,	 /* everything on the CPUs, or in the cgroups */
	COVER_THREADS,	 /* descriptors for each thread, and nothing is inherited */
	COVER_INHERITED, /* likewise, and the kernel copies them to new tasks */
	COVER_FILTERED,	 /* everything on the CPUs, of which only the members' samples are kept */
};

struct capture_ring {
	struct order_input input;
	struct watch watch;
	struct capture *capture;
	int announcements;  /* the event that stacks are sent to, or 0. Its id is input.early_id */
	u64 lost_announced; /* by its loss records */
	u64 lost_counted;   /* by its descriptors, those that were closed included */
};

struct capture {
	struct source source;
	struct context *context;
	struct capture_request request;
	enum coverage coverage;

	/*
	 * The first carries the task records. Those from `nr_by_thread` on are opened on whole CPUs
	 * even when the others go by thread.
	 */
	VEC(struct channel) channels;
	size_t nr_by_thread;
	VEC(struct channel *) late; /* of capture_add_late() */
	VEC(struct evlist *) evlists;
	struct hash channel_by_id;
	struct bpf_gate *gate;
	struct bpf_relay *relay;       /* if set, uprobe hits come through it */
	struct announcers *announcers; /* NULL if no event needs them, or perf copies all stacks */
	/* Of the programs that events share. */
	fd_vec holders, users_holders; /* the second on event_is_users_kprobe() */
	placer_vec placers;
	bool announces; /* some event is `taken` */
	struct probe_audit *audit;
	u64 cached_id;
	struct channel *cached_channel;

	struct capture_ring *rings;
	size_t nr_rings;
	int *ring_fds; /* by CPU number */
	struct ring_options ring_options;
	struct cpu_watch cpu_watch;
	u64 hotplug_checked_ns;

	struct members members;
	struct hash awaited; /* tasks that were born, and that ptrace has yet to announce */
	bool mappings;	     /* user stacks need them tracked */
	bool started, stopped;
	bool before_exec;
	bool initial_namespace;
	bool uprobes_may_vanish;
	u64 doubt_until_ns;

	bool overflowed; /* the descriptors' loss counts are worth reading */
	u64 lost, lost_task_records, repaired_records;
};

/* capture_descriptors.c */
int capture_add_subject(struct capture *capture, const struct subject *subject,
			size_t first_channel, size_t end_channel, struct error *err);
void capture_keep_evlist(struct capture *capture, struct evlist *evlist);
void capture_drop_subjects(struct capture *capture);
/* Passes on what every descriptor has counted or lost since it was last read. */
void capture_read_all(struct capture *capture);
/* Updates the loss counts. Returns all that @cpu's ring has dropped. */
u64 capture_count_losses(struct capture *capture, int cpu);

/* capture_attach.c: chooses the coverage, and opens the descriptors. */
int capture_attach(struct capture *capture, struct error *err);
/* Fills in channel->attr, for the coverage that was chosen. */
int capture_prepare_channel(struct capture *capture, struct channel *channel, struct error *err);

/* capture_gate.c */
/* For @all channels, or those from `nr_by_thread` on. None of their descriptors may be open. */
int capture_open_gate(struct capture *capture, bool all, struct error *err);
/* Once they are open. */
int capture_start_gate(struct capture *capture, struct error *err);
void capture_close_gate(struct capture *capture);

/* capture_stacks.c: has the stack taker serve the channels that it can. */
void capture_open_taker(struct capture *capture);
/* Sets event->taken. The channel's gate has been chosen. */
void capture_choose_taker(struct capture *capture, struct channel *channel);
/* Attaches the program of a probe that tracefs defines. A uprobe's is held on @tid, or the target. */
int capture_share_taker(struct capture *capture, const struct channel *channel, pid_t tid);
/* Once the descriptors are open, and before the gate starts. */
int capture_start_taker(struct capture *capture, struct error *err);
int capture_connect_taker(struct capture *capture, struct capture_ring *ring, struct error *err);
void capture_check_taker(struct capture *capture);
void capture_close_taker(struct capture *capture);

/* capture_hotplug.c */
void capture_cpu_arrived(struct cpu_watch *watch, const struct hotplug_cpu *cpu);

/* capture_rings.c */
int capture_open_rings(struct capture *capture, struct error *err);
/* Opens one if @cpu was offline so far. */
int capture_ring_for(struct capture *capture, int cpu, struct capture_ring **result,
		     struct error *err);
void capture_close_rings(struct capture *capture);

/* capture_records.c */
void capture_consume(struct order_input *input, const struct perf_event_header *record,
		     u64 time_ns);
/* Since the ring's last record. */
void capture_announce_loss(struct capture_ring *ring, u64 to_ns);
void capture_maybe_lost(struct order_input *input);
