// SPDX-License-Identifier: GPL-2.0-only
#include "base/errand.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <kscope/machine.h>
#include "base/signals.h"

/* How often a waiting caller looks at the helper, and how long an idle helper keeps a file open. */
#define TICK_MS 50
#define MAX_STUCK 64
/* Many processes tend to be stuck at once, so only the first is waited for in full. */
#define FURTHER_PROCESS_PATIENCE_MS 100

struct shared {
	struct errand_place place; /* what the helper is waiting for, if it is */
	char buffer[ERRAND_BYTES];
};

struct helper {
	pid_t pid; /* 0 if there is none */
	int socket;
	struct shared *shared;
};

/* pread() has no argument that could carry this. */
static struct {
	pid_t owner;
	struct helper ready, stuck[MAX_STUCK]; /* oldest first */
	size_t nr_stuck;
	u64 timeouts, recoveries;
	bool hurried;
} errands;

union rights {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
};

static bool send_with_fd(int socket, const void *bytes, size_t len, int fd)
{
	union rights rights = { { CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS } };
	struct msghdr message = { .msg_iov = &(struct iovec){ (void *)bytes, len },
				  .msg_iovlen = 1,
				  .msg_control = &rights,
				  .msg_controllen = fd < 0 ? 0 : sizeof(rights) };

	memcpy(CMSG_DATA(&rights.header), &fd, sizeof(fd));
	return sendmsg(socket, &message, MSG_NOSIGNAL) > 0;
}

/* Waits for a tick at most. Returns 0, -EAGAIN, or -EPIPE if the other side is gone. */
static int receive_with_fd(int socket, void *bytes, size_t len, int *fd)
{
	union rights rights = {};
	struct msghdr message = { .msg_iov = &(struct iovec){ bytes, len },
				  .msg_iovlen = 1,
				  .msg_control = &rights,
				  .msg_controllen = sizeof(rights) };
	ssize_t got = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));

	*fd = -1;
	if (got <= 0)
		return got < 0 && errno == EAGAIN ? -EAGAIN : -EPIPE;
	if (rights.header.cmsg_type == SCM_RIGHTS)
		memcpy(fd, CMSG_DATA(&rights.header), sizeof(*fd));
	return 0;
}

static bool same_place(struct errand_place a, struct errand_place b)
{
	return a.kind == b.kind && a.id == b.id;
}

int reopen_for_reading(int fd)
{
	/* A lease would hold the open up, and writing the access time can wait for the journal. */
	const int flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK;
	char link[32];

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	fd = open(link, flags | O_NOATIME);
	if (fd < 0 && errno == EPERM)
		fd = open(link, flags);
	return fd < 0 ? -errno : fd;
}

/* @file is the one that the errand asks to have reopened, or negative until it is. */
static s64 carry_out(struct errand errand, char *buffer, int *file)
{
	if (errand.reopen_inode) {
		errand.fd = *file = *file >= 0 ? *file : reopen_for_reading(errand.fd);
		if (errand.fd < 0)
			return errand.fd;
	}
	return errand.run(&errand, buffer);
}

/* Reads come in bursts, and each open of a file may cost a round trip, and its cached pages. */
static void serve(int socket, struct shared *shared)
{
	struct errand errand = {};
	__autoclose int file = -1;

	for (;;) {
		__autoclose int lent = -1, given = -1;
		u64 inode = errand.reopen_inode;
		int r = receive_with_fd(socket, &errand, sizeof(errand), &lent);
		s64 result;

		if (r == -EPIPE)
			return;
		if (r < 0 || errand.reopen_inode != inode ||
		    !same_place(errand.place, shared->place))
			close_fd(&file);
		if (r < 0) {
			/* The socket's time-out would wake an idle helper for ever. */
			ppoll(&(struct pollfd){ socket, POLLIN }, 1, NULL, NULL);
			continue;
		}
		shared->place = errand.place;
		errand.fd = lent;
		result = carry_out(errand, shared->buffer, &file);
		given = errand.gives_fd && result >= 0 ? result : -1;
		send_with_fd(socket, &result, sizeof(result), given);
	}
}

bool become_helper(const char *name, int socket, int socket_fd)
{
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	prctl(PR_SET_NAME, name);
	if (dup2(socket, socket_fd) < 0 || close_range(socket_fd + 1, ~0U, 0) < 0)
		return false;
	for (int fd = 0; fd < socket_fd; fd++) {
		close(fd);
		open("/dev/null", O_RDWR);
	}
	return true;
}

static _Noreturn void run_helper(int socket, struct shared *shared)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (become_helper("kscope-files", socket, STDIN_FILENO))
		serve(STDIN_FILENO, shared);
	_exit(0);
}

static void release(struct helper *helper)
{
	shutdown(helper->socket, SHUT_RDWR);
	close(helper->socket);
	munmap(helper->shared, sizeof(*helper->shared));
	helper->pid = 0;
}

bool helper_is_asleep(pid_t pid)
{
	char directory[32];
	__autofree char *stat = NULL;

	snprintf(directory, sizeof(directory), "/proc/%d", pid);
	stat = file_read_line(directory, "stat");
	return !stat || !strstr(stat, ") R ");
}

