// SPDX-License-Identifier: GPL-2.0-only
#include "probe/probe_guard.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include <kscope/files.h>
#include "perf/closer.h"

/* The one signal that reaches a kscope that was stopped, as by Ctrl-Z. */
#define LEASE_SIGNAL SIGCONT

struct guarded_file {
	struct stat status;
	char *path;
	int lease_fd; /* or -1 */
	int watch;    /* inotify's, or -1 */
	bool written, told;
	VEC(struct probe_group *) groups;
};

struct held_event {
	u64 last[2];	/* its count and losses, as PERF_FORMAT_LOST gives them */
	u64 tracefs_id; /* or 0 */
};

struct probe_group {
	struct probe_guard *guard;
	bool removed, lingers;
	struct hash events; /* by descriptor */
	VEC(void *) pages;
};

struct probe_guard {
	pthread_t thread;
	pthread_mutex_t lock; /* of all that follows, and of the groups */
	pthread_cond_t started;
	pid_t tid;
	bool ending;
	size_t nr_untold; /* also read without the lock */
	int signals, inotify;
	int inert; /* what takes an event's place */
	VEC(struct guarded_file) files;
	VEC(struct probe_group *) groups;
};

static void unlock(struct probe_guard **guard)
{
	pthread_mutex_unlock(&(*guard)->lock);
}

/* Until the end of the block. */
#define LOCK(guard)                                             \
	__cleanup(unlock) struct probe_guard *locked = (guard); \
	pthread_mutex_lock(&locked->lock)

/*
 * Its owner keeps a valid descriptor, and so needs to know nothing of this. A @closer spares the
 * writer the grace period that follows the last close of a probe in tracefs.
 */
static void end_event(struct probe_group *group, int fd, struct held_event *held,
		      struct closer *closer)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT, .config = held->tracefs_id };
	int copy = closer && held->tracefs_id ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;

	if (read(fd, held->last, sizeof(held->last)) != sizeof(held->last))
		memset(held->last, 0, sizeof(held->last));
	dup3(group->guard->inert, fd, O_CLOEXEC);
	if (copy >= 0)
		closer_close_event(closer, copy, &attr, true);
}

static void unmap_pages(struct probe_group *group)
{
	vec_for_each(page, &group->pages)
		munmap(*page, getpagesize());
	vec_free(&group->pages);
}

static void remove_group(struct probe_group *group, struct closer *closer)
{
	struct held_event *held;

	if (group->removed)
		return;
	group->removed = true;
	unmap_pages(group);
	hash_for_each(held, &group->events)
		end_event(group, *(const int *)hash_key(&group->events, held), held, closer);
}

static void give_up_file(struct probe_guard *guard, struct guarded_file *file)
{
	__cleanup(closer_freep) struct closer *closer = closer_new();

	if (file->written)
		return;
	file->written = true;
	__atomic_add_fetch(&guard->nr_untold, 1, __ATOMIC_RELAXED);
	vec_for_each(group, &file->groups)
		remove_group(*group, closer);
	if (file->lease_fd >= 0)
		fcntl(file->lease_fd, F_SETLEASE, F_UNLCK);
}

static void check_files(struct probe_guard *guard)
{
	struct inotify_event change; /* that of a file has no name after it */

	vec_for_each(file, &guard->files)
		if (file->lease_fd >= 0 && fcntl(file->lease_fd, F_GETLEASE) != F_RDLCK)
			give_up_file(guard, file);
	while (guard->inotify >= 0 && read(guard->inotify, &change, sizeof(change)) > 0)
		vec_for_each(file, &guard->files)
			if (file->watch == change.wd && change.mask & (IN_MODIFY | IN_CLOSE_WRITE))
				give_up_file(guard, file);
}

static void *guard_thread(void *arg)
{
	struct probe_guard *guard = arg;

	pthread_mutex_lock(&guard->lock);
	guard->tid = gettid();
	pthread_cond_signal(&guard->started);
	while (!guard->ending) {
		struct pollfd ready[] = { { guard->signals, POLLIN }, { guard->inotify, POLLIN } };
		struct signalfd_siginfo info;

		pthread_mutex_unlock(&guard->lock);
		poll(ready, ARRAY_SIZE(ready), -1);
		while (read(guard->signals, &info, sizeof(info)) > 0)
			continue;
		pthread_mutex_lock(&guard->lock);
		check_files(guard);
	}
	pthread_mutex_unlock(&guard->lock);
	return NULL;
}

static int start_thread(struct probe_guard *guard)
{
	sigset_t signals, old;
	int ret;

	sigemptyset(&signals);
	sigaddset(&signals, LEASE_SIGNAL);
	guard->signals = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
	guard->inert = open("/", O_PATH | O_CLOEXEC);
	if (guard->signals < 0 || guard->inert < 0)
		return -errno;

	sigfillset(&signals);
	pthread_sigmask(SIG_SETMASK, &signals, &old);
	LOCK(guard);
	ret = pthread_create(&guard->thread, NULL, guard_thread, guard);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	while (!ret && !guard->tid)
		pthread_cond_wait(&guard->started, &guard->lock);
	return -ret;
}

static int guard_new(struct probe_guard **result, struct error *err)
{
	struct probe_guard *guard = NEW(struct probe_guard);
	int ret;

	pthread_mutex_init(&guard->lock, NULL);
	pthread_cond_init(&guard->started, NULL);
	guard->inotify = -1;
	ret = start_thread(guard);
	if (ret) {
		probe_guard_free(guard, NULL);
		return error_system(err, ret,
				    "cannot start the thread that guards probed files: %s",
				    strerror(-ret));
	}
	*result = guard;
	return 0;
}

