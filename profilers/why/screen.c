// SPDX-License-Identifier: GPL-2.0-only
/* The findings in 24 lines. */
#include "findings.h"

#define DEFAULT_COLUMNS 100
#define MAX_CAUSE_LINES 5
#define MAX_CLUE_LINES 9
#define MAX_THREAD_LINES 3
#define LEAST_PERCENT 0.5
#define LARGE_PERCENT 10
#define TIME_COLUMNS 8
#define THREAD_COLUMNS 28

struct screen {
	const struct findings *findings;
	struct writer *out;
	size_t columns;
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

static void end_line(struct screen *screen)
{
	shorten(&screen->line, screen->columns);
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

static void write_lines(struct screen *screen, const string_vec *lines, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		writer_printf(&screen->line, "%10s%s", "", lines->at[i]);
		end_line(screen);
	}
}

/* Returns how many of the @room lines it took. */
static size_t write_clues(struct screen *screen, const struct finding *finding, size_t room)
{
	__cleanup(string_vec_free) string_vec places = {};
	__cleanup(string_vec_free) string_vec others = {};
	size_t nr_places, nr_others;

	words_clues(screen->findings, finding, finding->others.len ? 2 : 4, &places, &others);
	nr_others = MIN(others.len, room - (places.len && room));
	nr_places = MIN(places.len, room - nr_others);
	write_lines(screen, &places, nr_places);
	write_lines(screen, &others, nr_others);
	return nr_places + nr_others;
}

static size_t count_causes(const struct findings *findings, double least_percent)
{
	size_t count = 0;

	while (count < findings->nr_causes &&
	       percent(findings->causes[count].stays.total_ns, findings->total_ns) >= least_percent)
		count++;
	return count;
}

static void write_causes(struct screen *screen)
{
	const struct findings *findings = screen->findings;
	size_t nr_shown = count_causes(findings, LEAST_PERCENT), room = MAX_CLUE_LINES;
	size_t nr_large = MIN(MAX(count_causes(findings, LARGE_PERCENT), 1), 3);
	__cleanup(writer_free) struct writer remark = {};
	u64 rest_ns = findings->total_ns;

	if (findings->nr_causes > MAX_CAUSE_LINES)
		nr_shown = MIN(nr_shown, MAX_CAUSE_LINES - 1);
	for (size_t i = 0; i < nr_shown; i++) {
		const struct finding *finding = &findings->causes[i];

		remark.len = 0;
		words_remark(findings, finding, &remark);
		write_share(screen, finding->stays.total_ns, cause_specs[finding->cause].words);
		writer_printf(&screen->line, "%s%s", remark.len ? ": " : "", writer_text(&remark));
		end_line(screen);
		/* Each later one keeps two lines. */
		if (i < nr_large)
			room -= write_clues(screen, finding, room - 2 * (nr_large - i - 1));
		rest_ns -= finding->stays.total_ns;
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

static int compare_totals(const void *a, const void *b)
{
	return COMPARE(((const struct account *)b)->total_ns,
		       ((const struct account *)a)->total_ns);
}

static void sum_by_name(const struct findings *findings, account_vec *sums)
{
	struct account *sum;
	struct hash by_name;

	hash_init(&by_name, COMM_BYTES, sizeof(*sum));
	vec_for_each(each, &findings->accounts) {
		const struct account *account = *each;

		if (account->idle)
			break;
		sum = hash_insert(&by_name, account->name);
		memcpy(sum->name, account->name, COMM_BYTES);
		sum->thread = account->thread;
		sum->nr_threads += account->nr_threads;
		sum->total_ns += account->total_ns;
		for (enum cause cause = 0; cause < NR_CAUSES; cause++)
			sum->by_cause[cause].total_ns += account->by_cause[cause].total_ns;
	}
	hash_for_each(sum, &by_name)
		vec_push(sums, *sum);
	vec_sort(sums, compare_totals);
	hash_free(&by_name);
}

/* It uses @sum up. */
static void write_thread(struct screen *screen, struct account *sum)
{
	struct writer *line = &screen->line;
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
		enum cause cause = account_main_cause(sum);
		double share = percent(sum->by_cause[cause].total_ns, sum->total_ns);

		if (share >= 1)
			writer_printf(line, "%s%.0f%% %s", rank ? ", " : "", share,
				      cause_specs[cause].name);
		sum->by_cause[cause].total_ns = 0;
	}
	end_line(screen);
}

static void write_threads(struct screen *screen)
{
	__autovec account_vec sums = {};

	sum_by_name(screen->findings, &sums);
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

void findings_write_text(const struct findings *findings, struct output *output)
{
	struct screen screen = { findings, &output->results, output->columns ?: DEFAULT_COLUMNS };

	words_title(findings, &screen.line);
	shorten(&screen.line, screen.columns / 3);
	writer_string(&screen.line, ": ");
	words_summary(findings, &screen.line);
	end_line(&screen);
	end_line(&screen);
	write_causes(&screen);
	if (findings->nr_threads > 1)
		write_threads(&screen);
	writer_string(screen.out, "\nTo dig into the largest:\n  ");
	words_advice(findings, screen.out);
	writer_char(screen.out, '\n');
	writer_free(&screen.line);
}
