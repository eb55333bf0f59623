// SPDX-License-Identifier: GPL-2.0-only
#include "cause.h"

#include <kscope/machine.h>

#define DIG_INTO_SLEEPS "task-state -S --hist --export waits.svg"

const struct cause_spec cause_specs[NR_CAUSES] = {
	[CAUSE_RUNNING] = { "running", "running", NULL, "record --no-off-cpu --export cpu.svg" },
	[CAUSE_RUNNABLE] = { "runnable", "waiting for a CPU", "[runnable]",
			     "rundelay --than 4ms --detail=samecpu" },
	[CAUSE_THROTTLED] = { "throttled", "throttled by its cgroup's CPU quota", "[throttled]",
			      "rundelay --hist" },
	[CAUSE_SLEEP] = { "sleep", "sleeping", "[sleep]", DIG_INTO_SLEEPS },
	[CAUSE_LOCK] = { "lock", "waiting for a lock", "[lock]", DIG_INTO_SLEEPS },
	[CAUSE_CONDITION] = { "condition", "waiting on a condition", "[condition]",
			      DIG_INTO_SLEEPS },
	[CAUSE_PIPE] = { "pipe", "waiting on a pipe", "[pipe]", DIG_INTO_SLEEPS },
	[CAUSE_NETWORK] = { "network", "waiting on the network", "[network]", DIG_INTO_SLEEPS },
	[CAUSE_DISK] = { "disk", "waiting for the disk", "[disk]",
			 "task-state -D --hist --export disk.svg" },
	[CAUSE_PAGE_FAULT] = { "page-fault", "waiting in page faults", "[page-fault]",
			       "page-faults -g --export faults.svg" },
	[CAUSE_CHILD] = { "child", "waiting for a child", "[child]", DIG_INTO_SLEEPS },
	[CAUSE_POLL] = { "poll", "waiting for an event", "[poll]", DIG_INTO_SLEEPS },
	[CAUSE_STOPPED] = { "stopped", "stopped or frozen", "[stopped]",
			    "task-state --no-interruptible" },
	[CAUSE_OTHER] = { "other", "blocked on something else", "[other]",
			  "task-state --export waits.svg" },
	[CAUSE_LOST] = { "lost", "not seen, since records were lost", "[lost]", "why -m 16384" },
};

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

void calls_init(struct calls *calls)
{
	for (int call = 0; call < WAITS_NR_CALLS; call++) {
		const char *name = arch_syscall_name(call) ?: "?";
		char word[ARCH_NAME_MAX + 3];

		snprintf(word, sizeof(word), " %s ", name);
		calls->causes[call] = CAUSE_OTHER;
		for (size_t i = 0; i < ARRAY_SIZE(groups); i++) {
			if (strstr(groups[i].names, word)) {
				calls->arguments[call] = groups[i].arguments;
				calls->causes[call] = groups[i].cause;
			}
		}
		calls->receives[call] = skip_prefix(name, "accept") || skip_prefix(name, "recv") ||
					skip_prefix(name, "read") ||
					calls->causes[call] == CAUSE_POLL;
	}
}

u8 wait_object(const struct waits_cycle *cycle, struct stack_hint hint)
{
	/* Its value only suggests what a futex is. */
	bool guessed = cycle->object == WAITS_ON_CONDITION || cycle->object == WAITS_ON_MUTEX;

	if (hint.futex == ON_SEMAPHORE && cycle->object == WAITS_ON_MUTEX)
		return WAITS_ON_MUTEX;
	return guessed && hint.futex ? hint.futex : cycle->object;
}

static enum cause cause_by_object(const struct waits_cycle *cycle, u8 object, enum cause by_call)
{
	switch (object) {
	case WAITS_ON_EXIT:
		return CAUSE_CHILD;
	case WAITS_ON_NOTHING:
		return CAUSE_SLEEP;
	case WAITS_ON_CONDITION:
		/* Many runtimes sleep so, in order that they can be interrupted. */
		return cycle->timed ? CAUSE_SLEEP : CAUSE_CONDITION;
	case ON_SEMAPHORE:
		return cycle->timed ? CAUSE_SLEEP : CAUSE_LOCK;
	case WAITS_ON_PIPE:
		return CAUSE_PIPE;
	case WAITS_ON_LOCAL_SOCKET:
	case WAITS_ON_SERVER_SOCKET:
	case WAITS_ON_SOCKET:
		return CAUSE_NETWORK;
	case WAITS_ON_EVENT:
		return CAUSE_POLL;
	case WAITS_ON_DEVICE:
		return cycle->state == WAITS_ASLEEP ? CAUSE_POLL : CAUSE_OTHER;
	default:
		return by_call == CAUSE_DISK && cycle->state == WAITS_ASLEEP ? CAUSE_OTHER :
									       by_call;
	}
}

enum cause cause_of(const struct calls *calls, const struct waits_cycle *cycle,
		    struct stack_hint hint)
{
	enum cause by_call = cycle->call < 0 ? CAUSE_OTHER : calls->causes[cycle->call];

	if (cycle->state == WAITS_STOPPED)
		return CAUSE_STOPPED;
	if (cycle->call == WAITS_NO_CALL)
		return CAUSE_PAGE_FAULT;
	/* io_uring counts as waiting for I/O even when that is on a socket. */
	if (cycle->state == WAITS_IO && by_call != CAUSE_POLL)
		return CAUSE_DISK;
	return hint.polls_again ? CAUSE_POLL :
				  cause_by_object(cycle, wait_object(cycle, hint), by_call);
}

bool cause_is_resource(enum cause cause)
{
	return cause == CAUSE_RUNNING || cause == CAUSE_RUNNABLE || cause == CAUSE_THROTTLED ||
	       cause == CAUSE_DISK || cause == CAUSE_PAGE_FAULT;
}
