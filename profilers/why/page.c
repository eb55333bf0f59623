// SPDX-License-Identifier: GPL-2.0-only
/* The findings as the account of an .html export. */
#include <inttypes.h>

#include "findings.h"

#define MAX_ACTIVE_LANES 200
#define MAX_IDLE_LANES 4
#define PAGE_DETAILS 3
#define LEAST_EXPLAINED_PERCENT 5

/* Writes "@name":"@text", and empties @text. */
static void write_member(const char *name, struct writer *text, struct writer *out)
{
	writer_printf(out, "\"%s\":", name);
	write_json_string(out, writer_text(text), text->len);
	writer_char(out, ',');
	text->len = 0;
}

/* Ends a list in which each item was followed by a comma. */
static void end_list(char bracket, struct writer *out)
{
	out->len -= out->buf[out->len - 1] == ',';
	writer_char(out, bracket);
}

static void write_strings(const string_vec *strings, struct writer *out)
{
	vec_for_each(string, strings) {
		write_json_string(out, *string, strlen(*string));
		writer_char(out, ',');
	}
}

static void write_cause(const struct findings *findings, const struct finding *finding,
			struct writer *out)
{
	__cleanup(string_vec_free) string_vec details = {};
	__cleanup(writer_free) struct writer remark = {};

	writer_printf(out, "{\"name\":\"%s\",\"words\":\"%s\",\"total_ns\":%" PRIu64 ",",
		      cause_specs[finding->cause].name, words_cause(finding),
		      finding->durations.total_ns);
	words_remark(findings, finding, &remark);
	write_member("remark", &remark, out);
	if (percent(finding->durations.total_ns, findings->total_ns) >= LEAST_EXPLAINED_PERCENT) {
		words_places(findings, finding, PAGE_DETAILS, 0, &details);
		words_others(finding, PAGE_DETAILS, &details);
	}
	writer_string(out, "\"details\":[");
	write_strings(&details, out);
	end_list(']', out);
	writer_string(out, ",\"lengths\":[");
	for (int bits = 0; bits < LENGTH_BITS; bits++)
		writer_printf(out, "%" PRIu64 ",", finding->durations.lengths[bits]);
	end_list(']', out);
	writer_string(out, "},");
}

static void write_lane(const struct ledger *ledger, const struct account *account,
		       struct writer *out)
{
	__cleanup(writer_free) struct writer name = {};

	writer_printf(out, "{\"tid\":%d,\"idle\":%d,", account->thread.tid, account->idle);
	write_escaped(&name, account->name, strlen(account->name));
	write_member("name", &name, out);
	writer_string(out, "\"steps\":[");
	for (u64 step = (ledger->first_ns - ledger->start_ns) / ledger->step_ns;
	     step < LANE_STEPS && ledger->start_ns + step * ledger->step_ns < ledger->last_ns;
	     step++) {
		writer_char(out, '{');
		for (enum cause cause = 0; cause < NR_CAUSES; cause++) {
			double part =
				1000.0 * account->lane->ns[step][cause] / (double)ledger->step_ns;

			if (part >= 1)
				writer_printf(out, "\"%s\":%.0f,", cause_specs[cause].name, part);
		}
		end_list('}', out);
		writer_char(out, ',');
	}
	end_list(']', out);
	writer_string(out, "},");
}

static void write_lanes(const struct findings *findings, struct writer *out)
{
	u64 counts[2] = {};

	writer_string(out, "\"threads\":[");
	vec_for_each(each, &findings->accounts) {
		const struct account *account = *each;

		if (!account->lane ||
		    counts[account->idle] == (account->idle ? MAX_IDLE_LANES : MAX_ACTIVE_LANES))
			continue;
		write_lane(findings->ledger, account, out);
		counts[account->idle]++;
	}
	end_list(']', out);
	writer_printf(out, ",\"more_threads\":%" PRIu64,
		      findings->nr_threads - counts[0] - counts[1]);
}

void findings_fill_page(const struct findings *findings, struct html_page *page)
{
	const struct ledger *ledger = findings->ledger;
	__cleanup(writer_free) struct writer text = {};
	__cleanup(string_vec_free) string_vec notes = {};
	size_t unwatched = ledger->dev->target->unwatched.len;
	struct writer *out = &page->account;

	writer_printf(out, "{\"wall_ns\":%" PRIu64 ",\"step_ns\":%" PRIu64 ",",
		      ledger->last_ns - ledger->first_ns, ledger->step_ns);
	words_title(findings, &text);
	write_member("title", &text, out);
	words_summary(findings, &text);
	write_member("summary", &text, out);
	writer_printf(out, "\"lead\":\"%s\",", advice_write(findings, &text));
	write_member("advice", &text, out);
	/* The text leaves this to the warning at the start of the run. */
	if (unwatched)
		vec_push(&notes, xasprintf("Not watched: %zu child process%s from before the run",
					   unwatched, unwatched == 1 ? "" : "es"));
	words_notes(findings, 0, &notes);
	writer_string(out, "\"notes\":[");
	write_strings(&notes, out);
	end_list(']', out);
	writer_string(out, ",\"causes\":[");
	for (size_t i = 0; i < findings->nr_causes; i++)
		write_cause(findings, &findings->causes[i], out);
	end_list(']', out);
	writer_char(out, ',');
	write_lanes(findings, out);
	writer_char(out, '}');

	vec_for_each(account, &findings->accounts)
		if ((*account)->idle)
			vec_push(&page->idle_tids, (*account)->thread.tid);
	vec_sort(&page->idle_tids, compare_pids);
}
