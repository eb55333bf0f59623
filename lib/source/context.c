// SPDX-License-Identifier: GPL-2.0-only
#include "source/context.h"

#include "source/recording/recorder.h"

void context_gap(struct context *context, const char *format, ...)
{
	__cleanup(writer_free) struct writer text = {};
	size_t told = context->output->gaps.len;
	va_list args;

	va_start(args, format);
	writer_vprintf(&text, format, args);
	va_end(args);
	output_gap(context->output, "%s", writer_text(&text));
	if (context->recorder && context->output->gaps.len > told)
		recorder_add_gap(context->recorder, writer_text(&text));
}
