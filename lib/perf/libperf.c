// SPDX-License-Identifier: GPL-2.0-only
/*
 * The only file that includes libperf's internal headers. Its public open takes no flags and hides
 * the descriptors, which rules out cgroups, filters and sharing a ring.
 */
#include "perf/libperf.h"

#include <limits.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <internal/evsel.h>
#include <internal/mmap.h>
#include <internal/xyarray.h>
#include <perf/core.h>
#include <perf/event.h>
#include <perf/mmap.h>

static int *fd_at(struct perf_evsel *evsel, int cpu_index)
{
	return xyarray__entry(evsel->fd, cpu_index, 0);
}

int libperf_open_one(struct perf_event_attr *attr, pid_t pid, int cpu, int leader_fd,
		     unsigned long flags)
{
	int fd = syscall(SYS_perf_event_open, attr, pid, cpu, leader_fd,
			 flags | PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

int libperf_open_under(struct perf_evsel *leader, struct perf_evsel *evsel,
		       const struct perf_cpu_map *cpus, pid_t pid, unsigned long flags)
{
	int nr_cpus = cpus ? perf_cpu_map__nr(cpus) : 1;

	if (perf_evsel__alloc_fd(evsel, nr_cpus, 1) < 0)
		return -ENOMEM;
	for (int i = 0; i < nr_cpus; i++) {
		int cpu = cpus ? perf_cpu_map__cpu(cpus, i).cpu : -1;
		int fd = libperf_open_one(&evsel->attr, pid, cpu, leader ? *fd_at(leader, i) : -1,
					  flags);

		if (fd < 0)
			return fd;
		*fd_at(evsel, i) = fd;
	}
	return 0;
}

int libperf_open(struct perf_evsel *evsel, const struct perf_cpu_map *cpus, pid_t pid,
		 unsigned long flags)
{
	return libperf_open_under(NULL, evsel, cpus, pid, flags);
}

int libperf_fd(struct perf_evsel *evsel, int cpu_index)
{
	return *fd_at(evsel, cpu_index);
}

int libperf_take_fd(struct perf_evsel *evsel, int cpu_index)
{
	return TAKE_FD(*fd_at(evsel, cpu_index));
}

int libperf_try(struct perf_event_attr *attr)
{
	struct perf_evsel *evsel = perf_evsel__new(attr);
	int r = libperf_open(evsel, NULL, 0, 0);

	perf_evsel__close(evsel);
	perf_evsel__delete(evsel);
	return r;
}

int libperf_map(int fd, size_t size_bytes, struct perf_mmap **map, const char **data)
{
	struct perf_mmap_param param = { PROT_READ | PROT_WRITE, size_bytes - 1 };
	__autofree struct perf_mmap *new = NEW(struct perf_mmap);

	/* libperf keeps distances within a ring in an int. Large pages make -m reach that far. */
	if (size_bytes > INT_MAX)
		return -ENOMEM;
	libperf_init(NULL); /* it learns the page size here */
	perf_mmap__init(new, NULL, false, NULL);
	if (perf_mmap__mmap(new, &param, fd, (struct perf_cpu){ -1 }) < 0)
		return -errno;
	/* With a single reference, libperf would unmap the ring as soon as it is empty. */
	refcount_set(&new->refcnt, 2);
	*data = (const char *)new->base + getpagesize();
	*map = TAKE(new);
	return 0;
}

void libperf_unmap(struct perf_mmap *map)
{
	perf_mmap__munmap(map);
	free(map);
}

u64 libperf_head(struct perf_mmap *map)
{
	return perf_mmap__read_head(map);
}

const struct perf_event_header *libperf_record(struct perf_mmap *map, u64 position)
{
	map->start = position;
	return (const struct perf_event_header *)perf_mmap__read_event(map);
}

void libperf_release(struct perf_mmap *map, u64 position)
{
	map->prev = position;
	perf_mmap__consume(map);
}
