/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The one set of a task target's threads in the kernel, shared by all the programs of a run. It is a
 * bitmap by thread id (bpf/members.h), which a program tests with two loads and which cannot fill up.
 *
 * A tracepoint calls its programs in the order that they were attached, so a program that is attached
 * after bpf_members_get() sees a new thread's or an exec's id in the set already.
 */
#pragma once

#include <kscope/machine.h>

struct bpf_map;
struct bpf_members;

/*
 * The first call loads the programs that keep the set, and adds the threads that are alive. The
 * targets of one run differ only in their CPUs.
 */
int bpf_members_get(struct machine *machine, const struct target *target,
		    struct bpf_members **result, struct error *err);
/* Takes NULL. */
void bpf_members_put(struct bpf_members *members);

/* For a skeleton with bpf/members_map.h, before it is loaded. */
int bpf_members_share(const struct bpf_members *members, struct bpf_map *map, struct error *err);
/* An array map whose one value is a struct member_set. */
int bpf_members_map(const struct bpf_members *members);

/*
 * Threads leave `alive` only after this. Call it when the programs that test that bitmap have been
 * attached, so that they still see a thread's own sched_process_exit.
 */
int bpf_members_watch_exits(struct bpf_members *members, struct error *err);
bool bpf_members_any_alive(const struct bpf_members *members);

/* The births, execs and exits that the kernel kept from the programs. */
u64 bpf_members_misses(const struct bpf_members *members);
