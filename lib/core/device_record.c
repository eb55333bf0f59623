// SPDX-License-Identifier: GPL-2.0-only
/* A tree of devices, as a recording needs to know it. */
#include "core/device_private.h"

#include "source/recording/recorder.h"

int device_record_events(struct device *device, struct error *err)
{
	struct recorder *recorder = device->context->recorder;
	int r = 0;

	recorder_add_device(recorder, device->dev.monitor->name, device_period_ns(device));
	if (device->captured.len && event_only_counts(*vec_last(&device->captured)))
		return error_usage(
			err,
			"%s only counts here, so it has no events to record; keep its output with -o",
			device->dev.monitor->name);
	for (size_t i = 0; r == 0 && i < device->dev.events.len; i++)
		r = recorder_add_event(recorder, device->number, device->dev.events.at[i], err);
	if (r == 0 && device->intervals.waits)
		r = recorder_add_event(recorder, device->number, device->intervals.event, err);
	for (size_t i = 0; r == 0 && i < device->children.len; i++)
		r = device_record_events(device->children.at[i], err);
	return r;
}

void device_record_threads(struct device *device, thread_vec *threads)
{
	struct context *context = device->context;
	struct machine *machine = context->machine;

	machine_in_initial_pid_namespace(machine);
	machine_list_threads(machine, threads);
	vec_for_each(thread, threads)
		recorder_add_change(context->recorder,
				    &(struct task_change){
					    CHANGE_PRESENT, .task = *thread,
					    .name = comms_get(machine->comms, thread->tid, -1) });
}

void device_record_loss(struct device *device, const struct loss *loss, u64 total)
{
	if (!device->context->recorder || (!loss && total == device->lost_recorded))
		return;
	recorder_add_loss(device->context->recorder, device->number, loss,
			  total - device->lost_recorded);
	device->lost_recorded = total;
}

void device_record_stop(struct device *device, const char *reason)
{
	const struct context *context = device->context;

	recorder_add_tick(context->recorder,
			  &(struct tick){ TICK_STOP, .time_ns = device->stopped_ns, .text = reason,
					  .text_len = strlen(reason) });
}
