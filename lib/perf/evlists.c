// SPDX-License-Identifier: GPL-2.0-only
#include "perf/evlists.h"

#include <sys/ioctl.h>

#include "perf/closer.h"
#include "perf/counters.h"
#include "perf/libperf.h"
#include "probe/probe_guard.h"
#include "perf/sample_filter.h"
#include "event/event.h"
#include "expr/expr.h"

struct evlist *evlist_new(const struct subject *subject, struct closer *closer)
{
	struct evlist *evlist = NEW(struct evlist);

	evlist->closer = closer;
	evlist->evsels = perf_evlist__new();
	evlist->thread = subject->thread;
	return evlist;
}

void evlist_free(struct evlist *evlist)
{
	vec_for_each(descriptor, &evlist->descriptors) {
		const struct channel *channel = descriptor->channel;

		if (descriptor->counters)
			counter_set_free(descriptor->counters);
		probe_group_forget(probe_group_of(channel->event),
				   libperf_fd(descriptor->evsel, descriptor->cpu_index),
				   channel->attr.type != PERF_TYPE_TRACEPOINT);
		/* A user's next command may be to remove the probe, which must be free by then. */
		if (channel->event && channel->event->kind != EVENT_SAMPLED &&
		    !event_is_users_kprobe(channel->event))
			closer_close_event(
				evlist->closer,
				libperf_take_fd(descriptor->evsel, descriptor->cpu_index),
				&channel->attr, event_is_uprobe(channel->event));
	}
	perf_evlist__delete(evlist->evsels);
	vec_free(&evlist->descriptors);
	free(evlist);
}

static bool kernel_takes_filter(const struct event *event, int fd)
{
	return ioctl(fd, PERF_EVENT_IOC_SET_FILTER,
		     event->filter ? expr_kernel_text(event->filter) : event->filter_text) == 0;
}

int event_require_kernel_filter(struct event *event, int fd, struct error *err)
{
	if (event->kernel_filter && kernel_takes_filter(event, fd))
		return 0;
	if (!event->filter)
		return event_filter_error(event, err);
	return error_usage(
		err,
		"the counter of %s is in the kernel, which cannot apply the filter '%s'; "
		"compare fields with constants, or use stat",
		event->full_name, event->filter_text);
}

static int set_filter(struct channel *channel, int fd, struct error *err)
{
	struct event *event = channel->event;

	if (event && event->sampling.filter &&
	    ioctl(fd, PERF_EVENT_IOC_SET_BPF, sample_filter_fd(event->sampling.filter)) < 0)
		return event_open_error(event, -errno, err);
	if (channel->has_own_program && ioctl(fd, PERF_EVENT_IOC_SET_BPF, channel->announcer) < 0)
		return event_open_error(event, -errno, err);
	if (!event || !event->filter_text)
		return 0;
	if (event->reads_count)
		return event_require_kernel_filter(event, fd, err);
	if (channel->user_filter || kernel_takes_filter(event, fd))
		return 0;
	if (!event->filter)
		return event_filter_error(event, err);
	channel->user_filter = true;
	return 0;
}

static const struct perf_cpu_map *cpus_of(const struct subject *subject,
					  const struct channel *channel)
{
	return subject->cpus ?: channel->cpus;
}

/* Some processors sample an event only in the group of another, which merely counts. */
static int open_channel(struct evlist *evlist, const struct subject *subject,
			struct channel *channel, struct perf_evsel *evsel)
{
	const struct encoding *helper = channel->event ? &channel->event->sampling.helper : NULL;
	struct perf_evsel *leader = NULL;
	int r = 0;

