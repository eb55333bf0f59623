// SPDX-License-Identifier: GPL-2.0-only
/* The findings in 24 lines. */
#include <ctype.h>

#include "findings.h"

#define MAX_LINES 24
/* The title and the advice, with their empty lines. */
#define FIXED_LINES 5
#define TITLE_COLUMNS 33
#define DETAIL_INDENT 10
#define MAX_CAUSE_LINES 5
/* The threads make way for these. */
#define LEAST_DETAIL_LINES 7
#define MAX_THREAD_LINES 3
#define LEAST_PERCENT 0.5
#define LARGE_PERCENT 10
#define MAX_LARGE 3
#define TIME_COLUMNS 8
#define THREAD_COLUMNS 28

struct screen {
	const struct findings *findings;
	struct writer *out;
	size_t columns; /* 0 for a pipe */
	struct writer line;
};

static void shorten(struct writer *line, size_t columns)
{
	const char *text = writer_text(line);

	if (text_columns(text, line->len) <= columns)
		return;
	line->len = MIN(line->len, 4 * columns);
	while (line->len &&
	       (text_columns(text, line->len) + 3 > columns || (text[line->len] & 0xc0) == 0x80))
		line->len--;
	writer_string(line, "...");
}

/* A line that is too long is left to wrap, since any end of it may be what matters. */
static size_t count_rows(const struct screen *screen, const char *text)
{
	size_t count = 0;

	for (const char *end; (end = strchr(text, '\n')); text = end + 1) {
		size_t width = text_columns(text, end - text);

		count += screen->columns && width ? (width - 1) / screen->columns + 1 : 1;
	}
	return count;
}

static void end_line(struct screen *screen)
{
	writer_printf(screen->out, "%s\n", writer_text(&screen->line));
	screen->line.len = 0;
}

static void write_time(u64 ns, struct writer *line)
{
	__cleanup(writer_free) struct writer time = {};
	size_t width;

	write_duration(&time, (double)ns);
	width = time.len - (strstr(writer_text(&time), "µ") != NULL);
	writer_repeat(line, ' ', TIME_COLUMNS - MIN(width, TIME_COLUMNS));
	writer_printf(line, "%s  ", writer_text(&time));
}

static void write_share(struct screen *screen, u64 ns, const char *words)
{
	writer_printf(&screen->line, "%5.1f%%", percent(ns, screen->findings->total_ns));
	write_time(ns, &screen->line);
	writer_string(&screen->line, words);
}

static size_t detail_columns(const struct screen *screen)
{
	return screen->columns > DETAIL_INDENT ? screen->columns - DETAIL_INDENT : screen->columns;
}

/* Writes as many as fit in @room rows, but at least @least, and returns how many rows that took. */
static size_t write_detail_lines(const struct screen *screen, const string_vec *lines, size_t least,
				 size_t room, struct writer *out)
{
	size_t taken = 0;

	for (size_t i = 0; i < lines->len; i++) {
		__autofree char *line = xasprintf("%*s%s\n", DETAIL_INDENT, "", lines->at[i]);

		if (i >= least && taken + count_rows(screen, line) > room)
			break;
		taken += count_rows(screen, line);
		writer_string(out, line);
	}
	return taken;
}

/* Returns how many of the @room rows it took. */
static size_t write_details(struct screen *screen, const struct finding *finding, size_t room)
{
	__cleanup(string_vec_free) string_vec places = {};
	__cleanup(string_vec_free) string_vec others = {};
	size_t taken;

	if (!room)
		return 0;
	room = finding->only_timers ? MIN(room, 2) : room;
	words_others(finding, 2, &others);
	taken = room - MIN(others.len, room - 1);
	words_places(screen->findings, finding, MIN(taken, others.len ? 3 : 4),
		     detail_columns(screen), &places);
	taken = write_detail_lines(screen, &places, 1, taken, screen->out);
	taken += write_detail_lines(screen, &others, 0, room - MIN(taken, room), screen->out);
	return MIN(taken, room);
}

