// SPDX-License-Identifier: GPL-2.0-only
/* Collects each interval's sheet, and chooses the form to write it in. */
#include "report/report.h"

#include "report/metrics.h"
#include "report/screen.h"

struct report {
	struct output *output;
	const char *name;
	u64 interval;
	struct sheet sheet;

	bool hides_tables;
	bool wants_screen, has_screen;
	u64 earlier_events; /* before the current sheet */
	/* The latest earlier sheet that had rows, and how many hits they hold. */
	struct sheet kept;
	u64 kept_hits;
};

struct report *report_new(struct output *output, const char *name)
{
	struct report *report = NEW(struct report);

	report->output = output;
	report->name = name;
	return report;
}

void report_free(struct report *report)
{
	if (!report)
		return;
	sheet_free(&report->sheet);
	sheet_free(&report->kept);
	free(report);
}

void report_column(struct report *report, struct column column)
{
	sheet_add_column(&report->sheet, column);
}

void report_show_events(struct report *report)
{
	report->sheet.show_events = true;
}

void report_limit(struct report *report, size_t rows)
{
	report->sheet.limit = rows;
}

void report_mark_verbose(struct report *report)
{
	report->sheet.hidden |=
		report->output->format == FORMAT_TEXT && report->output->verbosity <= 0;
}

void report_hide_tables(struct report *report)
{
	report->sheet.hidden = report->hides_tables = report->output->format == FORMAT_TEXT;
}

void report_footnote(struct report *report, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	writer_vprintf(&report->sheet.notes, format, args);
	va_end(args);
	writer_char(&report->sheet.notes, '\n');
}

bool report_is_last(const struct report *report)
{
	return report->sheet.period.last;
}

void report_integer(struct report *report, u64 bits, bool is_signed)
{
	vec_push(&report->sheet.cells, (struct cell){ .number = bits, .is_signed = is_signed });
}

void report_text(struct report *report, const char *text)
{
	struct sheet *sheet = &report->sheet;
	struct cell cell = { .is_null = true };

	if (text) {
		cell = (struct cell){ .at = sheet->texts.len, .len = strlen(text) };
		writer_bytes(&sheet->texts, text, cell.len);
	}
	vec_push(&sheet->cells, cell);
}

void report_missing(struct report *report, const char *why)
{
	report_text(report, why);
	vec_last(&report->sheet.cells)->is_null = true;
}

void report_series(struct report *report, const u64 *counts, size_t len)
{
	struct sheet *sheet = &report->sheet;

	vec_push(&sheet->cells, (struct cell){ .at = sheet->counts.len, .len = len });
	for (size_t i = 0; i < len; i++)
		vec_push(&sheet->counts, counts[i]);
}

void report_stack(struct report *report, struct stacks *stacks, stack_id stack)
{
	report->sheet.stacks = stacks;
	vec_last(&report->sheet.cells)->stack = stack;
}

static void drop_last_row(struct report *report)
{
	report->sheet.cells.len -= report->sheet.columns.len;
}

void report_hide_row(struct report *report)
{
	if (report->output->format == FORMAT_TEXT)
		drop_last_row(report);
}

void report_mark_total(struct report *report)
{
	if (report->output->format == FORMAT_JSON || report->output->metrics)
		drop_last_row(report);
}

static void hold_stacks(const struct sheet *sheet)
{
	if (sheet->stacks)
		vec_for_each(cell, &sheet->cells)
			stacks_hold(sheet->stacks, cell->stack);
}

void report_hold_stacks(const struct report *report)
{
	hold_stacks(&report->sheet);
	hold_stacks(&report->kept);
}

void report_hist(struct report *report, const u64 counts[REPORT_HIST_BUCKETS])
{
	sheet_add_hist(&report->sheet, counts);
}

static u64 current_hits(const struct report *report)
{
	return report->sheet.period.events - report->earlier_events;
}

void report_begin(struct report *report, const struct report_period *period)
{
	u64 hits = current_hits(report);

	if (report->output->metrics)
		metrics_begin(report->output->metrics, report, monotonic_ns());
	report->earlier_events += hits;
	if (report->has_screen && report->sheet.rows.len) {
		sheet_free(&report->kept);
		report->kept = report->sheet;
		report->kept_hits = hits;
	} else {
		sheet_free(&report->sheet);
	}
	report->sheet = (struct sheet){ period->wall_ns, *period };
}

/* What stays on the screen at exit should not be the few rows of a partial interval. */
static const struct sheet *sheet_to_show(struct report *report)
{
	if (!report->sheet.period.last || !report->kept.rows.len ||
	    2 * current_hits(report) >= report->kept_hits)
		return &report->sheet;
	report->kept.period = report->sheet.period;
	return &report->kept;
}

static bool draw(struct report *report)
{
	/* A run with only one report has nothing to replace, so that is shown whole. */
	if (!report->wants_screen || (report->sheet.period.last && !report->has_screen))
		return false;
	report->has_screen = screen_draw(report->output, sheet_to_show(report), report->has_screen);
	return report->has_screen;
}

void report_use_screen(struct report *report)
{
	report->wants_screen = true;
	if (screen_is_free(report->output))
		writer_printf(&report->output->results, "%s is counting; %sCtrl-C ends it\n",
			      report->name, report->output->has_keyboard ? "q or " : "");
}

static void write_table(struct report *report)
{
	struct output *output = report->output;
	struct sheet *sheet = &report->sheet;

	if (sheet->hidden)
		return;
	sheet_sort(sheet);
	if (output->metrics && !sheet->text_only)
		metrics_add(output->metrics, report, report->name, sheet);
	if (sheet->limit)
		sheet->rows.len = MIN(sheet->rows.len, sheet->limit);
	if (output->format == FORMAT_JSON)
		sheet_write_json(sheet, sheet->name ?: report->name, report->interval,
				 &output->results);
	else if (!draw(report))
		sheet_write_text(sheet, output->columns, &output->results);
}

void report_table(struct report *report, const char *name, const char *caption)
{
	struct sheet *sheet = &report->sheet;
	struct sheet next = { sheet->wall_ns, sheet->period };

	write_table(report);
	next.continues = sheet->continues || sheet->rows.len;
	next.name = name ? xstrdup(name) : NULL;
	next.text_only = !name;
	next.hidden = report->hides_tables || (!name && report->output->format == FORMAT_JSON);
	next.caption = caption ? xstrdup(caption) : NULL;
	sheet_free(sheet);
	*sheet = next;
}

void report_end(struct report *report)
{
	write_table(report);
	report->hides_tables = false;
	report->interval++;
}

void report_redraw(struct report *report)
{
	if (report->has_screen)
		draw(report);
}
