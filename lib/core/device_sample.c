// SPDX-License-Identifier: GPL-2.0-only
/* The path of a sample through a device: filter, plan, profiler or parent, exec=, -N. */
#include "core/device_private.h"

#include <inttypes.h>

#include "aggregate/ring_engine.h"
#include "base/text.h"
#include "core/perfeval.h"
#include "event/printer.h"

/* Leaves a JSON object open. */
static inline void begin_event(struct device *device, const struct sample *sample)
{
	struct printer **printer = &device->printers[sample->event->index];
	struct output *output = device->dev.output;

	if (unlikely(!*printer))
		*printer = printer_new(sample->event, device->dev.machine);
	if (output->format == FORMAT_JSON)
		printer_json_open(*printer, sample, &output->results);
	else
		printer_text(*printer, sample,
			     event_clock_wall(&device->context->clock, sample->time_ns),
			     &output->results);
}

static inline void end_event(struct output *output)
{
	if (output->format == FORMAT_JSON)
		writer_bytes(&output->results, "}\n", 2);
	writer_flush_if_full(&output->results);
}

void prof_dev_print_event(struct prof_dev *dev, const struct sample *sample)
{
	begin_event(to_device(dev), sample);
	end_event(dev->output);
}

void prof_dev_print_result(struct prof_dev *dev, const struct sample *sample, struct expr *expr)
{
	struct writer *out = &dev->output->results;
	bool json = dev->output->format == FORMAT_JSON;
	enum expr_kind kind = expr_kind(expr);
	struct expr_value value;

	begin_event(to_device(dev), sample);
	if (prof_dev_eval(dev, expr, sample, &value)) {
		writer_string(out, json ? ",\"result\":" : "result: ");
		if (kind == EXPR_TEXT)
			(json ? write_json_string : write_escaped)(out, value.text, value.text_len);
		else if (!json)
			writer_printf(out, "0x%" PRIx64, value.number);
		else if (kind == EXPR_SIGNED)
			writer_s64(out, value.number);
		else
			writer_u64(out, value.number);
		writer_string(out, json ? "" : "\n");
	} else if (!json) {
		writer_printf(out, "no result: %s\n", expr_fault(expr));
	}
	end_event(dev->output);
}

void prof_dev_print(struct prof_dev *dev, const struct sample *sample)
{
	sample->origin->monitor->print(sample->origin, sample);
}

bool prof_dev_eval(struct prof_dev *dev, struct expr *expr, const struct sample *sample,
		   struct expr_value *value)
{
	struct device *device = to_device(dev);

	if (likely(expr_eval(expr, &sample->input, value) >= 0))
		return true;
	if (!device->faults++)
		device->first_fault = xasprintf("%s in %s", expr_fault(expr), expr_text(expr));
	return false;
}

/* Gives the sample to the profiler or, from a source, to its parent. */
static void deliver(struct device *device, const struct sample *sample)
{
	struct prof_dev *dev = &device->dev;

	if (unlikely(device->state != DEVICE_ACTIVE))
		return;
	if (device->parent)
		deliver(device->parent, sample);
	else if (dev->monitor->sample)
		dev->monitor->sample(dev, sample);

	if (unlikely(++device->delivered == (u64)dev->options->max_events)) {
		device->state = DEVICE_EXIT;
		device->finished = "max-events";
	}
}

static void take_sample(void *arg, struct sample *sample, bool unfiltered)
{
	struct device *device = arg;
	struct prof_dev *dev = &device->dev;
	struct event *event = sample->event;
	struct expr_value value;

	if (unlikely(device->state != DEVICE_ACTIVE))
		return;
	sample->origin = dev;
	if (unlikely(device->perfeval))
		perfeval_count(device->perfeval, sample);
	if (unfiltered && (!prof_dev_eval(dev, event->filter, sample, &value) || !value.number))
		return;

	if (device->ring_engine) {
		ring_engine_add(device->ring_engine, sample, 1);
		if (unlikely(dev->output->verbosity >= VERBOSE_EVENTS))
			prof_dev_print_event(dev, sample);
	}
	deliver(device, sample);
	if (unlikely(event->exec)) {
		prof_dev_eval(dev, event->exec, sample, &value);
		writer_flush_if_full(dev->output->text);
	}
}

static void take_count(void *arg, const struct sample *sample, u64 hits)
{
	struct device *device = arg;

	ring_engine_add(device->ring_engine, sample, hits);
}

static void take_loss(void *arg, const struct loss *loss)
{
	for (struct device *device = arg; device; device = device->parent)
		if (device->state == DEVICE_ACTIVE && device->dev.monitor->lost)
			device->dev.monitor->lost(&device->dev, loss);
}

struct capture_hooks device_capture_hooks(struct device *device)
{
	return (struct capture_hooks){ take_sample, take_count, take_loss, device };
}
