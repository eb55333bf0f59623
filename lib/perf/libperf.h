/* SPDX-License-Identifier: GPL-2.0-only */
/* What kscope needs from libperf beyond its public interface. */
#pragma once

#include <perf/evlist.h>
#include <perf/evsel.h>

#include <kscope/target.h>

struct perf_event_header;
struct perf_mmap;

/*
 * perf_evsel__open() for one @pid, with perf_event_open()'s @flags and close-on-exec. With NULL
 * for @cpus, the one descriptor follows @pid to any CPU. perf_evsel__close() undoes it.
 */
int libperf_open(struct perf_evsel *evsel, const struct perf_cpu_map *cpus, pid_t pid,
		 unsigned long flags);
/* Likewise, in the group of @leader, which is open on the same CPUs. It may be NULL. */
int libperf_open_under(struct perf_evsel *leader, struct perf_evsel *evsel,
		       const struct perf_cpu_map *cpus, pid_t pid, unsigned long flags);
/* One descriptor, outside any evsel. */
int libperf_open_one(struct perf_event_attr *attr, pid_t pid, int cpu, int leader_fd,
		     unsigned long flags);
int libperf_fd(struct perf_evsel *evsel, int cpu_index);
/* Leaves the descriptor to the caller. */
int libperf_take_fd(struct perf_evsel *evsel, int cpu_index);
/* Opens the event on this thread, and closes it again. */
int libperf_try(struct perf_event_attr *attr);

/* Maps the ring of @fd; @size_bytes is a power of two. Returns the first data page in @data. */
int libperf_map(int fd, size_t size_bytes, struct perf_mmap **map, const char **data);
void libperf_unmap(struct perf_mmap *map);

/* Positions count the bytes ever written to the ring. */
u64 libperf_head(struct perf_mmap *map);
/* The record at @position, copied if it wraps around the end. */
const struct perf_event_header *libperf_record(struct perf_mmap *map, u64 position);
/* Lets the kernel overwrite everything before @position. */
void libperf_release(struct perf_mmap *map, u64 position);
