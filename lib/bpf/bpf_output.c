// SPDX-License-Identifier: GPL-2.0-only
#include "bpf/bpf_output.h"

#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>

#include "perf/libperf.h"
#include "perf/ring.h"

void bpf_output_select(struct perf_event_attr *attr)
{
	attr->type = PERF_TYPE_SOFTWARE;
	attr->config = PERF_COUNT_SW_BPF_OUTPUT;
	attr->config1 = attr->config2 = 0;
	attr->freq = false;
	attr->sample_period = 1;
}

int bpf_output_connect(int map, u32 slot, int fd)
{
	return bpf_map_update_elem(map, &slot, &fd, BPF_ANY);
}

void bpf_output_describe(struct perf_event_attr *attr, bool monotonic)
{
	ring_init_attr(attr, monotonic);
	bpf_output_select(attr);
	attr->sample_type |= PERF_SAMPLE_RAW;
	attr->disabled = false;
}

int bpf_output_open(struct perf_event_attr *attr, const struct ring *ring, int map, u64 *id)
{
	int fd = libperf_open_one(attr, -1, ring->cpu, -1, 0), ret;

	if (fd < 0)
		return fd;
	if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) < 0 ||
	    ioctl(fd, PERF_EVENT_IOC_ID, id) < 0)
		ret = -errno;
	else
		ret = bpf_output_connect(map, ring->cpu, fd);
	if (ret < 0)
		close(fd);
	return ret < 0 ? ret : fd;
}