static size_t count_causes(const struct findings *findings, double least_percent)
{
	size_t count = 0;

	while (count < findings->nr_causes && percent(findings->causes[count].durations.total_ns,
						      findings->total_ns) >= least_percent)
		count++;
	return count;
}

/* How many of the first @nr_shown causes get details. Timers do not crowd out the others. */
static size_t count_large(const struct findings *findings, size_t nr_shown)
{
	u64 whole_ns = findings->total_ns;
	size_t count = 0, most = MAX_LARGE;

	for (size_t i = 0; i < nr_shown; i++) {
		const struct finding *finding = &findings->causes[i];

		whole_ns -= finding->only_timers ? finding->timer_ns : 0;
		most += finding->only_timers;
		if (i < most &&
		    (!i || percent(finding->durations.total_ns, whole_ns) >= LARGE_PERCENT))
			count = i + 1;
	}
	return count;
}

/* The details take up to @room rows. */
static void write_causes(struct screen *screen, size_t room)
{
	const struct findings *findings = screen->findings;
	size_t nr_shown = count_causes(findings, LEAST_PERCENT);
	size_t nr_large;
	__cleanup(writer_free) struct writer remark = {};
	u64 rest_ns = findings->total_ns;

	if (findings->nr_causes > MAX_CAUSE_LINES)
		nr_shown = MIN(nr_shown, MAX_CAUSE_LINES - 1);
	nr_large = count_large(findings, nr_shown);
	for (size_t i = 0; i < nr_shown; i++) {
		const struct finding *finding = &findings->causes[i];

		remark.len = 0;
		words_remark(findings, finding, &remark);
		write_share(screen, finding->durations.total_ns, words_cause(finding));
		writer_printf(&screen->line, "%s%s", remark.len ? ": " : "", writer_text(&remark));
		end_line(screen);
		/* Each later one keeps two lines. */
		if (i < nr_large)
			room -= write_details(screen, finding,
					      room - MIN(2 * (nr_large - i - 1), room / 2));
		rest_ns -= finding->durations.total_ns;
	}
	if (percent(rest_ns, findings->total_ns) >= 0.05) {
		write_share(screen, rest_ns, "the rest:");
		for (size_t i = nr_shown; i < findings->nr_causes; i++)
			writer_printf(&screen->line, "%s %s", i > nr_shown ? "," : "",
				      cause_specs[findings->causes[i].cause].name);
		end_line(screen);
	}
}

typedef VEC(struct account) account_vec;

static int compare_totals(const void *left, const void *right)
{
	const struct account *a = left, *b = right;

	return COMPARE(b->total_ns - account_left_out(b), a->total_ns - account_left_out(a));
}

static void sum_by_name(const struct findings *findings, account_vec *sums)
{
	struct account *sum;
	struct hash by_name;

	hash_init(&by_name, COMM_BYTES, sizeof(*sum));
	vec_for_each(each, &findings->accounts) {
		const struct account *account = *each;

		sum = account->idle ? hash_find(&by_name, account->name) :
				      hash_insert(&by_name, account->name);
		if (!sum)
			continue;
		memcpy(sum->name, account->name, COMM_BYTES);
		sum->thread = account->thread;
		sum->nr_threads += account->nr_threads;
		sum->total_ns += account->total_ns;
		for (enum cause cause = 0; cause < NR_CAUSES; cause++) {
			sum->by_cause[cause].total_ns +=
				account->by_cause[cause].total_ns - account->left_out_ns[cause];
			sum->left_out_ns[cause] += account->left_out_ns[cause];
		}
	}
	hash_for_each(sum, &by_name)
		vec_push(sums, *sum);
	vec_sort(sums, compare_totals);
	hash_free(&by_name);
}