static void free_file(struct guarded_file *file, struct closer *closer)
{
	vec_for_each(group, &file->groups)
		if ((*group)->lingers && !file->written && file->lease_fd >= 0)
			closer_take(closer, TAKE_FD(file->lease_fd), CLOSE_URGENTLY);
	close_fd(&file->lease_fd);
	vec_free(&file->groups);
	free(file->path);
}

void probe_guard_free(struct probe_guard *guard, struct closer *closer)
{
	if (!guard)
		return;
	if (guard->tid) {
		pthread_mutex_lock(&guard->lock);
		guard->ending = true;
		pthread_kill(guard->thread, LEASE_SIGNAL);
		pthread_mutex_unlock(&guard->lock);
		pthread_join(guard->thread, NULL);
	}
	vec_for_each(file, &guard->files)
		free_file(file, closer);
	vec_for_each(group, &guard->groups) {
		hash_free(&(*group)->events);
		free(*group);
	}
	vec_free(&guard->groups);
	vec_free(&guard->files);
	close_fd(&guard->signals);
	close_fd(&guard->inotify);
	close_fd(&guard->inert);
	free(guard);
}

char *probe_guard_take_removal(struct probe_guard *guard)
{
	if (!guard || !__atomic_load_n(&guard->nr_untold, __ATOMIC_RELAXED))
		return NULL;
	LOCK(guard);
	vec_for_each(file, &guard->files) {
		if (!file->written || file->told)
			continue;
		file->told = true;
		__atomic_sub_fetch(&guard->nr_untold, 1, __ATOMIC_RELAXED);
		return xasprintf("%s %s, so its probes were removed and count nothing from "
				 "then on; start kscope again",
				 file->path,
				 file->lease_fd < 0 ? "may have been overwritten" :
						      "was opened for writing");
	}
	return NULL;
}

int probe_group_new(struct machine *machine, struct probe_group **group, struct error *err)
{
	int ret = machine->guard ? 0 : guard_new(&machine->guard, err);

	if (ret)
		return ret;
	*group = NEW(struct probe_group);
	(*group)->guard = machine->guard;
	hash_init(&(*group)->events, sizeof(int), sizeof(struct held_event));
	LOCK(machine->guard);
	vec_push(&machine->guard->groups, *group);
	return 0;
}

/* It fails if the file is open for writing, or is another's without CAP_LEASE, or is remote. */
static int take_lease(const struct probe_guard *guard, const char *link)
{
	__autoclose int fd = open_regular(AT_FDCWD, link);

	if (fd < 0 || fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){ F_OWNER_TID, guard->tid }) ||
	    fcntl(fd, F_SETSIG, LEASE_SIGNAL) || fcntl(fd, F_SETLEASE, F_RDLCK))
		return -1;
	return TAKE_FD(fd);
}

/* A change through a mapping is announced only by its close. */
static int watch_changes(struct probe_guard *guard, const char *link)
{
	if (guard->inotify < 0) {
		guard->inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
		pthread_kill(guard->thread, LEASE_SIGNAL);
	}
	return inotify_add_watch(guard->inotify, link, IN_MODIFY | IN_CLOSE_WRITE);
}

static struct guarded_file *guard_file(struct probe_guard *guard, int fd)
{
	__autofree char *link = xasprintf("/proc/self/fd/%d", fd);
	struct guarded_file file = { .watch = -1 };
	char path[PATH_MAX + 1] = "";

	fstat(fd, &file.status);
	vec_for_each(known, &guard->files)
		if (known->status.st_dev == file.status.st_dev &&
		    known->status.st_ino == file.status.st_ino)
			return known;
	file.path = xstrdup(readlink(link, path, PATH_MAX) > 0 ? path : "a probed file");
	file.lease_fd = take_lease(guard, link);
	if (file.lease_fd < 0)
		file.watch = watch_changes(guard, link);
	vec_push(&guard->files, file);
	return vec_last(&guard->files);
}

void probe_group_add_file(struct probe_group *group, int fd)
{
	LOCK(group->guard);
	struct guarded_file *file = guard_file(group->guard, fd);

	vec_push(&file->groups, group);
	if (file->written)
		remove_group(group, NULL);
}

bool probe_group_removed(struct probe_group *group)
{
	if (!group)
		return false;
	LOCK(group->guard);
	return group->removed;
}

void probe_group_add(struct probe_group *group, int fd, const struct perf_event_attr *attr)
{
	if (!group)
		return;
	LOCK(group->guard);
	struct held_event *held = hash_insert(&group->events, &fd);

	held->tracefs_id = attr->type == PERF_TYPE_TRACEPOINT ? attr->config : 0;
	if (group->removed)
		end_event(group, fd, held, NULL);
}

void probe_group_forget(struct probe_group *group, int fd, bool lingers)
{
	if (!group)
		return;
	LOCK(group->guard);
	hash_remove(&group->events, &fd);
	group->lingers |= lingers;
}

bool probe_group_last_reading(struct probe_group *group, int fd, u64 *count, u64 *lost)
{
	if (!group)
		return false;
	LOCK(group->guard);
	const struct held_event *held = hash_find(&group->events, &fd);

	if (!group->removed || !held)
		return false;
	*count = held->last[0];
	*lost = held->last[1];
	return true;
}

void probe_group_add_page(struct probe_group *group, void *page)
{
	LOCK(group->guard);
	vec_push(&group->pages, page);
	if (group->removed)
		unmap_pages(group);
}

void probe_group_unmap(struct probe_group *group)
{
	LOCK(group->guard);
	unmap_pages(group);
}
