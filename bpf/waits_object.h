/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What a task waits for, by its system call and that call's arguments. This costs a fraction of a
 * kernel stack, and depends on no function's name.
 */
#pragma once

#include <linux/futex.h>
#include <linux/poll.h>
#include <linux/stat.h>

#define MAX_POLLED 8
/* The top three levels of an epoll's tree. */
#define MAX_EPOLLED 7
#define EPOLL_FRESH_NS 1000000
#define MAX_SIBLINGS 256
#define FUTEX_COMMAND 0x7f

const volatile __u8 call_arguments[WAITS_NR_CALLS];

struct entry {
	long call;
	__u64 arguments[4];
	__u64 pc, sp, fp, link;
	void *registers;
};

/* How the task entered the kernel. An interrupt or a fault leaves -1 for the call. */
static __always_inline void read_entry(struct task_struct *task, struct entry *entry)
{
	void *regs = (void *)bpf_task_pt_regs(task);
	struct pt_regs___arm64 *arm = regs;
	struct pt_regs___x86 *x86 = regs;
	bool compat;

	if (bpf_core_field_exists(x86->orig_ax)) {
		*entry = (struct entry){ (int)x86->orig_ax,
					 { x86->di, x86->si, x86->dx, x86->r10 },
					 x86->ip,
					 x86->sp,
					 x86->bp,
					 0,
					 regs };
		compat = (__u16)x86->cs == X86_USER32_CS;
	} else {
		*entry = (struct entry){ arm->syscallno,
					 { arm->orig_x0, arm->regs[1], arm->regs[2], arm->regs[3] },
					 arm->pc,
					 arm->sp,
					 arm->regs[29],
					 arm->regs[30],
					 regs };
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
	__u64 index = entry->call;

	/* The compiler knows that the mask is needless, but the verifier of Linux 6.1 does not. */
	barrier_var(index);
	return entry->call < 0 ? WAITS_OPAQUE : call_arguments[index & (WAITS_NR_CALLS - 1)];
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

/* An accepted socket has the address of its listener. */
static __always_inline enum waits_object unix_object(struct unix_sock *sock)
{
	struct unix_sock *peer = (void *)BPF_CORE_READ(sock, peer);

	if (BPF_CORE_READ(peer, addr))
		return WAITS_ON_SOCKET;
	return BPF_CORE_READ(sock, addr) ? WAITS_ON_SERVER_SOCKET : WAITS_ON_LOCAL_SOCKET;
}

static __always_inline enum waits_object socket_object(struct socket *socket)
{
	struct sock *sock = BPF_CORE_READ(socket, sk);
	unsigned short family = BPF_CORE_READ(sock, __sk_common.skc_family);

	/* An accepted socket is a copy of its listener, and keeps the size of the backlog. */
	if (family == AF_INET || family == AF_INET6)
		return BPF_CORE_READ(sock, sk_max_ack_backlog) ? WAITS_ON_SERVER_SOCKET :
								 WAITS_ON_SOCKET;
	if (family == AF_UNIX && bpf_core_type_exists(struct unix_sock))
		return unix_object((void *)sock);
	return WAITS_ON_LOCAL_SOCKET;
}

/* It is global, so that the verifier goes through it only once. */
__noinline int kscope_object_of(__u64 address)
{
	struct file *file = (void *)address;

	if (!file)
		return WAITS_ON_UNKNOWN;
	switch (BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT) {
	case S_IFSOCK:
		return socket_object(BPF_CORE_READ(file, private_data));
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

/* To the verifier, a copy of a pointer is just a number. */
static __always_inline __u64 address_of(void *pointer)
{
	__u64 address = 0;

	bpf_probe_read_kernel(&address, sizeof(address), &pointer);
	return address;
}

/* A global function takes no pointer to a kernel object. */
static __always_inline enum waits_object object_of(struct file *file)
{
	return kscope_object_of(address_of(file));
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
		/* A struct pollfd is one word: the descriptor, and above it the events. */
		__u64 word = read_word(task, entry->arguments[0] + 8 * i, is_current);

		object = object_of(file_of(task, word));
		if (object == WAITS_ON_SERVER_SOCKET && word >> 32 & POLLOUT)
			object = WAITS_ON_SOCKET;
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

/*
 * An event loop that only waits for its next timer still watches a pipe or a pair of sockets,
 * through which it can be woken. So those count only if there is no timeout and nothing else.
 */
static __always_inline enum waits_object
epolled(struct task_struct *task, const struct entry *entry, struct waits_thread *thread)
{
	struct file *file = file_of(task, entry->arguments[0]);
	struct eventpoll *epoll = BPF_CORE_READ(file, private_data);
	struct rb_node *nodes[MAX_EPOLLED] = { BPF_CORE_READ(epoll, rbr.rb_root.rb_node) };
	__u64 now_ns = thread->now.left_ns;
	__u32 seen = 0;

	if (thread->epoll == (__u64)epoll && now_ns - thread->epoll_ns < EPOLL_FRESH_NS)
		return WAITS_ON_SERVER_SOCKET;
#pragma unroll
	for (int i = 0; i < MAX_EPOLLED; i++) {
		struct rb_node *node = nodes[i];
		struct epitem *item = (void *)node;

		if (!node)
			continue;
		seen |= 1 << (kscope_object_of((__u64)BPF_CORE_READ(item, ffd.file)) & 15);
		if (2 * i + 2 < MAX_EPOLLED) {
			nodes[2 * i + 1] = BPF_CORE_READ(node, rb_left);
			nodes[2 * i + 2] = BPF_CORE_READ(node, rb_right);
		}
	}
	if (seen & 1 << WAITS_ON_SOCKET)
		return WAITS_ON_SOCKET;
	if (seen & 1 << WAITS_ON_SERVER_SOCKET) {
		thread->epoll = nodes[MAX_EPOLLED - 1] ? (__u64)epoll : 0;
		thread->epoll_ns = now_ns;
		return WAITS_ON_SERVER_SOCKET;
	}
	if ((int)entry->arguments[3] != -1)
		return WAITS_ON_EVENT;
	return seen == 1 << WAITS_ON_PIPE	  ? WAITS_ON_PIPE :
	       seen == 1 << WAITS_ON_LOCAL_SOCKET ? WAITS_ON_LOCAL_SOCKET :
						    WAITS_ON_EVENT;
}

struct join_search {
	void *head, *node;
	__u64 word;
};

static long next_sibling(__u32 index, struct join_search *search)
{
	struct list_head *node = search->node;
	struct task_struct *task;

	search->node = BPF_CORE_READ(node, next);
	task = search->node - bpf_core_field_offset(struct task_struct, thread_node);
	return search->node == search->head ||
	       (__u64)BPF_CORE_READ(task, clear_child_tid) == search->word;
}

/* pthread_join() waits on the word that the kernel clears when the other thread exits. */
static __always_inline bool is_join(struct task_struct *task, __u64 word)
{
	void *head = (void *)BPF_CORE_READ(task, signal) +
		     bpf_core_field_offset(struct signal_struct, thread_head);
	struct join_search search = { head, head, word };

	bpf_loop(MAX_SIBLINGS, next_sibling, &search, 0);
	return search.node != head;
}

/* glibc, Rust and Go all mark a contended mutex with 2; glibc's rwlock also uses 3. */
static __always_inline enum waits_object futex_object(struct task_struct *task,
						      const struct entry *entry)
{
	__u32 command = entry->arguments[1] & FUTEX_COMMAND, value = entry->arguments[2];

	if (!(entry->arguments[1] & FUTEX_PRIVATE_FLAG) && value > 1 &&
	    is_join(task, entry->arguments[0]))
		return WAITS_ON_EXIT;
	return command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2 || value == 2 || value == 3 ?
		       WAITS_ON_MUTEX :
		       WAITS_ON_CONDITION;
}

static __always_inline bool has_children(struct task_struct *task)
{
	struct list_head *first = BPF_CORE_READ(task, children.next);

	return BPF_CORE_READ(first, next) != first;
}

static __always_inline void find_object(struct task_struct *task, const struct entry *entry,
					struct waits_thread *thread, bool is_current)
{
	struct waits_cycle *cycle = &thread->now;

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
		cycle->object = epolled(task, entry, thread);
		break;
	case WAITS_FUTEX:
		cycle->object = futex_object(task, entry);
		cycle->timed = entry->arguments[3] != 0;
		break;
	case WAITS_SIGNAL:
		/* That is how shells and timeout(1) wait for theirs. */
		cycle->object = has_children(task) ? WAITS_ON_EXIT : WAITS_ON_UNKNOWN;
		break;
	default:
		break;
	}
}

static __always_inline bool wakes_all(const struct entry *entry)
{
	return arguments_of(entry) == WAITS_FUTEX && (__u32)entry->arguments[2] > 1;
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
