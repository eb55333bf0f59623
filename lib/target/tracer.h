/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * ptrace, for --pause, --ptrace and wrappers. Threads are seized, never sent SIGSTOP, so the kernel resumes
 * them if kscope dies. One that was stopped by job control stays stopped.
 */
#pragma once

#include <kscope/target.h>

struct tracer;

struct tracer_hooks {
	/* The task has not run yet, and waits until this returns. */
	void (*born)(void *arg, struct thread thread);
	/* @tid is the one that it was born or seized with. */
	void (*gone)(void *arg, pid_t tid);
	/* A child or tracee was reaped. */
	void (*reaped)(void *arg, pid_t pid, int wait_status);
	/* For tracer_follow_programs(): @pid waits at its entry point. False lets it go for good. */
	bool (*loaded)(void *arg, pid_t pid);
	void *arg;
};

/*
 * Stops every thread of @target. With target->ptrace, threads that cannot be seized are counted in
 * @skipped; otherwise they are an error. After a failure, tracer_free() undoes everything.
 */
int tracer_pause(const struct target *target, const struct tracer_hooks *hooks,
		 struct tracer **tracer, size_t *skipped, struct error *err);
/*
 * Traces the process @pid and those that it creates, but no threads, to call `loaded` for each
 * program that they start. NULL if it cannot be traced.
 */
struct tracer *tracer_follow_programs(const struct target *target, pid_t pid,
				      const struct tracer_hooks *hooks);
/* Lets them run again; with target->ptrace they stay traced. */
void tracer_resume(struct tracer *tracer);

/*
 * Like waitpid() for any task, without blocking. A signal that it stopped for stays with it, since
 * one that was waited for would be lost if kscope died.
 */
pid_t tracer_wait(int *wait_status);
/* Handles what tracer_wait() said. */
void tracer_handle(struct tracer *tracer, pid_t tid, int wait_status);

/* Appends the tasks that are traced now. */
void tracer_list(const struct tracer *tracer, pid_vec *tids);
size_t tracer_count(const struct tracer *tracer);

/* Lets a stopped task go, with the signal that it stopped for. */
void tracer_detach(pid_t tid, int wait_status);
/* Detaches from every task that stops in time, and returns whether all did. */
bool tracer_free(struct tracer *tracer);
/*
 * For the rest: a task in vfork() or on a dead disk stops later, when kscope may be waiting for its
 * reader. From now on a handler of SIGCHLD frees or reaps every child and tracee.
 */
void tracer_detach_later(void);
