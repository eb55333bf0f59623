// SPDX-License-Identifier: GPL-2.0-only
#include <kscope/waits.h>
#include "arch/arch.h"
#include "sched/stack_hint.h"

/* A call's cause holds where its arguments say nothing. The disk needs an uninterruptible wait. */
static const struct {
	enum waits_arguments arguments;
	enum cause cause;
	const char *names;
} groups[] = {
	{ WAITS_FD, CAUSE_DISK,
	  " read readv pread64 preadv preadv2 write writev pwrite64 pwritev pwritev2 ioctl fsync "
	  "fdatasync syncfs sync_file_range ftruncate fallocate getdents getdents64 fstat readahead "
	  "fadvise64 sendfile splice tee vmsplice copy_file_range " },
	{ WAITS_FD, CAUSE_NETWORK,
	  " accept accept4 connect recvfrom recvmsg recvmmsg sendto sendmsg sendmmsg shutdown " },
	{ WAITS_POLL, CAUSE_POLL, " poll ppoll " },
	{ WAITS_SELECT, CAUSE_POLL, " select pselect6 " },
	{ WAITS_EPOLL, CAUSE_POLL, " epoll_wait epoll_pwait epoll_pwait2 " },
	{ WAITS_FUTEX, CAUSE_LOCK, " futex " },
	{ WAITS_OPAQUE, CAUSE_POLL, " io_uring_enter msgrcv mq_timedreceive " },
	{ WAITS_OPAQUE, CAUSE_LOCK,
	  " flock fcntl semop semtimedop futex_wait futex_waitv mmap munmap mremap mprotect madvise "
	  "brk " },
	{ WAITS_OPAQUE, CAUSE_SLEEP, " nanosleep clock_nanosleep restart_syscall " },
	{ WAITS_SIGNAL, CAUSE_SLEEP, " pause rt_sigsuspend rt_sigtimedwait " },
	{ WAITS_OPAQUE, CAUSE_CHILD, " wait4 waitid vfork clone clone3 " },
	{ WAITS_OPAQUE, CAUSE_DISK,
	  " open openat openat2 creat stat lstat newfstatat statx access faccessat faccessat2 rename "
	  "renameat renameat2 unlink unlinkat mkdir mkdirat rmdir link linkat symlink symlinkat "
	  "truncate sync msync io_submit io_getevents io_pgetevents " },
};

void causes_init(struct causes *causes, struct machine *machine)
{
	*causes = (struct causes){ machine };
	hash_init(&causes->hints, sizeof(stack_id), sizeof(struct stack_hint));
	for (int call = 0; call < WAITS_NR_CALLS; call++) {
		const char *name = machine_syscall_name(machine, call, false) ?: "?";
		char word[ARCH_NAME_MAX + 3];

		snprintf(word, sizeof(word), " %s ", name);
		causes->by_call[call] = CAUSE_OTHER;
		for (size_t i = 0; i < ARRAY_SIZE(groups); i++) {
			if (strstr(groups[i].names, word)) {
				causes->arguments[call] = groups[i].arguments;
				causes->by_call[call] = groups[i].cause;
			}
		}
		causes->receives[call] = skip_prefix(name, "accept") || skip_prefix(name, "recv") ||
					 skip_prefix(name, "read") ||
					 causes->by_call[call] == CAUSE_POLL;
	}
}

void causes_free(struct causes *causes)
{
	hash_free(&causes->hints);
}

static struct stack_hint hint_of(struct causes *causes, stack_id stack)
{
	const struct stack_hint *known = hash_find(&causes->hints, &stack);
	__autovec frame_vec frames = {};

	if (likely(known))
		return *known;
	stacks_frames(causes->machine->stacks, stack, &frames);
	return *(struct stack_hint *)hash_insert(&causes->hints, &stack) = stack_hint_read(&frames);
}

static u8 wait_object(const struct interval *wait, struct stack_hint hint)
{
	/* Its value only suggests what a futex is. */
	bool guessed = wait->object == WAITS_ON_CONDITION || wait->object == WAITS_ON_MUTEX;

	if (hint.futex == ON_SEMAPHORE && wait->object == WAITS_ON_MUTEX)
		return WAITS_ON_MUTEX;
	return guessed && hint.futex ? hint.futex : wait->object;
}

static enum cause cause_by_object(const struct interval *wait, u8 object, enum cause by_call)
{
	switch (object) {
	case WAITS_ON_EXIT:
		return CAUSE_CHILD;
	case WAITS_ON_NOTHING:
		return CAUSE_SLEEP;
	case WAITS_ON_CONDITION:
		/* Many runtimes sleep so, in order that they can be interrupted. */
		return wait->timed ? CAUSE_SLEEP : CAUSE_CONDITION;
	case ON_SEMAPHORE:
		return wait->timed ? CAUSE_SLEEP : CAUSE_LOCK;
	case WAITS_ON_PIPE:
		return CAUSE_PIPE;
	case WAITS_ON_LOCAL_SOCKET:
	case WAITS_ON_SERVER_SOCKET:
	case WAITS_ON_SOCKET:
		return CAUSE_NETWORK;
	case WAITS_ON_EVENT:
		return CAUSE_POLL;
	case WAITS_ON_DEVICE:
		return wait->blocked == WAITS_ASLEEP ? CAUSE_POLL : CAUSE_OTHER;
	default:
		return by_call == CAUSE_DISK && wait->blocked == WAITS_ASLEEP ? CAUSE_OTHER :
										by_call;
	}
}

struct wait_cause causes_judge(struct causes *causes, const struct interval *wait)
{
	enum cause by_call = wait->call < 0 ? CAUSE_OTHER : causes->by_call[wait->call];
	struct stack_hint hint = {};
	u8 object;

	/* Names cost the reading of a file, so they are asked for only where they can matter. */
	if (wait->blocked == WAITS_ASLEEP && causes_is_voluntary(causes, wait->call))
		hint = hint_of(causes, wait->stack);
	object = wait_object(wait, hint);
	if (wait->blocked == WAITS_STOPPED)
		return (struct wait_cause){ CAUSE_STOPPED, object };
	if (wait->call == WAITS_NO_CALL)
		return (struct wait_cause){ CAUSE_PAGE_FAULT, object };
	/* io_uring counts as waiting for I/O even when that is on a socket. */
	if (wait->blocked == WAITS_IO && by_call != CAUSE_POLL)
		return (struct wait_cause){ CAUSE_DISK, object };
	return (struct wait_cause){ hint.polls_again ? CAUSE_POLL :
						       cause_by_object(wait, object, by_call),
				    object };
}

bool causes_is_voluntary(const struct causes *causes, int call)
{
	enum cause by_call = call < 0 ? CAUSE_OTHER : causes->by_call[call];

	return by_call == CAUSE_LOCK || by_call == CAUSE_SLEEP || by_call == CAUSE_POLL;
}

bool cause_is_resource(enum cause cause)
{
	return cause == CAUSE_RUNNING || cause == CAUSE_RUNNABLE || cause == CAUSE_THROTTLED ||
	       cause == CAUSE_DISK || cause == CAUSE_PAGE_FAULT;
}
