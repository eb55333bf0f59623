// SPDX-License-Identifier: GPL-2.0-only
#include "profiler/receive.h"

#include "core/device_private.h"

int prof_dev_receive(struct prof_dev *dev, struct bpf_output output, struct uplink **uplink,
		     struct error *err)
{
	const struct uplink_request request = { .outputs = { output }, .origin = dev };

	return uplink_new(to_device(dev)->context, &request, uplink, err);
}
