// SPDX-License-Identifier: GPL-2.0-only
#include "probe/probe_definition.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/random.h>
#include <sys/wait.h>

#include <kscope/machine.h>
#include "base/errand.h"

#define GROUP_BYTES 64
#define PROBE_NAME "probe%u"
#define JANITOR_FIRST_WAIT_MS 10
#define JANITOR_LAST_WAIT_MS 60000

/*
 * A run's group is kscope_PID_TOKEN. The pid is for people; it can be reused, and means nothing in
 * another PID namespace. What shows that a run is alive is its lock on byte TOKEN of
 * dynamic_events, which is one file for the whole machine.
 */
struct probe_definitions {
	char *path; /* of dynamic_events */
	int fd;
	int janitor_fd; /* closing it wakes the janitor */
	char group[GROUP_BYTES];
	unsigned int count;
};

static struct flock token_lock(u64 token)
{
	return (struct flock){ .l_type = F_WRLCK, .l_start = token, .l_len = 1 };
}

/* Async-signal-safe. */
static int remove_group(int fd, const char *group)
{
	char command[GROUP_BYTES + sizeof("-:/\n")];
	const char *end = stpcpy(stpcpy(stpcpy(command, "-:"), group), "/\n");

	return write(fd, command, end - command) < 0 ? -errno : 0;
}

/* Whether @group is one that a kscope made, and no longer holds the lock of. */
static bool is_abandoned(int fd, const char *group)
{
	const char *pid = skip_prefix(group, PROBE_GROUP_PREFIX);
	const char *token = pid ? pid + strspn(pid, "0123456789") : NULL;
	struct flock lock;

	if (token == pid || *token++ != '_' || strlen(token) != 12 ||
	    strspn(token, "0123456789abcdef") != 12)
		return false;
	lock = token_lock(strtoull(token, NULL, 16));
	return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type == F_UNLCK;
}

static void sweep(const struct probe_definitions *definitions)
{
	__cleanup(fclosep) FILE *file = fopen(definitions->path, "re");
	__cleanup(string_vec_free) string_vec abandoned = {};
	char group[GROUP_BYTES];

	/* Lines start with TYPE:GROUP/NAME. Removing one would shift those not yet read. */
	while (file && fscanf(file, " %*[^:]:%63[^/\n]%*[^\n]", group) == 1)
		if (is_abandoned(definitions->fd, group))
			vec_push(&abandoned, xstrdup(group));
	vec_for_each(name, &abandoned)
		remove_group(definitions->fd, *name);
}

/* From here to start_janitor(), code runs in the fork of a process with threads: no allocation. */

static void run_janitor(const struct probe_definitions *definitions)
{
	char byte;
	int fd;

	if (read(STDIN_FILENO, &byte, 1) != 0)
		return;
	fd = open(definitions->path, O_WRONLY | O_APPEND);
	/* The kernel may not have closed the perf events of a dying kscope yet. */
	for (int wait_ms = JANITOR_FIRST_WAIT_MS;
	     remove_group(fd, definitions->group) == -EBUSY && wait_ms <= JANITOR_LAST_WAIT_MS;
	     wait_ms += wait_ms / 2)
		poll(NULL, 0, wait_ms);
}

/*
 * Lets go of all that someone could wait for or signal along with kscope: its descriptors, session,
 * directory and name. Then forks again, so that kscope has no child to reap. Returns an errno.
 */
static int detach_janitor(const struct probe_definitions *definitions, int wake_fd)
{
	pid_t pid;

	if (!become_helper("probe-janitor", wake_fd, STDIN_FILENO) || setsid() < 0 || chdir("/"))
		return errno;
	pid = _Fork();
	if (pid == 0)
		run_janitor(definitions);
	return pid < 0 ? errno : 0;
}

static int start_janitor(struct probe_definitions *definitions)
{
	__autoclose int wake_fd = -1;
	int fds[2], status = 0;
	pid_t pid;

	if (pipe2(fds, O_CLOEXEC))
		return -errno;
	wake_fd = fds[0];
	definitions->janitor_fd = fds[1];
	pid = _Fork();
	if (pid < 0)
		return -errno;
	if (pid == 0)
		_exit(detach_janitor(definitions, wake_fd));
	TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
	return WIFEXITED(status) ? -WEXITSTATUS(status) : -EINTR;
}

static int claim_group(struct probe_definitions *definitions, struct error *err)
{
	struct flock lock;
	u64 token;

	definitions->fd = open(definitions->path, O_WRONLY | O_APPEND | O_CLOEXEC);
	if (definitions->fd < 0)
		return error_system(err, -errno,
				    "this probe is defined in %s: %m; run kscope with sudo",
				    definitions->path);
	if (getrandom(&token, sizeof(token), GRND_INSECURE) < 0)
		return error_system(err, -errno, "cannot get a random number: %m");
	token >>= 16;
	lock = token_lock(token);
	if (fcntl(definitions->fd, F_OFD_SETLK, &lock))
		return error_system(err, -errno, "cannot lock %s: %m", definitions->path);
	snprintf(definitions->group, sizeof(definitions->group),
		 PROBE_GROUP_PREFIX "%d_%012" PRIx64, getpid(), token);
	return 0;
}

DEFINE_CLEANUP(struct probe_definitions *, probe_definitions_free)

int probe_definitions_new(struct probe_definitions **definitions, struct error *err)
{
	__cleanup(probe_definitions_freep) struct probe_definitions *new =
		NEW(struct probe_definitions);
	int ret;

	new->fd = -1;
	new->janitor_fd = -1;
	ret = tracefs_path("dynamic_events", &new->path, err) ?: claim_group(new, err);
	if (ret)
		return ret;
	ret = start_janitor(new);
	if (ret)
		return error_system(err, ret, "cannot start the process that removes probes: %s",
				    strerror(-ret));
	sweep(new);
	*definitions = TAKE(new);
	return 0;
}

void probe_definitions_free(struct probe_definitions *definitions)
{
	if (!definitions)
		return;
	if (definitions->count)
		remove_group(definitions->fd, definitions->group);
	close_fd(&definitions->fd);
	close_fd(&definitions->janitor_fd);
	free(definitions->path);
	free(definitions);
}

static int write_definition(const struct probe_definitions *definitions, unsigned int number,
			    const char *type, const char *place, struct error *err)
{
	__autofree char *line =
		xasprintf("%s:%s/" PROBE_NAME " %s\n", type, definitions->group, number, place);

	if (write(definitions->fd, line, strlen(line)) < 0)
		return error_system(err, -errno,
				    "the kernel refuses the probe: %m; see error_log in tracefs");
	return 0;
}

int probe_define(struct probe_definitions *definitions, const char *type, const char *place,
		 u64 *id, struct error *err)
{
	__autofree char *name = xasprintf(PROBE_NAME, definitions->count);
	int ret = write_definition(definitions, definitions->count, type, place, err);

	if (ret)
		return ret;
	definitions->count++;
	return tracefs_read_id(definitions->group, name, id, err);
}

int probe_extend(struct probe_definitions *definitions, const char *type, const char *place,
		 struct error *err)
{
	return write_definition(definitions, definitions->count - 1, type, place, err);
}
