/* SPDX-License-Identifier: GPL-2.0-only */
/* The threads that a task target has now, kept from fork, exec and exit records in time order. */
#pragma once

#include <kscope/target.h>

struct member {
	pid_t pid;
	/* It never slept while events were opened, so it may have been inside clone() then. */
	bool busy;
	bool loading; /* it has run exec, and mapped nothing since */
};

#define MEMBERS_LEFT_MAX 1024

struct members {
	bool follow;
	pid_vec roots; /* the target's processes, less any whose id was reused */
	struct hash by_tid;
	struct departure {
		pid_t tid;
		u64 time_ns;
	} left[MEMBERS_LEFT_MAX]; /* the latest, in a circle */
	size_t nr_left, nr_born;
};

void members_init(struct members *members, const struct target *target);
void members_free(struct members *members);

static inline struct member *members_find(const struct members *members, pid_t tid)
{
	return hash_find(&members->by_tid, &tid);
}

void members_add(struct members *members, struct thread thread);
void members_fork(struct members *members, struct thread parent, struct thread child);
/* The thread that runs exec takes its process's id, whichever thread it was. */
void members_exec(struct members *members, pid_t pid);
void members_exit(struct members *members, pid_t tid, u64 time_ns);
/* Whether it left within the last second, which is too soon for its id to have been reused. */
bool members_just_left(const struct members *members, pid_t tid, u64 now_ns);

/* Asks /proc, since an exit record may have been lost. */
bool members_any_alive(const struct members *members);
void members_list(const struct members *members, pid_vec *tids);
void members_list_processes(const struct members *members, pid_vec *pids);