/* Time that the helper spends waiting for a CPU does not count. */
static int await(const struct helper *helper, int patience_ms, s64 *result, int *fd)
{
	u64 start_ns = monotonic_ns();
	int r;

	while ((r = receive_with_fd(helper->socket, result, sizeof(*result), fd)) == -EAGAIN)
		if (helper_is_asleep(helper->pid) &&
		    ((patience_ms -= TICK_MS) <= 0 || wait_is_abandoned(start_ns)))
			return -ETIMEDOUT;
	return r;
}

/* Not every init reaps orphans. */
static void dismiss(void)
{
	s64 result;
	int fd;

	if (!errands.ready.pid || errands.owner != getpid())
		return;
	shutdown(errands.ready.socket, SHUT_WR);
	if (await(&errands.ready, TICK_MS, &result, &fd) == -EPIPE)
		waitpid(errands.ready.pid, NULL, 0);
}

static bool start(struct helper *helper)
{
	const struct timeval tick = { .tv_usec = TICK_MS * 1000L };
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return false;
	for (int i = 0; i < 2; i++)
		setsockopt(pair[i], SOL_SOCKET, SO_RCVTIMEO, &tick, sizeof(tick));
	helper->socket = pair[0];
	helper->shared = mmap(NULL, sizeof(*helper->shared), PROT_READ | PROT_WRITE,
			      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	helper->pid = helper->shared == MAP_FAILED ? -1 : _Fork();
	if (helper->pid == 0)
		run_helper(pair[1], helper->shared);
	close(pair[1]);
	if (helper->pid < 0)
		release(helper);
	if (!errands.owner)
		atexit(dismiss);
	errands.owner = getpid();
	return helper->pid;
}

static void forget_stuck(size_t index)
{
	struct helper *helper = &errands.stuck[index];

	release(helper);
	memmove(helper, helper + 1, (--errands.nr_stuck - index) * sizeof(*helper));
}

/* With its socket shut, it exits if it ever wakes, and that hangs the socket up. */
static void leave_behind(struct helper *helper)
{
	if (errands.nr_stuck == MAX_STUCK) {
		kill(errands.stuck[0].pid, SIGKILL);
		forget_stuck(0);
	}
	shutdown(helper->socket, SHUT_WR);
	errands.stuck[errands.nr_stuck++] = *helper;
	helper->pid = 0;
}

u64 errand_recoveries(void)
{
	for (size_t i = errands.nr_stuck; i--;) {
		if (poll(&(struct pollfd){ errands.stuck[i].socket }, 1, 0) > 0) {
			forget_stuck(i);
			errands.recoveries++;
		}
	}
	return errands.recoveries;
}

u64 errand_timeouts(void)
{
	return errands.timeouts;
}

static bool is_stalled(struct errand_place place)
{
	errand_recoveries();
	for (size_t i = 0; i < errands.nr_stuck; i++)
		if (same_place(errands.stuck[i].shared->place, place))
			return true;
	return false;
}

void errand_set_hurried(bool hurried)
{
	errands.hurried = hurried;
}

static int patience_for(const struct errand *errand)
{
	if (errand->on_disk && !errands.hurried)
		return ERRAND_DISK_PATIENCE_MS;
	for (size_t i = 0; errand->place.kind == ERRAND_PROCESS && i < errands.nr_stuck; i++)
		if (errands.stuck[i].shared->place.kind == ERRAND_PROCESS)
			return FURTHER_PROCESS_PATIENCE_MS;
	return ERRAND_PATIENCE_MS;
}

static s64 deliver(const struct errand *errand, s64 result, const char *buffer, void *answer)
{
	if (answer && result > 0 && !errand->gives_fd)
		memcpy(answer, buffer, result);
	return result;
}

/* If no helper can be started, risk the stall rather than lose the names. */
static s64 run_here(const struct errand *errand, const char *text, void *answer)
{
	__autofree char *buffer = xreallocarray(NULL, ERRAND_BYTES, 1);
	__autoclose int file = -1;

	snprintf(buffer, ERRAND_BYTES, "%s", text);
	return deliver(errand, carry_out(*errand, buffer, &file), buffer, answer);
}

s64 errand_run(const struct errand *errand, const char *text, void *answer)
{
	struct helper *helper = &errands.ready;

	text = text ?: "";
	/* A helper can also be killed, or stall while it closes the file of an earlier call. */
	for (int tries = 0; tries < 2 && !is_stalled(errand->place); tries++) {
		s64 result = 0;
		int fd = -1, r = -EPIPE;

		if ((errands.owner && errands.owner != getpid()) ||
		    (!helper->pid && !start(helper)))
			return run_here(errand, text, answer);
		snprintf(helper->shared->buffer, ERRAND_BYTES, "%s", text);
		if (send_with_fd(helper->socket, errand, sizeof(*errand), errand->fd))
			r = await(helper, patience_for(errand), &result, &fd);
		if (r == 0 && errand->gives_fd && result >= 0)
			return fd < 0 ? -EMFILE : fd;
		if (r == 0)
			return deliver(errand, result, helper->shared->buffer, answer);
		(r == -ETIMEDOUT ? leave_behind : release)(helper);
	}
	errands.timeouts++;
	return -ETIMEDOUT;
}
