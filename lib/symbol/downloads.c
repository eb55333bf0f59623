// SPDX-License-Identifier: GPL-2.0-only
#include "symbol/downloads.h"

#include <elfutils/debuginfod.h>
#include <limits.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <kscope/files.h>
#include "base/errand.h"
#include "base/signals.h"

#define MAX_OUTCOMES 4096
/* After a server has timed out, since each further file would cost the same wait. */
#define BACKOFF_NS (600 * NSEC_PER_SEC)
/* The total wait while events flow. The rings buffer that long, and a near server needs no more. */
#define GRACE_NS (200 * NSEC_PER_MSEC)
#define POLL_MS 5
#define SOCKET_FD 3
#define NO_LIBRARY \
	"stripped, and DEBUGINFOD_URLS has no effect without its library; install libdebuginfod1"

struct reply {
	int error; /* -EINPROGRESS for a report of progress */
	long bytes;
	char path[PATH_MAX];
};

struct outcome {
	int error;
	char *path; /* in the cache */
};

struct downloads {
	pid_t pid; /* 0 while there is no helper */
	int socket;
	VEC(struct build_id) queue; /* the helper is fetching the first */
	struct hash outcomes;	    /* by build id */
	bool transferring;
	long bytes;
	u64 progress_ns, off_until_ns, grace_used_ns;

	const char *trouble;
	bool defers;
	u64 deferrals, generation;
};

#define DEBUGINFOD_SYMBOLS(X) \
	X(debuginfod_begin) X(debuginfod_set_progressfn) X(debuginfod_find_debuginfo)
DEFINE_LIBRARY(debuginfod_api, DEBUGINFOD_SYMBOLS, "libdebuginfod.so.1", "libdebuginfod1")

static bool send_reply(const struct reply *reply, int flags)
{
	size_t len = offsetof(struct reply, path) + strlen(reply->path) + 1;

	return send(SOCKET_FD, reply, len, MSG_NOSIGNAL | flags) > 0 || errno == EAGAIN;
}

/* Cancelling once kscope has gone lets the library remove what it has half written. */
static int tell_progress(debuginfod_client *client, long done, long total)
{
	return !send_reply(&(struct reply){ -EINPROGRESS, done }, MSG_DONTWAIT);
}

static _Noreturn void serve(int socket)
{
	struct error ignored = {};
	debuginfod_client *client;
	struct debuginfod_api api;
	struct build_id id;

	if (!become_helper("kscope-download", socket, SOCKET_FD) ||
	    debuginfod_api_load(&api, &ignored) < 0 || !(client = api.debuginfod_begin()))
		_exit(0);
	api.debuginfod_set_progressfn(client, tell_progress);
	while (recv(SOCKET_FD, &id, sizeof(id), 0) > 0) {
		__autofree char *path = NULL;
		__autoclose int fd = api.debuginfod_find_debuginfo(client, id.bytes, id.len, &path);
		struct reply reply = { MIN(fd, 0) };

		snprintf(reply.path, sizeof(reply.path), "%s", path ?: "");
		send_reply(&reply, 0);
	}
	_exit(0);
}

static void stop_helper(struct downloads *downloads)
{
	if (!downloads->pid)
		return;
	shutdown(downloads->socket, SHUT_RDWR);
	close(downloads->socket);
	if (!downloads->queue.len)
		waitpid(downloads->pid, NULL, 0);
	downloads->pid = 0;
}

static void turn_off(struct downloads *downloads, u64 until_ns, const char *trouble)
{
	downloads->trouble = trouble;
	stop_helper(downloads);
	downloads->queue.len = 0;
	downloads->off_until_ns = until_ns;
	downloads->generation++;
}

static void ask_for_first(struct downloads *downloads)
{
	int pair[2];

	if (!downloads->pid && socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) == 0) {
		pid_t pid = fork();

		if (pid == 0)
			serve(pair[1]);
		close(pair[1]);
		downloads->pid = MAX(pid, 0);
		downloads->socket = pair[0];
		if (pid < 0)
			close(pair[0]);
	}
	downloads->progress_ns = monotonic_ns();
	downloads->transferring = false;
	downloads->bytes = 0;
	if (!downloads->pid ||
	    send(downloads->socket, downloads->queue.at, sizeof(struct build_id), MSG_NOSIGNAL) < 0)
		turn_off(downloads, monotonic_ns() + BACKOFF_NS,
			 downloads->pid ? NO_LIBRARY : NULL);
}

static void forget_outcomes(struct downloads *downloads)
{
	struct outcome *outcome;

	hash_for_each(outcome, &downloads->outcomes)
		free(outcome->path);
	hash_clear(&downloads->outcomes);
}

