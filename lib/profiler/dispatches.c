// SPDX-License-Identifier: GPL-2.0-only
/* Brings sched_ext's dispatches into a device's trace, in time order with its samples. */
#include "core/device_private.h"
#include "sched/bpf_dsq.h"
#include "source/live/uplink.h"

struct dispatches {
	struct bpf_dsq *queues;
	struct uplink *uplink;
};

int dispatches_watch(struct prof_dev *dev, struct dispatches **result, struct error *err)
{
	struct uplink_request request = { .origin = dev };
	struct dispatches *dispatches;
	struct bpf_dsq *queues;
	struct uplink *uplink;
	int r = bpf_dsq_open(&queues, err);

	if (r < 0)
		return r;
	request.outputs[0] = bpf_dsq_output(queues, prof_dev_trace(dev));
	r = uplink_new(to_device(dev)->context, &request, &uplink, err);
	if (r < 0) {
		bpf_dsq_free(queues);
		return r;
	}
	*result = dispatches = NEW(struct dispatches);
	*dispatches = (struct dispatches){ queues, uplink };
	return 0;
}

u64 dispatches_end(struct dispatches *dispatches)
{
	u64 dropped;

	if (!dispatches)
		return 0;
	uplink_free(dispatches->uplink);
	dropped = bpf_dsq_dropped(dispatches->queues);
	bpf_dsq_free(dispatches->queues);
	free(dispatches);
	return dropped;
}
