// SPDX-License-Identifier: GPL-2.0-only
#include "perf/closer.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "perf/libperf.h"

/* Closers lock this file, since every user can open it. Each holds one byte, which limits their number. */
#define LOCK_FILE "/proc/sys/kernel/perf_event_paranoid"
#define NR_SLOTS 32
/* The closer that holds the lock may have been stopped. */
#define TURN_WAIT_MAX_S 30
#define PAUSE_MAX_MS 50
/* For the next closer to wake up and take its turn. */
#define HANDOVER_MS 2

typedef VEC(int) descriptor_vec;

struct closer {
	descriptor_vec urgent, slow;
	struct hash pinned; /* ids in tracefs */
	u64 tended_ns;
};

struct closer *closer_new(void)
{
	struct closer *closer = NEW(struct closer);

	hash_init(&closer->pinned, sizeof(u64), 0);
	return closer;
}

void closer_take(struct closer *closer, int fd, enum close_urgency urgency)
{
	vec_push(urgency == CLOSE_URGENTLY ? &closer->urgent : &closer->slow, fd);
}

/* Keeps a tracepoint in use by an idle event on this thread, so that no other close is the last. */
static bool pin(struct closer *closer, u64 id, enum close_urgency urgency)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_TRACEPOINT,
		.config = id,
		.disabled = true,
		.exclude_kernel = true,
		.enable_on_exec = true, /* or else a uprobe would set breakpoints in kscope */
	};
	int fd;

	if (hash_find(&closer->pinned, &id))
		return true;
	fd = libperf_open_one(&attr, 0, -1, -1, 0);
	if (fd < 0)
		return false;
	hash_insert(&closer->pinned, &id);
	closer_take(closer, fd, urgency);
	return true;
}

void closer_close_event(struct closer *closer, int fd, const struct perf_event_attr *attr,
			bool uprobe)
{
	bool in_tracefs = attr->type == PERF_TYPE_TRACEPOINT;
	enum close_urgency urgency = uprobe || !in_tracefs ? CLOSE_URGENTLY : CLOSE_SLOWLY;

	if (in_tracefs && pin(closer, attr->config, urgency)) {
		close(fd);
		return;
	}
	ioctl(fd, PERF_EVENT_IOC_DISABLE, 0);
	closer_take(closer, fd, urgency);
}

static void close_all(descriptor_vec *fds)
{
	vec_for_each(fd, fds)
		close(*fd);
	fds->len = 0;
}

/* A file that is only read takes only shared locks, so take one, and then test for another holder. */
static bool take_slot(int lock_fd)
{
	for (int slot = 0; slot < NR_SLOTS; slot++) {
		struct flock lock = { .l_type = F_RDLCK, .l_start = slot, .l_len = 1 };
		struct flock other = { .l_type = F_WRLCK, .l_start = slot, .l_len = 1 };

		if (fcntl(lock_fd, F_OFD_SETLK, &lock) || fcntl(lock_fd, F_OFD_GETLK, &other))
			return false;
		if (other.l_type == F_UNLCK)
			return true;
		lock.l_type = F_UNLCK;
		fcntl(lock_fd, F_OFD_SETLK, &lock);
	}
	return false;
}

/* From here to closer_flush(), code runs in the fork of a process with threads: no allocation. */

static void interrupt_wait(int signal)
{
}

static bool take_turn(int lock_fd)
{
	sigset_t set;
	bool taken;

	sigemptyset(&set);
	sigaddset(&set, SIGALRM);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = interrupt_wait }, NULL);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
	alarm(TURN_WAIT_MAX_S);
	taken = flock(lock_fd, LOCK_EX) == 0;
	alarm(0);
	return taken;
}

/*
 * The kernel holds event_mutex while it waits, and whoever opens an event needs that, as does each
 * fork of a traced task. So closers take turns, and leave it free for half of the time.
 */
static void close_slowly(const descriptor_vec *fds, int lock_fd)
{
	bool in_turn = true;

	vec_for_each(fd, fds) {
		u64 start_ns, took_ms;

		in_turn = in_turn && take_turn(lock_fd);
		start_ns = monotonic_ns();
		close(*fd);
		took_ms = (monotonic_ns() - start_ns) / NSEC_PER_MSEC;
		if (!took_ms)
			continue;
		poll(NULL, 0, MIN(took_ms, PAUSE_MAX_MS));
		flock(lock_fd, LOCK_UN);
		poll(NULL, 0, HANDOVER_MS);
	}
}

static void close_others(const descriptor_vec *sorted)
{
	int next = 0;

	vec_for_each(fd, sorted) {
		if (*fd > next)
			close_range(next, *fd - 1, 0);
		next = *fd + 1;
	}
	close_range(next, ~0U, 0);
}

static _Noreturn void run_closer(struct closer *closer, const descriptor_vec *kept, int lock_fd,
				 int socket)
{
	sigset_t all;
	char byte;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	setsid();
	prctl(PR_SET_NAME, "event-closer");
	close_others(kept);
	/* Its closes have to come after kscope's. */
	if (chdir("/") == 0 && shutdown(socket, SHUT_WR) == 0)
		recv(socket, &byte, 1, 0);
	close_all(&closer->urgent);
	close_slowly(&closer->slow, lock_fd);
	_exit(0);
}

static int compare_fds(const void *a, const void *b)
{
	return COMPARE(*(const int *)a, *(const int *)b);
}

/* Returns a socket, at whose close the closer begins; or -1. */
static int start_closer(struct closer *closer)
{
	__autoclose int lock_fd = open(LOCK_FILE, O_RDONLY | O_CLOEXEC);
	__autovec descriptor_vec kept = {};
	int pair[2];
	char byte;

	if (lock_fd < 0 || !take_slot(lock_fd) ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair))
		return -1;
	vec_for_each(fd, &closer->urgent)
		vec_push(&kept, *fd);
	vec_for_each(fd, &closer->slow)
		vec_push(&kept, *fd);
	vec_push(&kept, lock_fd);
	vec_push(&kept, pair[1]);
	vec_sort(&kept, compare_fds);
	if (_Fork() == 0)
		run_closer(closer, &kept, lock_fd, pair[1]);
	close(pair[1]);
	/* Until it has let go of stdout, of listening sockets and of the directory. */
	TEMP_FAILURE_RETRY(recv(pair[0], &byte, 1, 0));
	return pair[0];
}

void closer_flush(struct closer *closer)
{
	int socket = closer->urgent.len || closer->slow.len ? start_closer(closer) : -1;

	close_all(&closer->urgent);
	close_all(&closer->slow);
	hash_clear(&closer->pinned);
	close_fd(&socket);
}

void closer_tend(struct closer *closer)
{
	if (!closer->urgent.len || monotonic_ns() - closer->tended_ns < NSEC_PER_SEC)
		return;
	closer_flush(closer);
	closer->tended_ns = monotonic_ns();
}

void closer_free(struct closer *closer)
{
	closer_flush(closer);
	vec_free(&closer->urgent);
	vec_free(&closer->slow);
	hash_free(&closer->pinned);
	free(closer);
}