	if (helper && helper->config) {
		leader = perf_evsel__new(&(struct perf_event_attr){
			.size = sizeof(struct perf_event_attr),
			.type = helper->type,
			.config = helper->config,
			.inherit = channel->attr.inherit,
			.exclude_kernel = channel->attr.exclude_kernel,
			.use_clockid = channel->attr.use_clockid,
			.clockid = channel->attr.clockid,
		});
		perf_evlist__add(evlist->evsels, leader);
		r = libperf_open(leader, cpus_of(subject, channel), subject_pid(subject),
				 subject_flags(subject));
	}
	return r     ?:
		       libperf_open_under(leader, evsel, cpus_of(subject, channel),
					  subject_pid(subject), subject_flags(subject));
}

/* Following this link takes the same right over a task as perf does without CAP_PERFMON. */
static bool is_off_limits(struct thread thread)
{
	__autofree char *link = xasprintf("/proc/%d/cwd", thread.tid);
	char first;

	return thread.tid && readlink(link, &first, 1) < 0 && errno == EACCES;
}

int evlist_add(struct evlist *evlist, const struct subject *subject, struct channel *channel,
	       const int *ring_fds, struct error *err)
{
	struct probe_group *group = probe_group_of(channel->event);
	struct perf_evsel *evsel;
	struct perf_cpu cpu;
	int r, i;

	if (probe_group_removed(group))
		return 0;
	evsel = perf_evsel__new(&channel->attr);
	perf_evlist__add(evlist->evsels, evsel);
	r = open_channel(evlist, subject, channel, evsel);
	if (r == -ENOENT && subject->cgroup)
		return error_system(
			err, r,
			"perf events are not enabled in %s; enabling any controller in the "
			"root's cgroup.subtree_control (echo +pids) enables them too",
			subject->cgroup->path);
	if (r == -EACCES && !(channel->event && channel->event->probe) &&
	    is_off_limits(subject->thread))
		return error_system(
			err, r,
			"process %d is another user's, or is privileged; to watch it, run kscope with sudo or CAP_PERFMON",
			subject->thread.pid);
	if (r < 0)
		return event_open_error(channel->event, r, err);

	perf_cpu_map__for_each_cpu(cpu, i, cpus_of(subject, channel)) {
		struct descriptor descriptor = { channel, evsel, cpu.cpu, i };
		int fd = libperf_fd(evsel, i);

		r = set_filter(channel, fd, err);
		if (r < 0)
			return r;
		if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring_fds[cpu.cpu]) < 0 ||
		    ioctl(fd, PERF_EVENT_IOC_ID, &descriptor.id) < 0)
			return event_open_error(channel->event, -errno, err);
		if (channel->event && channel->event->sampling.counters)
			r = counter_set_open(subject, &descriptor, &descriptor.counters, err);
		if (r < 0)
			return r;
		if (channel->event && channel->event->sampling.adopt)
			r = channel->event->sampling.adopt(channel->event->sampling.owner, fd,
							   cpu.cpu);
		if (r < 0)
			return event_open_error(channel->event, r, err);
		vec_push(&evlist->descriptors, descriptor);
		probe_group_add(group, fd, &channel->attr);
	}
	if (channel->event && channel->event->pulled)
		return 0;
	if (!channel->attr.enable_on_exec && perf_evsel__enable(evsel) < 0 &&
	    !probe_group_removed(group))
		return event_open_error(channel->event, -errno, err);
	return 0;
}

void evlist_disable(struct evlist *evlist)
{
	perf_evlist__disable(evlist->evsels);
	vec_for_each(descriptor, &evlist->descriptors)
		if (descriptor->counters)
			counter_set_disable(descriptor->counters);
}

void descriptor_read(struct descriptor *descriptor)
{
	struct perf_counts_values counts;

	if (descriptor->counters) {
		descriptor->lost = counter_set_read(descriptor->counters);
		return;
	}
	if (perf_evsel__read(descriptor->evsel, descriptor->cpu_index, 0, &counts) < 0) {
		probe_group_last_reading(probe_group_of(descriptor->channel->event),
					 libperf_fd(descriptor->evsel, descriptor->cpu_index),
					 &descriptor->count, &descriptor->lost);
		return;
	}
	descriptor->count = counts.val;
	descriptor->lost = counts.lost;
}
