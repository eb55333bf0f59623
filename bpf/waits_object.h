/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What a task waits for, by its system call and that call's arguments. This costs a fraction of a
 * kernel stack, and depends on no function's name.
 */
#pragma once

#include <linux/futex.h>
#include <linux/stat.h>

#define MAX_POLLED 8
#define FUTEX_COMMAND 0x7f

const volatile __u8 call_arguments[WAITS_NR_CALLS];

struct entry {
	long call;
	__u64 arguments[3];
	__u64 pc, sp, fp, link;
};

/* How the task entered the kernel. An interrupt or a fault leaves -1 for the call. */
static __always_inline void read_entry(struct task_struct *task, struct entry *entry)
{
	void *regs = (void *)bpf_task_pt_regs(task);
	struct pt_regs___arm64 *arm = regs;
	struct pt_regs___x86 *x86 = regs;
	bool compat;

	if (bpf_core_field_exists(x86->orig_ax)) {
		*entry = (struct entry){ (int)x86->orig_ax, { x86->di, x86->si, x86->dx },
					 x86->ip,	    x86->sp,
					 x86->bp,	    0 };
		compat = (__u16)x86->cs == X86_USER32_CS;
	} else {
		*entry = (struct entry){
			arm->syscallno, { arm->orig_x0, arm->regs[1], arm->regs[2] },
			arm->pc,	arm->sp,
			arm->regs[29],	arm->regs[30]
		};
		compat = arm->pstate & ARM64_PSR_MODE32;
	}
	if (task->flags & (PF_KTHREAD | PF_IO_WORKER) || entry->call >= WAITS_NR_CALLS ||
	    (compat && entry->call >= 0))
		entry->call = WAITS_FOREIGN_CALL;
	else if (entry->call < 0)
		entry->call = WAITS_NO_CALL;
}

static __always_inline enum waits_arguments arguments_of(const struct entry *entry)
{
	return entry->call < 0 ? WAITS_OPAQUE : call_arguments[entry->call & (WAITS_NR_CALLS - 1)];
}

static __always_inline struct file *file_of(struct task_struct *task, __u32 fd)
{
	struct fdtable *table = task->files->fdt;
	struct file *file = NULL, **files;

	if (fd >= table->max_fds)
		return NULL;
	files = BPF_CORE_READ(table, fd);
	bpf_probe_read_kernel(&file, sizeof(void *), files + fd);
	return file;
}

static __always_inline enum waits_object object_of(struct file *file)
{
	if (!file)
		return WAITS_ON_UNKNOWN;
	switch (BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT) {
	case S_IFSOCK:
		return WAITS_ON_SOCKET;
	case S_IFIFO:
		return WAITS_ON_PIPE;
	case S_IFCHR:
		return WAITS_ON_DEVICE;
	case 0:
		return WAITS_ON_EVENT;
	default:
		return WAITS_ON_FILE;
	}
}

static __always_inline __u64 read_word(struct task_struct *task, __u64 address, bool is_current)
{
	__u64 word = 0;

	if (is_current)
		bpf_probe_read_user(&word, sizeof(word), (void *)address);
	else
		bpf_copy_from_user_task(&word, sizeof(word), (void *)address, task, 0);
	return word;
}

static __always_inline enum waits_object polled(struct task_struct *task, const struct entry *entry,
						bool is_current)
{
	__u32 count = entry->arguments[1];
	enum waits_object most = count ? WAITS_ON_EVENT : WAITS_ON_NOTHING, object;

	for (__u32 i = 0; i < MAX_POLLED && i < count && most != WAITS_ON_SOCKET; i++) {
		/* A struct pollfd is one word, with the descriptor in its low half. */
		object = object_of(
			file_of(task, read_word(task, entry->arguments[0] + 8 * i, is_current)));
		most = object > most ? object : most;
	}
	return most;
}

/* The first argument is one more than the highest descriptor, so that one is in some set. */
static __always_inline enum waits_object selected(struct task_struct *task,
						  const struct entry *entry)
{
	__u32 count = entry->arguments[0];

	return count ? object_of(file_of(task, count - 1)) : WAITS_ON_NOTHING;
}

/* glibc, Rust and Go all mark a contended mutex with 2; glibc's rwlock also uses 3. */
static __always_inline enum waits_object futex_object(const struct entry *entry)
{
	__u32 command = entry->arguments[1] & FUTEX_COMMAND, value = entry->arguments[2];

	return command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2 || value == 2 || value == 3 ?
		       WAITS_ON_MUTEX :
		       WAITS_ON_CONDITION;
}

static __always_inline void find_object(struct task_struct *task, const struct entry *entry,
					struct waits_thread *thread, bool is_current)
{
	struct waits_cycle *cycle = &thread->now;
	struct file *file;

	switch (arguments_of(entry)) {
	case WAITS_FD:
		cycle->object = object_of(file_of(task, entry->arguments[0]));
		break;
	case WAITS_POLL:
		cycle->object = polled(task, entry, is_current);
		break;
	case WAITS_SELECT:
		cycle->object = selected(task, entry);
		break;
	case WAITS_EPOLL:
		file = file_of(task, entry->arguments[0]);
		thread->epoll = (__u64)BPF_CORE_READ(file, private_data);
		break;
	case WAITS_FUTEX:
		cycle->object = futex_object(entry);
		cycle->futex_value = entry->arguments[2];
		break;
	default:
		break;
	}
}

/* An epoll has waited for whatever became ready first. */
static __always_inline enum waits_object first_ready(struct eventpoll *epoll)
{
	void *head = (void *)epoll + bpf_core_field_offset(epoll->rdllist);
	void *first = BPF_CORE_READ(epoll, rdllist.next);
	struct epitem *item = first - bpf_core_field_offset(struct epitem, rdllink);

	return first == head ? WAITS_ON_UNKNOWN : object_of(BPF_CORE_READ(item, ffd.file));
}

static __always_inline bool uses_loopback(struct task_struct *task, const struct entry *entry)
{
	struct file *file =
		arguments_of(entry) == WAITS_FD ? file_of(task, entry->arguments[0]) : NULL;
	struct socket *socket;

	if (!file)
		return false;
	/* Only a socket points back, and its inode would be one more line to fetch. */
	socket = BPF_CORE_READ(file, private_data);
	return BPF_CORE_READ(socket, file) == file &&
	       BPF_CORE_READ(socket, sk, sk_dst_cache, dev, flags) & IFF_LOOPBACK;
}
