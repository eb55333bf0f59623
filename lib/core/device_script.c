// SPDX-License-Identifier: GPL-2.0-only
#include <kscope/script.h>
#include "core/device_private.h"

const event_vec *prof_dev_listed(struct prof_dev *dev)
{
	return &to_device(dev)->listed;
}

const struct event *prof_dev_listing(struct prof_dev *dev, const struct sample *sample)
{
	const struct device *device = to_device(dev), *source = to_device(sample->origin);
	size_t place = 0;

	while (source->parent != device)
		source = source->parent;
	/* Sources are made in the order of their entries. */
	vec_for_each(event, &device->listed)
		if ((*event)->kind == EVENT_PROFILER && device->children.at[place++] == source)
			return *event;
	return sample->event;
}
