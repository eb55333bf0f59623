/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The functions of one file share an event. The plan counts its hits by stack, whose first frame
 * tells which function it was, and whose second who called it.
 */
#pragma once

#include <kscope/monitor.h>
#include <kscope/probes.h>

struct histogram;

#define KEPT_HITS 16

struct kept_call {
	u64 time_ns, ip;
	pid_t pid, tid;
	u64 registers[ARCH_MAX_DUMPED_REGISTERS];
};

struct probed {
	const struct function *function;
	struct function_flow flow;
	u64 runtime_address; /* in the first process that called it */
	u64 hits, total_hits;
	bool has_dwarf; /* its file has */

	/* These need the ring engine. */
	u64 first_ns, last_ns;
	u64 nr_samples;
	struct kept_call *kept;	     /* with --args */
	struct histogram *durations; /* if it is timed */
	bool instant;		     /* it is just a return instruction */
	u64 nr_timed;
};

enum group_kind {
	GROUP_CALLS,
	GROUP_LOOPING_CALLS, /* of the functions that jump back to their entry */
	GROUP_EXITS,
};

/* What one event probes. */
struct group {
	const struct code_file *file;
	enum code_frame frame;
	enum group_kind kind;
	event_field_ref index, call, registers[ARCH_MAX_DUMPED_REGISTERS];
};

/* An exit of a function. Those at one instruction are neighbours, and share a breakpoint. */
struct function_exit {
	struct flow_exit exit;
	size_t function;
};

static inline bool same_breakpoint(const struct function_exit *a, const struct function_exit *b)
{
	return a->exit.file == b->exit.file && a->exit.file_offset == b->exit.file_offset &&
	       (a->exit.kind == EXIT_RESUMED) == (b->exit.kind == EXIT_RESUMED);
}

struct calls {
	struct option_list lists;
	bool args, latency, each;

	struct function_search search;
	VEC(struct probed) probed; /* one for each of search.found */
	VEC(struct group) groups;  /* by event.index */
	bool whole_stacks;
	size_t nr_registers; /* that are fetched */
	unsigned int hits;   /* its place in each row */

	VEC(struct function_exit) exits;
	struct open_calls open;
	u64 loss_ends_ns;

	const struct code_file
		*program; /* of the first process, if it runs already and is probed */
	u64 tag;	  /* of the first event */
	/* In a replay, these have only a path and a role. */
	VEC(struct code_file *) loaded_files;
	string_vec loaded_texts;

	u64 started_ns;
	size_t nr_threads;
	u64 unattributed;
	bool lost, cut_short, last;
};

/* probes.c: finds the functions, adds their events and declares the plan. */
int calls_add_probes(struct prof_dev *dev, struct error *err);

/* Takes in the next group, whose event has just been added. */
int calls_plan_group(struct prof_dev *dev, struct group group, struct event *event,
		     struct error *err);

/* saved.c: what calls_add_probes() has found, into a recording and out of it. */
u64 calls_tag(const struct calls *calls);
void calls_save(struct prof_dev *dev);
int calls_load(struct prof_dev *dev, struct error *err);
void calls_free_loaded(struct calls *calls);

/* samples.c */
/* Takes the hits at exits, which are no calls. */
bool calls_keep(struct prof_dev *dev, struct sample *sample);
void calls_sample(struct prof_dev *dev, const struct sample *sample);
void calls_lost(struct prof_dev *dev, const struct loss *loss);

/* report.c */
void calls_report(struct prof_dev *dev, struct report *report);
/* report_details.c */
void calls_report_latency(struct calls *calls, struct report *report);
void calls_report_arguments(const struct calls *calls, struct report *report);
void calls_report_coverage(struct prof_dev *dev, struct report *report);
void report_address(struct report *report, u64 address);
