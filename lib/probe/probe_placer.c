// SPDX-License-Identifier: GPL-2.0-only
#include "probe/probe_placer.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "perf/closer.h"
#include "perf/libperf.h"

/* A process that never stops making threads would keep every listing different from the last. */
#define MAX_LISTINGS 8
/* Further events are kept open by a mapping, which takes no descriptor but a locked page. */
#define MAX_DESCRIPTORS 16

struct probe_placer {
	const struct target *target;
	struct probe_group *group;
	struct perf_event_attr attr;
	bool swappable;
	struct closer *closer;
	VEC(int) fds;
	VEC(int) holders; /* of programs */
};

DEFINE_CLEANUP(struct probe_placer *, probe_placer_free)

/* The CPU does not matter, but an inherited event can be mapped only if it has one. */
static int open_event(const struct probe_placer *placer, struct perf_event_attr *attr, pid_t tid)
{
	return libperf_open_one(attr, tid, perf_cpu_map__cpu(placer->target->cpus, 0).cpu, -1, 0);
}

static int open_on_thread(struct probe_placer *placer, struct perf_event_attr *attr, pid_t tid)
{
	__autoclose int fd = open_event(placer, attr, tid);
	void *page = MAP_FAILED;

	if (fd < 0)
		return fd;
	if (placer->fds.len >= MAX_DESCRIPTORS)
		page = mmap(NULL, getpagesize(), PROT_READ, MAP_SHARED, fd, 0);
	if (page != MAP_FAILED) {
		probe_group_add_page(placer->group, page);
		return 0;
	}
	probe_group_add(placer->group, fd, &placer->attr);
	vec_push(&placer->fds, TAKE_FD(fd));
	return 0;
}

struct perf_event_attr probe_placer_threads_only(void)
{
	return (struct perf_event_attr){
		.size = sizeof(struct perf_event_attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.disabled = true,
		.exclude_kernel = true,
		.inherit = true,
		.inherit_thread = true,
	};
}

static int cover_thread(struct probe_placer *placer, pid_t tid)
{
	struct perf_event_attr threads_only = probe_placer_threads_only();
	struct perf_event_attr attr = placer->attr;
	int ret;

	attr.inherit = placer->target->follow;
	if (!placer->swappable) {
		attr.sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_TID;
		ret = open_on_thread(placer, &attr, tid);
		if (ret != -EINVAL || !attr.inherit)
			return ret;
		placer->swappable = true;
		attr.sample_type = 0;
	}
	return open_on_thread(placer, &threads_only, tid) ?: open_on_thread(placer, &attr, tid);
}

/* Returns how many of the target's threads were not in @seen, or a negative errno. */
static int cover_new_threads(struct probe_placer *placer, struct hash *seen)
{
	__autovec thread_vec threads = {};
	size_t nr_seen = seen->len;

	target_list_threads(placer->target, &threads);
	vec_for_each(thread, &threads) {
		int ret;

		if (hash_find(seen, &thread->tid) || probe_group_removed(placer->group))
			continue;
		hash_insert(seen, &thread->tid);
		ret = cover_thread(placer, thread->tid);
		if (ret && ret != -ESRCH)
			return ret;
	}
	return seen->len - nr_seen;
}

struct probe_placer *probe_placer_new(const struct perf_event_attr *attr,
				      const struct target *target, struct probe_group *group,
				      struct closer *closer)
{
	struct probe_placer *placer = NEW(struct probe_placer);

	*placer = (struct probe_placer){
		.target = target, .group = group, .attr = *attr, .closer = closer
	};
	placer->attr.size = sizeof(placer->attr);
	placer->attr.disabled = true;
	placer->attr.inherit = false;
	return placer;
}

int probe_placer_open(const struct perf_event_attr *attr, const struct target *target,
		      struct probe_group *group, struct closer *closer,
		      struct probe_placer **result)
{
	__cleanup(probe_placer_freep) struct probe_placer *placer =
		probe_placer_new(attr, target, group, closer);
	__cleanup(hash_free) struct hash seen;
	int ret = target->kind == TARGET_TASKS;

	hash_init(&seen, sizeof(pid_t), 0);
	for (int listing = 0; ret > 0 && listing < MAX_LISTINGS; listing++)
		ret = cover_new_threads(placer, &seen);
	if (ret < 0)
		return ret;
	*result = TAKE(placer);
	return 0;
}

void probe_placer_free(struct probe_placer *placer)
{
	if (!placer)
		return;
	probe_group_unmap(placer->group);
	vec_for_each(fd, &placer->fds) {
		probe_group_forget(placer->group, *fd, false);
		close_fd(fd);
	}
	vec_for_each(fd, &placer->holders) {
		probe_group_forget(placer->group, *fd, true);
		closer_take(placer->closer, *fd, CLOSE_URGENTLY);
	}
	vec_free(&placer->fds);
	vec_free(&placer->holders);
	free(placer);
}

/*
 * A program needs an event that is not inherited. A child's copy would share it, and take it off
 * the probe for everyone when that child exits. It stays on the probe when the thread itself exits.
 */
static int open_holder(struct probe_placer *placer)
{
	__autovec thread_vec threads = {};
	int fd = -ESRCH;

	if (placer->target->kind != TARGET_TASKS)
		return open_event(placer, &placer->attr, -1);
	target_list_threads(placer->target, &threads);
	for (size_t i = 0; fd == -ESRCH && i < threads.len; i++)
		fd = open_event(placer, &placer->attr, threads.at[i].tid);
	return fd;
}

int probe_placer_run(struct probe_placer *placer, int program, pid_t tid)
{
	int fd, ret;

	if (probe_group_removed(placer->group))
		return 0;
	fd = tid ? open_event(placer, &placer->attr, tid) : open_holder(placer);
	if (fd < 0)
		return fd;
	ret = ioctl(fd, PERF_EVENT_IOC_SET_BPF, program) ? -errno : 0;
	vec_push(&placer->holders, fd);
	probe_group_add(placer->group, fd, &placer->attr);
	return ret;
}

bool probe_placer_may_lose_children(const struct probe_placer *placer)
{
	return placer->swappable;
}
