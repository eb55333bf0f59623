/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Keeps a task target's threads in a bitmap by thread id, which a program tests with two loads and
 * which cannot fill up.
 *
 * A tracepoint calls its programs in the order that they were attached. So that a thread's own exec
 * and exit count, attach those that use the bitmap between bpf_follow_open() and bpf_follow_start().
 */
#pragma once

#include "target/target.h"

struct bpf_follow;

int bpf_follow_open(const struct target *target, struct bpf_follow **result, struct error *err);
/* Takes in the threads that are alive. */
int bpf_follow_start(struct bpf_follow *follow, struct error *err);
/* Both of those, for a set that a thread stays in until its id is reused. Free it even on failure. */
int bpf_follow_open_lasting(const struct target *target, struct bpf_follow **result,
			    struct error *err);
void bpf_follow_free(struct bpf_follow *follow);

/* An array map whose one value is a struct follow_members. */
int bpf_follow_map(const struct bpf_follow *follow);
/* The births, execs and exits that the kernel kept from the programs. */
u64 bpf_follow_misses(const struct bpf_follow *follow);
bool bpf_follow_has_tasks(const struct bpf_follow *follow);
