/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Language runtimes, as plugins. Each is a folder here, a struct runtime_ops, and a row of the table
 * in runtime.c. A runtime looks at every mapping, and attaches to the processes that it recognises
 * with space_attach(). From then on it has state in that process's address space, and is told what
 * becomes of the process. A process with no runtime attached costs a sample nothing.
 */
#pragma once

#include "stack/raw_stack.h"

/* The unwinder leaves room for this many in a stack. */
#define RUNTIME_MAX_FRAMES 128

struct mapping;
struct stacks;

/* How to get past a frame of generated code. Starts as zeroes. */
struct generated_code {
	enum cut_cause cut;	 /* if its frame pointer does not lead to its caller */
	bool has_frame_at_calls; /* so a return address needs no look at the instructions */
};

/*
 * Any operation may be NULL. In a recording space->pid is 0, and there is no process to read.
 * Two devices may report the same record, so each must bear being repeated.
 */
struct runtime_ops {
	size_t state_size;

	/* For every process, attached or not. The mapping is already in @space. */
	void (*map)(struct space *space, const struct mapping *mapping);
	/* Fills in the state of a new process, which starts as zeroes. */
	void (*fork)(void *child, const void *parent, pid_t parent_tid, pid_t tid);
	/* Any thread's exit. */
	void (*exit)(void *state, pid_t tid);
	/* The process has called exec, or is being forgotten. Frees what @state points to. */
	void (*detach)(void *state);
	/* Records were lost. */
	void (*lose)(void *state);

	/* Before a sample is unwound. Returns whether any address has a new meaning. */
	bool (*refresh)(void *state, struct space *space, u64 time_ns);
	void (*describe_code)(void *state, struct space *space, u64 pc,
			      struct generated_code *code);
	/* Puts its own frames anywhere among those of @raw, or in the place of some. */
	void (*add_frames)(void *state, pid_t tid, struct raw_stack *raw);
	/* During a sweep: calls stacks_hold_frame() for each frame id that it keeps. */
	void (*hold_frames)(void *state, struct stacks *stacks);
};

struct runtime {
	const struct runtime_ops *ops;
	void *state;
};

typedef VEC(struct runtime) runtime_vec;

/* Each calls the operation of that name. */
void runtimes_map(struct space *space, const struct mapping *mapping);
void runtimes_fork(struct space *child, const struct space *parent, pid_t parent_tid, pid_t tid);
void runtimes_exit(struct space *space, pid_t tid);
void runtimes_detach(struct space *space);
void runtimes_lose(struct space *space);
bool runtimes_refresh(struct space *space, u64 time_ns);
struct generated_code runtimes_describe_code(struct space *space, u64 pc);
void runtimes_add_frames(struct space *space, pid_t tid, struct raw_stack *raw);
void runtimes_hold_frames(struct space *space, struct stacks *stacks);
