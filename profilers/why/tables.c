// SPDX-License-Identifier: GPL-2.0-only
/* The findings as the tables of JSON output. */
#include "findings.h"

static void add_time_columns(struct report *report)
{
	report_column(report, VALUE_COLUMN(COLUMN_DURATION, "total_ns"));
	report_column(report, VALUE_COLUMN(COLUMN_SHARE, "share"));
}

static void add_time(struct report *report, u64 ns, u64 whole_ns)
{
	report_unsigned(report, ns);
	report_unsigned(report, (u64)(percent(ns, whole_ns) * 1e7 + 0.5));
}

static void add_stays_columns(struct report *report)
{
	add_time_columns(report);
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "count"));
	report_column(report, VALUE_COLUMN(COLUMN_DURATION, "max_ns"));
}

static void add_stays(struct report *report, const struct stays *stays, u64 whole_ns)
{
	add_time(report, stays->total_ns, whole_ns);
	report_unsigned(report, stays->count);
	report_unsigned(report, stays->max_ns);
}

static void report_causes(const struct findings *findings, struct report *report)
{
	report_column(report, KEY_COLUMN(COLUMN_TEXT, "cause"));
	add_stays_columns(report);
	report_column(report, VALUE_COLUMN(COLUMN_DURATION_HIST, "hist"));
	for (size_t i = 0; i < findings->nr_causes; i++) {
		const struct finding *finding = &findings->causes[i];
		u64 counts[REPORT_HIST_BUCKETS] = {};

		for (int bits = 0; bits < LENGTH_BITS; bits++)
			counts[REPORT_HIST_ZERO + bits] = finding->stays.lengths[bits];
		report_text(report, cause_specs[finding->cause].name);
		add_stays(report, &finding->stays, findings->total_ns);
		report_hist(report, counts);
	}
}

static void report_modes(const struct findings *findings, struct report *report)
{
	u64 running_ns = findings->user_ns + findings->kernel_ns;

	report_table(report, "modes", NULL);
	report_column(report, KEY_COLUMN(COLUMN_TEXT, "mode"));
	add_time_columns(report);
	if (!running_ns)
		return;
	report_text(report, "user");
	add_time(report, findings->user_ns, running_ns);
	report_text(report, "kernel");
	add_time(report, findings->kernel_ns, running_ns);
}

static void report_threads(const struct ledger *ledger, struct report *report)
{
	report_table(report, "threads", NULL);
	report_column(report, KEY_COLUMN(COLUMN_INTEGER, "tid"));
	report_column(report, KEY_COLUMN(COLUMN_TEXT, "comm"));
	report_column(report, KEY_COLUMN(COLUMN_TEXT, "cause"));
	report_column(report, LABEL_COLUMN(COLUMN_INTEGER, "pid"));
	report_column(report, LABEL_COLUMN(COLUMN_TEXT, "role"));
	add_stays_columns(report);
	vec_for_each(each, &ledger->accounts) {
		const struct account *account = *each;

		for (enum cause cause = 0; cause < NR_CAUSES; cause++) {
			if (!account->by_cause[cause].total_ns)
				continue;
			report_signed(report, account->thread.tid);
			report_text(report, account->name);
			report_text(report, cause_specs[cause].name);
			report_signed(report, account->thread.pid);
			report_text(report, account->outside ? "waker" :
					    account->idle    ? "idle" :
							       "active");
			add_stays(report, &account->by_cause[cause], account->total_ns);
		}
	}
}

static void report_places(const struct findings *findings, struct report *report)
{
	const struct ledger *ledger = findings->ledger;
	__cleanup(writer_free) struct writer text = {};
	struct place place = {};

	report_table(report, "places", NULL);
	report_column(report, KEY_COLUMN(COLUMN_TEXT, "cause"));
	report_column(report, KEY_COLUMN(COLUMN_TEXT, "place"));
	report_column(report, LABEL_COLUMN(COLUMN_TEXT, "syscall"));
	add_time_columns(report);
	for (size_t i = 0; i < findings->nr_causes; i++) {
		const struct finding *finding = &findings->causes[i];

		vec_for_each(clue, &finding->places) {
			const struct entry_key *key = entry_key(ledger, clue->entry);

			text.len = 0;
			place_read(&place, ledger, clue->entry);
			place_write(&place, key, 1, &text);
			report_text(report, cause_specs[finding->cause].name);
			report_text(report, writer_text(&text));
			report_text(report, place.call);
			add_time(report, clue->total_ns, finding->stays.total_ns);
			report_stack(report, ledger->dev->machine->stacks, key->stack);
		}
	}
	vec_free(&place.frames);
}

static void report_others(const struct findings *findings, struct report *report)
{
	report_table(report, "wakers", NULL);
	report_column(report, KEY_COLUMN(COLUMN_TEXT, "cause"));
	report_column(report, KEY_COLUMN(COLUMN_TEXT, "comm"));
	report_column(report, LABEL_COLUMN(COLUMN_INTEGER, "tid"));
	add_time_columns(report);
	for (size_t i = 0; i < findings->nr_causes; i++) {
		const struct finding *finding = &findings->causes[i];

		vec_for_each(clue, &finding->others) {
			pid_t other = entry_key(findings->ledger, clue->entry)->other;

			report_text(report, cause_specs[finding->cause].name);
			report_text(report, other > 0 ? clue->entry->other_name :
					    other     ? "[interrupt]" :
							"[none]");
			report_signed(report, MAX(other, 0));
			add_time(report, clue->total_ns, finding->stays.total_ns);
		}
	}
}

void findings_report(const struct findings *findings, struct report *report)
{
	report_causes(findings, report);
	report_modes(findings, report);
	report_threads(findings->ledger, report);
	report_places(findings, report);
	report_others(findings, report);
}
