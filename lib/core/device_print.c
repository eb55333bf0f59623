// SPDX-License-Identifier: GPL-2.0-only
/* Where a sample goes once its profiler wants it shown: a line, a JSON object, the exports. */
#include "core/device_private.h"

#include <inttypes.h>

#include "event/print/printer.h"
#include "export/perfetto/perfetto.h"
#include "export/profile.h"
#include "stack/print.h"

void prof_dev_export(struct prof_dev *dev, struct profile_sample *sample)
{
	struct exporting *exporting = to_device(dev)->context->exporting;

	if (unlikely(dev->is_source) && !to_device(dev)->shown)
		return;
	if (exporting->trace)
		perfetto_add_stack(exporting->trace, sample);
	if (!exporting->profile && !exporting->excerpts.len)
		return;
	sample->comm = sample->comm ?: comms_get(dev->machine->comms, sample->tid, -1);
	if (exporting->profile)
		profile_add(exporting->profile, sample);
	vec_for_each(excerpt, &exporting->excerpts)
		profile_add(*excerpt, sample);
}

bool prof_dev_exporting(struct prof_dev *dev)
{
	return to_device(dev)->context->has_exports && !dev->is_source;
}

void prof_dev_export_hit(struct prof_dev *dev, const struct sample *sample)
{
	u64 period_ns = dev->profile.period_ns;
	/* The periods of a file's counter may vary. */
	u64 counted = sample->event->sampling.counter ? sample->period : 0;

	prof_dev_export(dev, &(struct profile_sample){
				     .time_ns = sample->time_ns,
				     .pid = sample->pid,
				     .tid = sample->tid,
				     .stack = sample->stack,
				     .count = 1,
				     .value = period_ns ?: counted,
				     .cpu_ns = period_ns,
				     .cpu = sample->cpu,
			     });
}

/* Leaves a JSON object open. */
static inline void begin_event(struct device *device, const struct sample *sample,
			       const struct event_field *fields)
{
	struct output *output = device->dev.output;
	u64 wall_ns = event_clock_wall(&device->context->clock, sample->time_ns);
	struct printer **printer = &device->printers[sample->event->index];
	bool json = output->format == FORMAT_JSON;
	struct sample shown;

	if (unlikely(sample->pulled || sample->unpinned ||
		     event_clock_converts(&device->context->clock))) {
		shown = *sample;
		shown.time_ns = prof_dev_stamp(&device->dev, sample);
		shown.cpu = sample->unpinned ? -1 : sample->cpu;
		wall_ns = sample->pulled ? sample->sent_wall_ns : wall_ns;
		sample = &shown;
	}
	if (unlikely(!*printer))
		*printer = printer_new(sample->event, device->dev.machine);
	if (unlikely(fields))
		printer_given(*printer, sample, wall_ns, fields, json, &output->results);
	else if (json)
		printer_json_open(*printer, sample, &output->results);
	else
		printer_text(*printer, sample, wall_ns, &output->results);
}

static inline void end_event(struct device *device, const struct sample *sample)
{
	struct stacks *stacks = device->dev.machine->stacks;
	struct output *output = device->dev.output;

	if (output->format == FORMAT_JSON) {
		if (unlikely(sample->stack))
			stack_write_json(stacks, sample->stack, &output->results);
		writer_bytes(&output->results, "}\n", 2);
	} else if (unlikely(sample->stack) && !device->context->has_exports) {
		stack_write_text(stacks, sample->stack, &output->results);
	}
	writer_flush_if_full(&output->results);
}

static void print_annotated(struct device *device, const struct sample *sample,
			    const struct event_field *fields, const struct annotation *annotation)
{
	struct writer *out = &device->dev.output->results;
	size_t line = out->len;

	begin_event(device, sample, fields);
	if (device->dev.output->format == FORMAT_JSON) {
		writer_string(out, annotation->suffix);
		end_event(device, sample);
		return;
	}
	out->len--;
	writer_string(out, annotation->suffix);
	writer_char(out, '\n');
	if (annotation->margin)
		memcpy(out->buf + line, annotation->margin, WALL_TIME_LEN);
	if (annotation->no_wall_time) {
		out->len -= WALL_TIME_LEN + 1;
		memmove(out->buf + line, out->buf + line + WALL_TIME_LEN + 1, out->len - line);
	}
	line = out->len;
	if (sample->stack && !device->context->has_exports)
		stack_write_text(device->dev.machine->stacks, sample->stack, out);
	for (; annotation->margin && line < out->len; line++)
		if (out->buf[line - 1] == '\n')
			out->buf[line] = annotation->margin[0];
	writer_flush_if_full(out);
}

