// SPDX-License-Identifier: GPL-2.0-only
/* The tracing data: a copy of the files in tracefs that describe the recorded tracepoints. */
#include "source/perf_data/perf_data.h"

#define MAGIC "\x17\x08\x44tracing"
#define FORMAT_MAX_BYTES (60 * 1024)

/* The number that follows @key in @line, or 0. */
static unsigned long number_after(const char *line, const char *key)
{
	const char *found = strstr(line, key);

	return found ? strtoul(found + strlen(key), NULL, 10) : 0;
}

/* From lines such as "field:unsigned long args[6]; offset:16; size:48; signed:0;". */
static void find_numbers(struct file_event *event)
{
	__autofree char *copy = xstrdup(event->format);
	char *rest = copy;

	for (char *line; (line = strsep(&rest, "\n")) && !skip_prefix(line, "print fmt");) {
		unsigned long offset = number_after(line, "offset:");
		unsigned long size = number_after(line, "\tsize:");
		bool is_array = strchr(line, '[') && !strstr(line, "_loc ");
		unsigned long count = is_array ? number_after(line, "[") : 1;

		if (!count || size > UINT16_MAX || offset > UINT16_MAX || strstr(line, ":char "))
			continue;
		size /= count;
		if (size == 2 || size == 4 || size == 8)
			vec_push(&event->swapped_fields, { offset, size, count });
	}
}

void perf_tracing_swap(const struct file_event *event, char *record, size_t size)
{
	size_t done = 0;

	vec_for_each(field, &event->swapped_fields) {
		if (field->offset < done ||
		    field->offset + (size_t)field->size * field->count > size)
			continue;
		done = field->offset;
		for (unsigned int i = 0; i < field->count; i++, done += field->size) {
			for (char *low = record + done, *high = low + field->size - 1;
			     low < high;) {
				char byte = *low;

				*low++ = *high;
				*high-- = byte;
			}
		}
	}
}

static void take_format(struct perf_data *file, const char *system, struct bytes bytes)
{
	__autofree char *text = xstrndup(bytes.at, bytes_left(&bytes));
	const char *name = skip_prefix(text, "name: ");
	u64 id = number_after(text, "\nID: ");

	if (!name || !id || bytes_left(&bytes) > FORMAT_MAX_BYTES)
		return;
	vec_for_each(event, &file->events) {
		if (event->attr.type != PERF_TYPE_TRACEPOINT || event->attr.config != id ||
		    event->format)
			continue;
		event->tracepoint =
			xasprintf("%.255s:%.*s", system, (int)MIN(strcspn(name, "\n"), 255), name);
		event->format = xstrdup(text);
		if (file->swapped)
			find_numbers(event);
	}
}

static void take_system(struct perf_data *file, const char *system, struct bytes *bytes)
{
	for (u32 count = bytes_u32(bytes); count && !bytes->overran; count--)
		take_format(file, system, bytes_part(bytes, bytes_u64(bytes)));
}

int perf_tracing_read(struct perf_data *file, struct bytes bytes, struct error *err)
{
	const char *magic = bytes_take(&bytes, strlen(MAGIC));
	struct bytes strings;

	if (!magic || memcmp(magic, MAGIC, strlen(MAGIC)) != 0)
		return input_damaged(err, "its tracing data does not begin as that should");
	/* The version; then the byte order, and the sizes of a long and of a page. */
	bytes_text(&bytes);
	bytes_take(&bytes, 2 + sizeof(u32));
	/* header_page and header_event describe ftrace's own ring. */
	for (int i = 0; i < 2; i++) {
		bytes_text(&bytes);
		bytes_take(&bytes, bytes_u64(&bytes));
	}
	take_system(file, "ftrace", &bytes);
	for (u32 count = bytes_u32(&bytes); count && !bytes.overran; count--)
		take_system(file, bytes_text(&bytes), &bytes);
	if (bytes.overran)
		return input_damaged(err, "a format overruns its tracing data");
	/* kallsyms, which perf now leaves empty; then printk_formats. */
	bytes_take(&bytes, bytes_u32(&bytes));
	strings = bytes_part(&bytes, bytes_u32(&bytes));
	if (!file->input->stored.strings)
		file->input->stored.strings = xstrndup(strings.at, bytes_left(&strings));
	return 0;
}
