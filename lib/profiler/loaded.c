// SPDX-License-Identifier: GPL-2.0-only
#include "core/device_private.h"
#include "source/recording/recorder.h"
#include "symbol/images.h"
#include "target/launch.h"
#include "target/target.h"

int prof_dev_load_command(struct prof_dev *dev, struct error *err)
{
	struct context *context = to_device(dev)->context;

	if (context->target.on_exec && !context->target.loaded) {
		int r = launch_load(context->launch, err);

		if (r < 0)
			return r;
		context->target.loaded = true;
	}
	return 0;
}

int prof_dev_list_images(struct prof_dev *dev, pid_t pid, image_vec *images, struct error *err)
{
	int r = prof_dev_load_command(dev, err);

	if (r < 0)
		return r;
	machine_want_stacks(dev->machine, dev->options->callchain.inlines);
	return images_list(dev->machine->spaces, pid, images, err);
}

void prof_dev_follow_programs(struct prof_dev *dev, program_loaded_fn *loaded)
{
	struct device *device = to_device(dev);
	const struct target *target = &device->context->target;

	if (target->on_exec && target_inherits(target) && !device->parent)
		device->program_loaded = loaded;
}

bool device_follows_programs(const struct device *device)
{
	return device->program_loaded;
}

bool device_program_loaded(struct device *device, pid_t pid)
{
	context_drain(device->context);
	return device->state == DEVICE_ACTIVE && device->program_loaded(&device->dev, pid);
}

int prof_dev_open_late(struct prof_dev *dev, struct event *event, pid_t pid, struct error *err)
{
	struct device *device = to_device(dev);
	struct recorder *recorder = device->context->recorder;
	/* Number 0 went to an event that was there at the start. */
	int r = recorder && !event->recorded_as ?
			recorder_add_event(recorder, device->number, event, err) :
			0;

	return r ?: capture_add_late(device->capture, event, pid, err);
}

void prof_dev_watch_all_threads(struct prof_dev *dev)
{
	struct target *target = &to_device(dev)->context->target;
	__autovec thread_vec threads = {};

	target_list_threads(target, &threads);
	vec_for_each(thread, &threads)
		if (!pid_vec_has(&target->pids, thread->pid))
			vec_push(&target->pids, thread->pid);
	target->tids.len = 0;
	target->follow = true;
}
