/* SPDX-License-Identifier: GPL-2.0-only */
/* What a finished ledger comes to, and the three ways to show it. */
#pragma once

#include "ledger.h"

#define MAX_CLUES 10

/* Time that one place in the code, or the threads of one name, had a part in. */
struct clue {
	u64 total_ns;
	/* Its largest entry, which stands for the rest. */
	const struct entry *entry;
	u64 entry_ns;
	bool several; /* other threads than that entry's */
};

typedef VEC(struct clue) clue_vec;

struct finding {
	enum cause cause;
	struct stays stays;
	clue_vec places, others; /* largest first, and at most MAX_CLUES */
};

struct findings {
	const struct ledger *ledger;
	VEC(struct account *) accounts; /* the target's; idle ones last */
	u64 nr_threads, nr_idle;

	/* The rest leaves the idle threads out. */
	u64 total_ns;
	u64 ticks, user_ns, kernel_ns;	  /* all 0 if no tick fell in a run */
	struct finding causes[NR_CAUSES]; /* largest first */
	size_t nr_causes;
};

/* findings.c */
void findings_make(struct findings *findings, const struct ledger *ledger);
void findings_free(struct findings *findings);
enum cause account_main_cause(const struct account *account);
/* NULL if the thread was not followed. */
const struct account *ledger_account(const struct ledger *ledger, pid_t tid);
/* Who ended most of the account's waits of that cause; NULL if nobody ended half of them. */
const struct entry *ledger_main_waker(const struct ledger *ledger, const struct account *account,
				      enum cause cause);

/* place.c */
struct place {
	const char *call; /* the system call; NULL if there is none */
	bool in_fault;
	frame_vec frames;
	size_t first; /* the frame at which the program's own code begins */
};

/* A place that starts as zeroes may be read again and again. Free its frames. */
void place_read(struct place *place, const struct ledger *ledger, const struct entry *entry);
/* With up to @nr_frames of its stack. */
void place_write(const struct place *place, const struct entry_key *key, size_t nr_frames,
		 struct writer *out);

/* words.c: single lines, without their newline, in which traced text is escaped. */
void words_title(const struct findings *findings, struct writer *out);
void words_summary(const struct findings *findings, struct writer *out);
void words_remark(const struct findings *findings, const struct finding *finding,
		  struct writer *out);
void words_advice(const struct findings *findings, struct writer *out);
/* Appends lines on up to @most places, and on up to @most others with the first one's wakers. */
void words_clues(const struct findings *findings, const struct finding *finding, size_t most,
		 string_vec *places, string_vec *others);

void findings_write_text(const struct findings *findings, struct output *output);
void findings_report(const struct findings *findings, struct report *report);
void findings_fill_page(const struct findings *findings, struct page *page);

static inline double percent(u64 part, u64 whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}
