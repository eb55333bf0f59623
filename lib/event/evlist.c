// SPDX-License-Identifier: GPL-2.0-only
#include "event/evlist.h"

#include <sys/ioctl.h>

#include "event/libperf.h"
#include "event/sample_filter.h"

struct evlist *evlist_new(const struct subject *subject)
{
	struct evlist *evlist = NEW(struct evlist);

	evlist->evsels = perf_evlist__new();
	evlist->thread = subject->thread;
	return evlist;
}

void evlist_free(struct evlist *evlist)
{
	perf_evlist__delete(evlist->evsels);
	vec_free(&evlist->descriptors);
	free(evlist);
}

static int set_filter(struct channel *channel, int fd, struct error *err)
{
	struct event *event = channel->event;

	if (event && event->sampling.filter &&
	    ioctl(fd, PERF_EVENT_IOC_SET_BPF, sample_filter_fd(event->sampling.filter)) < 0)
		return event_open_error(event, -errno, err);
	if (!event || !event->filter_text || channel->user_filter)
		return 0;
	if (ioctl(fd, PERF_EVENT_IOC_SET_FILTER,
		  event->filter ? expr_kernel_text(event->filter) : event->filter_text) == 0)
		return 0;
	if (!event->filter)
		return event_filter_error(event, err);
	channel->user_filter = true;
	return 0;
}

int evlist_add(struct evlist *evlist, const struct subject *subject, struct channel *channel,
	       const int *ring_fds, struct error *err)
{
	struct perf_evsel *evsel = perf_evsel__new(&channel->attr);
	struct perf_cpu cpu;
	int r, i;

	perf_evlist__add(evlist->evsels, evsel);
	if (subject->cgroup)
		r = libperf_open(evsel, channel->cpus, subject->cgroup->fd, PERF_FLAG_PID_CGROUP);
	else
		r = libperf_open(evsel, channel->cpus, subject->thread.tid ?: -1, 0);
	if (r == -ENOENT && subject->cgroup)
		return error_system(
			err, r,
			"perf events are not enabled in %s; enabling any controller in the "
			"root's cgroup.subtree_control (echo +pids) enables them too",
			subject->cgroup->path);
	if (r < 0)
		return event_open_error(channel->event, r, err);

	perf_cpu_map__for_each_cpu(cpu, i, channel->cpus) {
		struct descriptor descriptor = { channel, evsel, cpu.cpu, i };
		int fd = libperf_fd(evsel, i);

		r = set_filter(channel, fd, err);
		if (r < 0)
			return r;
		if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring_fds[cpu.cpu]) < 0 ||
		    ioctl(fd, PERF_EVENT_IOC_ID, &descriptor.id) < 0)
			return event_open_error(channel->event, -errno, err);
		vec_push(&evlist->descriptors, descriptor);
	}
	if (!channel->attr.enable_on_exec && perf_evsel__enable(evsel) < 0)
		return event_open_error(channel->event, -errno, err);
	return 0;
}

void evlist_disable(struct evlist *evlist)
{
	perf_evlist__disable(evlist->evsels);
}

void descriptor_read(struct descriptor *descriptor)
{
	struct perf_counts_values counts;

	if (perf_evsel__read(descriptor->evsel, descriptor->cpu_index, 0, &counts) < 0)
		return;
	descriptor->count = counts.val;
	descriptor->lost = counts.lost;
}
