/* SPDX-License-Identifier: GPL-2.0-only */
/* What bpf/waits.bpf.c reads of the kernel. */
#pragma once

#include "task_flags.h"

#define X86_USER32_CS 0x23
#define ARM64_PSR_MODE32 0x10
#define IFF_LOOPBACK 0x8

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct pt_regs___x86 {
	unsigned long bp, dx, si, di, orig_ax, ip, cs, sp;
};

struct pt_regs___arm64 {
	__u64 regs[31], sp, pc, pstate, orig_x0;
	__s32 syscallno;
};

struct list_head {
	struct list_head *next;
};

struct inode {
	unsigned short i_mode;
};

struct file {
	struct inode *f_inode;
	void *private_data;
};

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct eventpoll {
	struct list_head rdllist;
};

/* The type of `ffd` has had two names. It starts with the file. */
struct epitem {
	struct list_head rdllink;
	struct {
		struct file *file;
	} ffd;
};

struct net_device {
	unsigned int flags;
};

struct dst_entry {
	struct net_device *dev;
};

struct sock {
	struct dst_entry *sk_dst_cache;
};

struct socket {
	struct file *file;
	struct sock *sk;
};

struct cfs_rq {
	int throttle_count;
	__u64 throttled_clock_self_time; /* from 6.5 */
	__u64 throttled_clock_pelt_time;
};

struct sched_entity {
	__u64 sum_exec_runtime;
	struct cfs_rq *cfs_rq;
};

struct thread_info {
	__u32 cpu;
};

struct task_struct {
	struct thread_info thread_info;
	unsigned int __state, flags;
	void *stack;
	struct sched_entity se;
	unsigned int on_cpu; /* libbpf fits a load to the field's size only if it is unsigned */
	int exit_state;
	unsigned int in_iowait : 1, frozen : 1;
	int pid, tgid;
	struct task_struct *real_parent;
	struct files_struct *files;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

#pragma clang attribute pop