/* Returns false if the source is to print the sample itself, as it does those of its report. */
static bool leave_to_parent(struct device *source, struct handed handed)
{
	if (source->shown || source->context->annotation)
		return false;
	if (source->dev.picks_events)
		device_hand_over(source, handed);
	return source->dev.picks_events || source->muted;
}

void prof_dev_print_fields(struct prof_dev *dev, const struct sample *sample,
			   const struct event_field *fields)
{
	struct device *device = to_device(dev);

	if (unlikely(dev->is_source) && leave_to_parent(device, (struct handed){ sample, fields }))
		return;
	if (unlikely(device->context->annotation)) {
		print_annotated(device, sample, fields, device->context->annotation);
		return;
	}
	if (unlikely(device->context->exporting->trace))
		prof_dev_trace_event(dev, sample);
	if (unlikely(event_has_stack(sample->event)) && !dev->exports_itself)
		prof_dev_export_hit(dev, sample);
	if (unlikely(device->context->lines_unwanted) && !dev->exports_itself)
		return;
	begin_event(device, sample, fields);
	end_event(device, sample);
}

void prof_dev_print_event(struct prof_dev *dev, const struct sample *sample)
{
	prof_dev_print_fields(dev, sample, NULL);
}

static void write_result(struct expr *expr, const struct expr_value *value, bool json,
			 struct writer *out)
{
	writer_string(out, json ? ",\"result\":" : "result: ");
	if (expr_kind(expr) == EXPR_TEXT)
		(json ? write_json_string : write_escaped)(out, value->text, value->text_len);
	else if (!json)
		writer_printf(out, "0x%" PRIx64, value->number);
	else if (expr_kind(expr) == EXPR_SIGNED)
		writer_s64(out, value->number);
	else
		writer_u64(out, value->number);
	writer_string(out, json ? "" : "\n");
}

void prof_dev_print_result(struct prof_dev *dev, const struct sample *sample, struct expr *expr)
{
	bool json = dev->output->format == FORMAT_JSON;
	struct expr_value value;

	if (dev->is_source &&
	    leave_to_parent(to_device(dev), (struct handed){ sample, .result = expr }))
		return;
	prof_dev_trace_event(dev, sample);
	if (event_has_stack(sample->event))
		prof_dev_export_hit(dev, sample);
	begin_event(to_device(dev), sample, NULL);
	if (prof_dev_eval(dev, expr, sample, &value))
		write_result(expr, &value, json, &dev->output->results);
	else if (!json)
		writer_printf(&dev->output->results, "no result: %s\n", expr_fault(expr));
	end_event(to_device(dev), sample);
}

/* What a source worked out for a line is gone by the time that a copy of the sample is printed. */
static void print_for_parent(struct device *source, const struct sample *sample)
{
	const struct event_field bare[] = { { "ip", "ip 0x", sample->ip, .hex = true }, {} };
	const struct sample *handed = source->handed.sample;
	bool fresh = handed && handed->event == sample->event && handed->time_ns == sample->time_ns;
	struct prof_dev *dev = &source->dev;

	source->shown = true;
	if (fresh && source->handed.result && !source->context->annotation)
		prof_dev_print_result(dev, sample, source->handed.result);
	else if (fresh && source->handed.fields)
		prof_dev_print_fields(dev, sample, source->handed.fields);
	else if (dev->monitor->print)
		dev->monitor->print(dev, sample);
	else
		prof_dev_print_fields(dev, sample, sample->event->format ? NULL : bare);
	source->shown = false;
}

void prof_dev_print(struct prof_dev *dev, const struct sample *sample)
{
	if (likely(sample->origin == dev))
		prof_dev_print_event(dev, sample);
	else if (!dev->is_source || !leave_to_parent(to_device(dev), (struct handed){ sample }))
		print_for_parent(to_device(sample->origin), sample);
}

void prof_dev_print_annotated(struct prof_dev *dev, const struct sample *sample,
			      const struct annotation *annotation)
{
	struct context *context = to_device(dev)->context;

	context->annotation = annotation;
	prof_dev_print(dev, sample);
	context->annotation = NULL;
}
