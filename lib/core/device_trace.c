// SPDX-License-Identifier: GPL-2.0-only
#include "core/device_private.h"
#include "export/perfetto/perfetto.h"
#include "source/recording/recorder.h"

void prof_dev_plan_trace(struct prof_dev *dev, struct perfetto_window window)
{
	struct context *context = to_device(dev)->context;

	/* The perf clock drifts from BOOTTIME, so it would have to be corrected in steps. */
	event_clock_use_monotonic(&context->clock);
	context->exporting->window = window;
	if (context->recorder && window.span_ns)
		recorder_keep_last(context->recorder, window.span_ns, window.max_bytes);
}

struct perfetto *prof_dev_trace(struct prof_dev *dev)
{
	return to_device(dev)->context->exporting->trace;
}

void prof_dev_trace_event(struct prof_dev *dev, const struct sample *sample)
{
	struct device *device = to_device(dev);
	struct exporting *exporting = device->context->exporting;

	if (!exporting->trace)
		return;
	if (likely(sample->record))
		perfetto_add_event(exporting->trace, sample);
	if (unlikely(perfetto_failed(exporting->trace)))
		context_stop(device->context, "error");
}

void prof_dev_trace_loss(struct prof_dev *dev, const struct loss *loss)
{
	struct device *device = to_device(dev);

	if (prof_dev_trace(dev))
		perfetto_add_loss(prof_dev_trace(dev), loss, device->parent ? 0 : loss->cpu_total);
}

void prof_dev_drain(struct prof_dev *dev)
{
	context_drain(to_device(dev)->context);
}

void prof_dev_snapshot(struct prof_dev *dev, u64 end_ns)
{
	__cleanup(string_vec_free) string_vec written = {};
	__autoerror struct error err = {};

	if (to_device(dev)->context->recorder)
		recorder_save_last(to_device(dev)->context->recorder, end_ns);
	if (prof_dev_trace(dev) &&
	    perfetto_snapshot(prof_dev_trace(dev), end_ns, &written, &err) < 0)
		prof_dev_fail(dev, &err);
	output_files(dev->output, &written);
}
