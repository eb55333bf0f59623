/* SPDX-License-Identifier: GPL-2.0-only */
/* Offsets in the running kernel's structures, for generated code, which CO-RE cannot relocate. */
#pragma once

#include <kscope/base.h>

enum kernel_struct { KERNEL_TASK, KERNEL_PT_REGS, NR_KERNEL_STRUCTS };

struct kernel_member {
	u32 offset, size;
};

/* Starts as zeroes. The kernel's BTF takes megabytes, and is read when it is first needed. */
struct bpf_btf {
	struct btf *btf;
	bool tried;
	int structs[NR_KERNEL_STRUCTS];
};

void bpf_btf_free(struct bpf_btf *types);
bool bpf_btf_available(struct bpf_btf *types);

/* @path is like "pid", "thread_info.cpu" or "regs[1]". */
bool bpf_btf_member(struct bpf_btf *types, enum kernel_struct type, const char *path,
		    struct kernel_member *member);
/* The id that attaches a program to the raw tracepoint @name, or a negative errno. */
int bpf_btf_tracepoint(struct bpf_btf *types, const char *name);
