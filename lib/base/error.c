// SPDX-License-Identifier: GPL-2.0-only
#include <kscope/base.h>

/* How much of a long text is shown on each side of the caret. */
#define CONTEXT_BYTES 100

static void replace_text(struct error *err, struct writer *text)
{
	writer_text(text);
	free(err->text);
	err->text = text->buf;
}

void error_clear(struct error *err)
{
	free(err->text);
	*err = (struct error){};
}

void error_set(struct error *err, int status, const char *format, ...)
{
	struct writer text = {};
	va_list args;

	va_start(args, format);
	writer_vprintf(&text, format, args);
	va_end(args);
	replace_text(err, &text);
	err->status = status;
}

void error_prefix(struct error *err, const char *format, ...)
{
	struct writer text = {};
	va_list args;

	va_start(args, format);
	writer_vprintf(&text, format, args);
	va_end(args);
	writer_printf(&text, ": %s", err->text ?: "");
	replace_text(err, &text);
}

void error_append(struct error *err, const char *format, ...)
{
	struct writer text = {};
	va_list args;

	writer_string(&text, err->text ?: "");
	va_start(args, format);
	writer_vprintf(&text, format, args);
	va_end(args);
	replace_text(err, &text);
}

void error_point_at(struct error *err, const char *text, size_t offset, size_t len)
{
	__cleanup(writer_free) struct writer lines = {};
	size_t size = strlen(text), from, column;

	offset = MIN(offset, size);
	len = MIN(MIN(len, size - offset), CONTEXT_BYTES);
	from = offset - MIN(offset, CONTEXT_BYTES);

	writer_string(&lines, from ? "  ..." : "  ");
	write_escaped(&lines, text + from, offset - from);
	column = text_columns(lines.buf, lines.len);
	write_escaped(&lines, text + offset, MIN(size - offset, CONTEXT_BYTES));
	writer_string(&lines, size - offset > CONTEXT_BYTES ? "...\n" : "\n");
	writer_repeat(&lines, ' ', column);
	writer_char(&lines, '^');
	writer_repeat(&lines, '~', MAX(text_columns(text + offset, len), 1) - 1);
	error_append(err, "\n%s", writer_text(&lines));
}
