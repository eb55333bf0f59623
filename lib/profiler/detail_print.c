// SPDX-License-Identifier: GPL-2.0-only
#include <kscope/detail.h>
#include <kscope/monitor.h>

#define OFFSET_COLUMNS 11

static const char *const change_names[] = {
	[TASK_WOKEN] = "wakeup",      [TASK_MIGRATED] = "migrate",  [TASK_RUNNING] = "running",
	[TASK_PREEMPTED] = "preempt", [TASK_SLEEPING] = "sleeping", [TASK_WAITING] = "waiting",
	[TASK_EXITED] = "exit",
};

void detail_printer_free(struct detail_printer *printer)
{
	writer_free(&printer->margin);
	writer_free(&printer->suffix);
}

static void write_time(struct writer *out, const char *before, u64 ns)
{
	writer_string(out, before);
	write_microseconds(out, ns);
	writer_string(out, " us");
}

/* "|   +123.456 us [running] ", as wide as the wall time that it replaces. */
static void write_margin(struct writer *out, s64 offset_ns, enum task_change change)
{
	static const char *const units[] = { " us ", " ms ", " s  " };
	size_t line = out->len, unit = 0, len;
	u64 magnitude = llabs(offset_ns);

	for (; magnitude >= NSEC_PER_SEC && unit + 1 < ARRAY_SIZE(units); unit++)
		magnitude /= 1000;
	writer_char(out, offset_ns < 0 ? '-' : '+');
	write_microseconds(out, magnitude);
	len = out->len - line;
	writer_repeat(out, ' ', 1 + OFFSET_COLUMNS - MIN(len, OFFSET_COLUMNS));
	memmove(out->buf + out->len - len, out->buf + line, len);
	memset(out->buf + line, ' ', out->len - line - len);
	out->buf[line] = '|';
	writer_string(out, units[unit]);
	if (change) {
		writer_char(out, '[');
		writer_string(out, change_names[change]);
		writer_char(out, ']');
	}
	writer_repeat(out, ' ', WALL_TIME_LEN - MIN(out->len - line, WALL_TIME_LEN));
}

static s64 offset_of(const struct outlier *outlier, u64 time_ns)
{
	return time_ns - outlier->start->time_ns;
}

static void print_sample_text(struct detail_printer *printer, const struct outlier *outlier,
			      const struct detail_line *line)
{
	bool inner = line->kind == LINE_EVENT;

	if (inner)
		write_margin(&printer->margin, offset_of(outlier, line->time_ns), line->change);
	if (line->ran_ns) {
		write_time(&printer->suffix, " (ran ", line->ran_ns);
		writer_char(&printer->suffix, ')');
	}
	prof_dev_print_annotated(printer->dev, line->sample,
				 &(struct annotation){ inner ? printer->margin.buf : NULL,
						       writer_text(&printer->suffix) });
}

static void write_note_text(const struct outlier *outlier, const struct detail_line *line,
			    struct writer *out)
{
	write_margin(out, offset_of(outlier, line->time_ns), TASK_UNCHANGED);
	writer_string(out, " ... ");
	if (line->kind == LINE_HIDDEN) {
		writer_u64(out, line->count);
		writer_string(out, " hidden");
	} else if (line->kind == LINE_LOSS) {
		writer_string(out, "events were lost on CPU ");
		writer_s64(out, line->cpu);
		write_time(out, " for ", line->to_ns - line->time_ns);
	} else if (line->kind == LINE_DROPPED) {
		write_time(out, "the full history has dropped the next ",
			   line->to_ns - line->time_ns);
	} else {
		writer_string(out, "events were lost from here on, maybe the end too");
	}
	writer_char(out, '\n');
}

static void print_text(struct detail_printer *printer, const struct outlier *outlier,
		       const struct detail_line *line)
{
	struct writer *out = &printer->dev->output->results;

	if (line->sample) {
		print_sample_text(printer, outlier, line);
	} else if (line->kind == LINE_OPENING) {
		write_time(out, outlier->end ? "delay " : "delay >= ",
			   offset_of(outlier, outlier->end_ns));
		if (printer->before_ns)
			write_time(out, "\n-Previous ", printer->before_ns);
		writer_char(out, '\n');
	} else if (line->kind == LINE_CLOSING) {
		if (outlier->after_ns) {
			write_time(out, "+After ", outlier->after_ns);
			writer_char(out, '\n');
		}
		writer_char(out, '\n');
	} else {
		write_note_text(outlier, line, out);
	}
}

static void write_number(struct writer *out, const char *opening, s64 number)
{
	writer_string(out, opening);
	writer_s64(out, number);
}

static void write_word(struct writer *out, const char *opening, const char *word)
{
	writer_string(out, opening);
	writer_char(out, '"');
	writer_string(out, word);
	writer_char(out, '"');
}

static void write_place_json(const struct outlier *outlier, const struct detail_line *line,
			     struct writer *out)
{
	static const char *const parts[] = { "before", "between", "after" };

	write_number(out, ",\"outlier\":", outlier->number);
	write_word(out, ",\"part\":",
		   line->kind == LINE_START ? "start" :
		   line->kind == LINE_END   ? "end" :
					      parts[line->part]);
	write_number(out, ",\"offset_ns\":", offset_of(outlier, line->time_ns));
	if (line->change)
		write_word(out, ",\"task\":", change_names[line->change]);
	if (line->ran_ns)
		write_number(out, ",\"ran_ns\":", line->ran_ns);
}

static void write_opening_json(const struct outlier *outlier, struct writer *out)
{
	write_number(out,
		     outlier->end ? "{\"type\":\"pair\",\"delay_ns\":" :
				    "{\"type\":\"unpaired\",\"age_ns\":",
		     offset_of(outlier, outlier->end_ns));
	write_number(out, ",\"outlier\":", outlier->number);
	if (outlier->after_ns)
		write_number(out, ",\"after_ns\":", outlier->after_ns);
	writer_string(out, "}\n");
}

static void write_note_json(const struct outlier *outlier, const struct detail_line *line,
			    struct writer *out)
{
	if (line->kind == LINE_HIDDEN)
		write_number(out, "{\"type\":\"hidden\",\"count\":", line->count);
	else if (line->kind == LINE_LOSS)
		write_number(out, "{\"type\":\"loss\",\"cpu\":", line->cpu);
	else
		writer_string(out, "{\"type\":\"dropped\"");
	if (line->kind != LINE_HIDDEN)
		write_number(out, ",\"duration_ns\":", line->to_ns - line->time_ns);
	write_place_json(outlier, line, out);
	writer_string(out, "}\n");
}

static void print_json(struct detail_printer *printer, const struct outlier *outlier,
		       const struct detail_line *line)
{
	struct writer *out = &printer->dev->output->results;

	if (line->sample) {
		write_place_json(outlier, line, &printer->suffix);
		prof_dev_print_annotated(
			printer->dev, line->sample,
			&(struct annotation){ .suffix = writer_text(&printer->suffix) });
	} else if (line->kind == LINE_OPENING) {
		write_opening_json(outlier, out);
	} else if (line->kind != LINE_CLOSING && line->kind != LINE_END) {
		write_note_json(outlier, line, out);
	}
}

void detail_print(struct detail_printer *printer, const struct outlier *outlier,
		  const struct detail_line *line)
{
	printer->margin.len = printer->suffix.len = 0;
	if (printer->dev->output->format == FORMAT_JSON)
		print_json(printer, outlier, line);
	else
		print_text(printer, outlier, line);
}