static void finish_first(struct downloads *downloads, const struct reply *reply)
{
	struct build_id *first = downloads->queue.at;

	if (downloads->outcomes.len == MAX_OUTCOMES)
		forget_outcomes(downloads);
	*(struct outcome *)hash_insert(&downloads->outcomes, first) =
		(struct outcome){ reply->error, xstrdup(reply->path) };
	memmove(first, first + 1, --downloads->queue.len * sizeof(*first));
	downloads->generation++;
	if (downloads->queue.len)
		ask_for_first(downloads);
}

/* Returns whether the helper had anything to say within @timeout_ms. */
static bool listen_for(struct downloads *downloads, int timeout_ms)
{
	struct reply reply;

	if (!downloads->queue.len ||
	    poll(&(struct pollfd){ downloads->socket, POLLIN }, 1, timeout_ms) <= 0)
		return false;
	if (recv(downloads->socket, &reply, sizeof(reply), 0) <= 0) {
		turn_off(downloads, monotonic_ns() + BACKOFF_NS, NO_LIBRARY);
	} else if (reply.error == -ETIME) {
		turn_off(
			downloads, monotonic_ns() + BACKOFF_NS,
			"stripped, and the debuginfod server does not answer; check DEBUGINFOD_URLS, or install its debug package");
	} else if (reply.error != -EINPROGRESS) {
		finish_first(downloads, &reply);
	} else {
		if (reply.bytes != downloads->bytes)
			downloads->progress_ns = monotonic_ns();
		downloads->bytes = reply.bytes;
		downloads->transferring = true;
	}
	return true;
}

static bool is_queued(const struct downloads *downloads, const struct build_id *id)
{
	vec_for_each(each, &downloads->queue)
		if (build_id_equal(each, id))
			return true;
	return false;
}

static void wait_for(struct downloads *downloads, const struct build_id *id)
{
	while (is_queued(downloads, id)) {
		listen_for(downloads, SIGNAL_CHECK_MS);
		if (wait_is_abandoned(downloads->progress_ns) || work_is_abandoned())
			turn_off(
				downloads, UINT64_MAX,
				"stripped, and the run was interrupted before debuginfod had supplied its debug file");
	}
}

/* A cached file is found without a sleep, and so even once the grace is used up. */
static void wait_briefly(struct downloads *downloads)
{
	while (downloads->queue.len) {
		u64 start_ns = monotonic_ns();
		bool heard = listen_for(downloads, POLL_MS);

		if (!downloads->transferring && (heard || !helper_is_asleep(downloads->pid)))
			continue;
		downloads->grace_used_ns += monotonic_ns() - start_ns;
		if (downloads->grace_used_ns >= GRACE_NS) {
			/* It may have answered just before it fell asleep. */
			downloads_poll(downloads);
			return;
		}
	}
}

int downloads_open(struct downloads *downloads, const struct build_id *id)
{
	const char *urls = getenv("DEBUGINFOD_URLS");
	const struct outcome *outcome;

	if (!id->len || !urls || !*urls)
		return -ENOENT;
	if (!hash_find(&downloads->outcomes, id) && !is_queued(downloads, id) &&
	    monotonic_ns() >= downloads->off_until_ns && downloads->queue.len < MAX_OUTCOMES) {
		vec_push(&downloads->queue, *id);
		if (downloads->queue.len == 1) {
			ask_for_first(downloads);
			wait_briefly(downloads);
		}
	}
	if (downloads->defers && is_queued(downloads, id)) {
		downloads->deferrals++;
		return -EINPROGRESS;
	}
	wait_for(downloads, id);
	outcome = hash_find(&downloads->outcomes, id);
	return !outcome ? -ENOENT : outcome->error ?: open_regular(AT_FDCWD, outcome->path);
}

const char *downloads_trouble(const struct downloads *downloads)
{
	return monotonic_ns() < downloads->off_until_ns ? downloads->trouble : NULL;
}

void downloads_defer(struct downloads *downloads, bool defer)
{
	downloads->generation += defer != downloads->defers;
	downloads->defers = defer;
}

u64 downloads_deferrals(const struct downloads *downloads)
{
	return downloads->deferrals;
}

void downloads_poll(struct downloads *downloads)
{
	while (listen_for(downloads, 0))
		;
}

u64 downloads_generation(const struct downloads *downloads)
{
	return downloads->generation;
}

struct downloads *downloads_new(void)
{
	struct downloads *downloads = NEW(struct downloads);

	hash_init(&downloads->outcomes, sizeof(struct build_id), sizeof(struct outcome));
	return downloads;
}

void downloads_free(struct downloads *downloads)
{
	while (downloads->queue.len && !ending_signal_came())
		listen_for(downloads, SIGNAL_CHECK_MS);
	stop_helper(downloads);
	forget_outcomes(downloads);
	hash_free(&downloads->outcomes);
	vec_free(&downloads->queue);
	free(downloads);
}
