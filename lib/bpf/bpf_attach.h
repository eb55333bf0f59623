/* SPDX-License-Identifier: GPL-2.0-only */
/* Hooks a loaded program to its event. It stays there until the descriptors are closed. */
#pragma once

#include "bpf/bpf_load.h"
#include "probe/probe_placer.h"

struct bpf_object;

typedef VEC(int) fd_vec;
typedef VEC(struct probe_placer *) placer_vec;

/* Both append what they open, even on failure: a uprobe to @placers, and all else to @fds. */
int bpf_attach_raw(int program, fd_vec *fds, struct error *err);
int bpf_attach_event(int program, struct event *event, const struct target *target,
		     struct machine *machine, fd_vec *fds, placer_vec *placers, struct error *err);

/* The hits that the kernel kept from @program, because it would have run inside another. */
u64 bpf_misses(int program);
/* Likewise, for all the programs of a skeleton. */
u64 bpf_object_misses(const struct bpf_object *object);
