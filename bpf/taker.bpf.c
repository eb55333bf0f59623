// SPDX-License-Identifier: GPL-2.0-only
/* Owns the stack taker's maps, and expires what it knows of a process that may be mapping code. */
#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>

#include "taker_maps.h"

#define PROT_EXEC 0x4
#define MAP_ANONYMOUS 0x20

static __always_inline __u64 argument(void *task, __u64 index)
{
	__u64 value = 0;

	bpf_probe_read_kernel(&value, sizeof(value), (__u64 *)bpf_task_pt_regs(task) + index);
	return value;
}

/*
 * After dlclose() and dlopen(), other code may be at the same addresses, and as much of it. A loader
 * first has the kernel choose a place for the file, and this tracepoint costs no other call anything.
 */
SEC("raw_tp/vm_unmapped_area")
int kscope_mapping(void *ctx)
{
	void *task = bpf_get_current_task_btf();
	struct taker_arena *arena = TAKER_ARENA;

	if (arena && (argument(task, TAKER(mmap_protection)) & PROT_EXEC ||
		      !(argument(task, TAKER(mmap_flags)) & MAP_ANONYMOUS)))
		__sync_fetch_and_add(
			&arena->processes[TAKER_FIELD(__u32, task, task_tgid) % TAKER_TASK_SLOTS]
				 .epoch,
			1);
	return 0;
}

char LICENSE[] SEC("license") = "GPL";
