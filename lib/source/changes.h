/* SPDX-License-Identifier: GPL-2.0-only */
/* What becomes of tasks. Every source tells of it here, in time order with its samples. */
#pragma once

#include <linux/perf_event.h>

#include <kscope/event.h>
#include "target/members.h"

struct context;
struct perf_event_header;

/* Recordings hold these numbers. */
enum change_kind {
	CHANGE_PRESENT = 1, /* it was there before the samples began */
	CHANGE_NAMED,	    /* its name was found out; only the tid is known */
	CHANGE_FORK,
	CHANGE_EXIT,
	CHANGE_RENAME,
	CHANGE_EXEC,
};

struct task_change {
	enum change_kind kind;
	u64 time_ns;
	struct thread task;
	struct thread parent; /* with CHANGE_FORK */
	const char *name;     /* NULL with CHANGE_FORK and CHANGE_EXIT */
};

/* False if @record, from a live ring, is no fork, exit or change of name. */
bool task_change_decode(const struct perf_event_header *record, u64 time_ns,
			struct task_change *change);

/*
 * Keeps the machine's names up, and with @in_spaces its address spaces. It is harmless if repeated,
 * since two devices may see the same record.
 */
void context_change_task(struct context *context, const struct task_change *change, bool in_spaces);

/* For hits that were taken on whole CPUs. @fields_match says that pid fields name the members. */
bool sample_belongs(const struct sample *sample, const struct members *members, bool fields_match);
