/* SPDX-License-Identifier: GPL-2.0-only */
/* What bpf/waits.bpf.c reads of the kernel. */
#pragma once

#include "task_flags.h"

#define X86_USER32_CS 0x23
#define ARM64_PSR_MODE32 0x10
#define IFF_LOOPBACK 0x8
#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10
#define SIGNAL_GROUP_EXIT 0x4

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct pt_regs___x86 {
	unsigned long bp, r10, dx, si, di, orig_ax, ip, cs, sp;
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

struct rb_node {
	struct rb_node *rb_right, *rb_left;
};

struct rb_root {
	struct rb_node *rb_node;
};

struct rb_root_cached {
	struct rb_root rb_root;
};

struct eventpoll {
	struct rb_root_cached rbr;
};

/* It starts with its node in the tree. The type of `ffd` has had two names; the file comes first. */
struct epitem {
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

struct sock_common {
	unsigned short skc_family;
};

struct sock {
	struct sock_common __sk_common;
	__u32 sk_max_ack_backlog;
	struct dst_entry *sk_dst_cache;
};

struct unix_sock {
	void *addr;
	struct sock *peer;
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

struct signal_struct {
	struct list_head thread_head;
	unsigned int flags;
};

struct kernfs_node {
	__u64 id;
};

struct cgroup {
	struct kernfs_node *kn;
};

struct css_set {
	struct cgroup *dfl_cgrp;
};

struct task_struct {
	struct thread_info thread_info;
	unsigned int __state, flags;
	void *stack;
	struct sched_entity se;
	unsigned int on_cpu; /* libbpf fits a load to the field's size only if it is unsigned */
	int exit_state;
	unsigned int in_iowait : 1, frozen : 1;
	int prio, pid, tgid;
	char comm[16];
	struct task_struct *real_parent;
	struct list_head children, thread_node;
	int *clear_child_tid;
	struct files_struct *files;
	struct signal_struct *signal;
	struct css_set *cgroups;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

#pragma clang attribute pop

/* The verifier takes the difference of two pointers for a number, and allows them no other sum. */
static __always_inline __u64 distance(const void *from, const void *to)
{
	asm("%0 -= %1" : "+r"(to) : "r"(from));
	return (__u64)to;
}
