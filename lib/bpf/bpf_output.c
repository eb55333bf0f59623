// SPDX-License-Identifier: GPL-2.0-only
#include "bpf/bpf_output.h"

#include <bpf/bpf.h>
#include <linux/perf_event.h>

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
