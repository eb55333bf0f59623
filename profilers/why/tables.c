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

static void add_duration_columns(struct report *report)
{
	add_time_columns(report);
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "count"));
	report_column(report, VALUE_COLUMN(COLUMN_DURATION, "max_ns"));
}

static void add_durations(struct report *report, const struct durations *durations, u64 whole_ns)
{
	add_time(report, durations->total_ns, whole_ns);
	report_unsigned(report, durations->count);
	report_unsigned(report, durations->max_ns);
}

static void report_causes(const struct findings *findings, struct report *report)
{
	report_column(report, KEY_COLUMN(COLUMN_TEXT, "cause"));
	add_duration_columns(report);
	report_column(report, VALUE_COLUMN(COLUMN_DURATION_HIST, "hist"));
	for (size_t i = 0; i < findings->nr_causes; i++) {
		const struct finding *finding = &findings->causes[i];
		u64 counts[REPORT_HIST_BUCKETS] = {};

		for (int bits = 0; bits < LENGTH_BITS; bits++)
			counts[REPORT_HIST_ZERO + bits] = finding->durations.lengths[bits];
		report_text(report, cause_specs[finding->cause].name);
		add_durations(report, &finding->durations, findings->total_ns);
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
	add_duration_columns(report);
	report_column(report, VALUE_COLUMN(COLUMN_DURATION, "left_out_ns"));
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
			add_durations(report, &account->by_cause[cause], account->total_ns);
			report_unsigned(report, account->left_out_ns[cause]);
		}
	}
}

static void add_place_columns(struct report *report)
{
	report_column(report, KEY_COLUMN(COLUMN_TEXT, "place"));
	report_column(report, KEY_COLUMN(COLUMN_TEXT, "callers"));
	report_column(report, LABEL_COLUMN(COLUMN_TEXT, "syscall"));
	add_time_columns(report);
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "count"));
}

static void add_places(struct report *report, struct stacks *stacks, const char *name,
		       const stack_time_vec *times, size_t room, u64 whole_ns)
{
	__cleanup(writer_free) struct writer text = {};
	__cleanup(places_free) place_vec places = {};

	places_make(&places, times, room);
	for (size_t rank = 0; rank < MIN(places.len, MAX_DETAILS); rank++) {
		const struct place *place = &places.at[rank];

		report_text(report, name);
		text.len = 0;
		place_write_name(place, &text);
		report_text(report, writer_text(&text));
		text.len = 0;
		place_write_callers(place, &text);
		report_text(report, writer_text(&text));
		report_text(report, place->times.at[0]->call);
		add_time(report, place->total_ns, whole_ns);
		report_unsigned(report, place->count);
		report_stack(report, stacks, place_stack(place, stacks));
	}
}

static void report_places(const struct findings *findings, struct report *report)
{
	report_table(report, "places", NULL);
	report_column(report, KEY_COLUMN(COLUMN_TEXT, "cause"));
	add_place_columns(report);
	for (size_t i = 0; i < findings->nr_causes; i++) {
		const struct finding *finding = &findings->causes[i];

		add_places(report, findings->ledger->dev->machine->stacks,
			   cause_specs[finding->cause].name, &finding->times,
			   finding->cause == CAUSE_RUNNING ? 0 : MAX_DETAILS,
			   finding->durations.total_ns);
	}
}

static void report_left_out(const struct findings *findings, struct report *report)
{
	report_table(report, "left_out", NULL);
	report_column(report, KEY_COLUMN(COLUMN_TEXT, "reason"));
	add_place_columns(report);
	for (enum rest rest = REST_UNTOLD; rest < NR_RESTS; rest++)
		add_places(report, findings->ledger->dev->machine->stacks, rest_name(rest),
			   &findings->rests[rest].times, MAX_DETAILS,
			   findings->rests[rest].total_ns);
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

		vec_for_each(total, &finding->others) {
			pid_t other = total->entry->key.other;

			report_text(report, cause_specs[finding->cause].name);
			report_text(report, other > 0		     ? total->entry->other_name :
					    other == WAITS_BY_UNSEEN ? "[unknown]" :
					    other		     ? "[interrupt]" :
								       "[none]");
			report_signed(report, MAX(other, 0));
			add_time(report, total->total_ns, finding->durations.total_ns);
		}
	}
}

static void report_rests(const struct findings *findings, struct report *report)
{
	report_table(report, "rests", NULL);
	report_column(report, KEY_COLUMN(COLUMN_TEXT, "reason"));
	report_column(report, VALUE_COLUMN(COLUMN_DURATION, "total_ns"));
	report_column(report, VALUE_COLUMN(COLUMN_DURATION, "left_out_ns"));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "threads"));
	for (enum rest rest = 0; rest < NR_RESTS; rest++) {
		const struct resting *resting = &findings->rests[rest];

		if (!resting->total_ns)
			continue;
		report_text(report, rest_name(rest));
		report_unsigned(report, resting->total_ns);
		report_unsigned(report, resting->counts ? 0 : resting->total_ns);
		report_unsigned(report, resting->nr_threads);
	}
}

static void report_note(struct report *report, const char *name, u64 count)
{
	if (!count)
		return;
	report_text(report, name);
	report_unsigned(report, count);
}

static void report_notes(const struct ledger *ledger, struct report *report)
{
	report_table(report, "notes", NULL);
	report_column(report, KEY_COLUMN(COLUMN_TEXT, "note"));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "count"));
	report_note(report, "memory-limit", ledger->nr_reclaims);
	report_note(report, "unwatched-children", ledger->dev->target->unwatched.len);
}

void findings_report(const struct findings *findings, struct report *report)
{
	report_causes(findings, report);
	report_modes(findings, report);
	report_threads(findings->ledger, report);
	report_places(findings, report);
	report_others(findings, report);
	report_rests(findings, report);
	report_left_out(findings, report);
	report_notes(findings->ledger, report);
}
