// SPDX-License-Identifier: GPL-2.0-only
#include "core/loaded.h"

#include "core/device_private.h"
#include "target/launch.h"

int prof_dev_list_images(struct prof_dev *dev, pid_t pid, image_vec *images, struct error *err)
{
	struct context *context = to_device(dev)->context;

	if (context->target.on_exec && !context->target.loaded) {
		int r = launch_load(context->launch, err);

		if (r < 0)
			return r;
		context->target.loaded = true;
	}
	machine_want_stacks(dev->machine, dev->options->callchain.inlines);
	return images_list(dev->machine->spaces, pid, images, err);
}