static enum cause main_cause(const struct account *account)
{
	enum cause main = CAUSE_RUNNING;

	for (enum cause cause = 0; cause < NR_CAUSES; cause++)
		if (account->by_cause[cause].total_ns > account->by_cause[main].total_ns)
			main = cause;
	return main;
}

/* It uses @sum up. */
static void write_thread(struct screen *screen, struct account *sum)
{
	struct writer *line = &screen->line;
	const char *before = "";
	size_t width;

	write_escaped(line, sum->name, strlen(sum->name));
	if (sum->nr_threads > 1)
		writer_printf(line, " (%llu threads)", (unsigned long long)sum->nr_threads);
	else if (sum->thread.tid)
		writer_printf(line, " (%d)", sum->thread.tid);
	width = text_columns(line->buf, line->len);
	writer_repeat(line, ' ', THREAD_COLUMNS - MIN(width, THREAD_COLUMNS));
	write_time(sum->total_ns, line);
	for (int rank = 0; rank < 3; rank++) {
		enum cause cause = main_cause(sum);
		double share = percent(sum->by_cause[cause].total_ns, sum->total_ns);

		if (share >= 1) {
			writer_printf(line, "%s%.0f%% %s", before, share, cause_specs[cause].name);
			before = ", ";
		}
		sum->by_cause[cause].total_ns = 0;
	}
	if (percent(account_left_out(sum), sum->total_ns) >= 1)
		writer_printf(line, "%s%.0f%% left out", before,
			      percent(account_left_out(sum), sum->total_ns));
	end_line(screen);
}

static void write_threads(struct screen *screen)
{
	__autovec account_vec sums = {};

	sum_by_name(screen->findings, &sums);
	if (sums.len)
		end_line(screen);
	for (size_t i = 0; i < MIN(sums.len, MAX_THREAD_LINES); i++)
		write_thread(screen, &sums.at[i]);
	if (sums.len > MAX_THREAD_LINES) {
		writer_printf(
			&screen->line,
			"and %zu more by name; --export report.html has a lane for each thread",
			sums.len - MAX_THREAD_LINES);
		end_line(screen);
	}
}

static void write_notes(struct screen *screen)
{
	__cleanup(string_vec_free) string_vec notes = {};

	words_notes(screen->findings, detail_columns(screen), &notes);
	if (notes.len)
		end_line(screen);
	vec_for_each(note, &notes)
		writer_printf(screen->out, "%*s%s\n", isalpha(**note) ? 0 : DETAIL_INDENT, "",
			      *note);
}

void findings_write_text(const struct findings *findings, size_t columns, struct writer *out)
{
	__cleanup(writer_free) struct writer notes = {};
	__cleanup(writer_free) struct writer threads = {};
	__cleanup(writer_free) struct writer command = {};
	struct screen screen = { findings, &notes, columns };
	size_t used = FIXED_LINES + MIN(findings->nr_causes, MAX_CAUSE_LINES);
	const char *lead = advice_write(findings, &command);

	write_notes(&screen);
	used += count_rows(&screen, writer_text(&notes));
	screen.out = &threads;
	if (findings->nr_threads > 1)
		write_threads(&screen);
	if (used + count_rows(&screen, writer_text(&threads)) + LEAST_DETAIL_LINES > MAX_LINES)
		threads.len = 0;
	used += count_rows(&screen, writer_text(&threads));

	screen.out = out;
	words_title(findings, &screen.line);
	shorten(&screen.line, MAX(columns / 3, TITLE_COLUMNS));
	writer_string(&screen.line, ": ");
	words_summary(findings, &screen.line);
	end_line(&screen);
	end_line(&screen);
	write_causes(&screen, MAX_LINES - MIN(used, MAX_LINES - 2));
	writer_printf(out, "%s%s\n%s\n  %s\n", writer_text(&notes), writer_text(&threads), lead,
		      writer_text(&command));
	writer_free(&screen.line);
}
