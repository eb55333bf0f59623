/* SPDX-License-Identifier: GPL-2.0-only */
/* What a finished ledger comes to, and the three ways to show it. */
#pragma once

#include "ledger.h"

#define MAX_DETAILS 10
/* A smaller part of a cause is not worth a line. */
#define LEAST_DETAIL_PERCENT 5
#define MAX_HOPS 3

/* Time that the threads of one name ended, or had the CPU for. */
struct name_total {
	u64 total_ns;
	const struct entry *entry; /* the largest */
	u64 entry_ns;
	bool several; /* other threads than that entry's */
};

typedef VEC(struct name_total) name_total_vec;

/* Time in one stack. */
struct stack_time {
	u64 total_ns;
	u64 count;	    /* of waits or ticks */
	char *kernel_entry; /* how it entered the kernel, in words; may be empty */
	const char *call;   /* the system call; NULL if there is none */
	frame_vec frames;
	size_t first, end; /* without the kernel, and without the C library at either end */
};

typedef VEC(struct stack_time) stack_time_vec;

/* What a waker was doing while a thread waited for it. */
struct hop {
	enum cause cause; /* the largest */
	double share;	  /* in percent of that waiting */
	bool queued; /* the waker queued for the same lock, so this is about the head of the queue */
	bool in_target;
	struct name_total waker; /* of that cause; it has no entry if nobody ended half of that */
	bool only_waker;
};

struct finding {
	enum cause cause;
	bool unexplained; /* the file does not say what any wait was for */
	struct durations durations;
	u64 by_object_ns[ON_MONITOR + 1];
	u64 timed_ns;	  /* on a futex with a timeout */
	u64 doubtful_ns;  /* that may be for work, or not */
	u64 timer_ns;	  /* on their own timers, in threads that hardly run */
	bool only_timers; /* that is most of it, and other threads are busy */
	stack_time_vec times;
	name_total_vec others;	   /* largest first, and at most MAX_DETAILS */
	u64 by_threads_ns;	   /* that any thread ended */
	bool many_wakers;	   /* that is most of it, and no one name has most of it */
	struct hop hops[MAX_HOPS]; /* from all those threads on, if so; else from the first name */
	size_t nr_hops;
};

/* The waits that have one enum rest. */
struct resting {
	u64 total_ns, nr_threads;
	bool counts;		       /* since there was little else to tell */
	const struct account *account; /* with the largest entry */
	bool several;		       /* names */
	stack_time_vec times;	       /* if they are left out */
};

struct findings {
	struct ledger *ledger;
	VEC(struct account *) accounts; /* the target's; idle ones last */
	u64 nr_threads;
	struct resting rests[NR_RESTS];

	/* These are without the waits that are left out. */
	u64 total_ns;
	u64 ticks, user_ns, kernel_ns;	  /* all 0 if no tick fell in a run */
	struct finding causes[NR_CAUSES]; /* largest first */
	size_t nr_causes;
};

/* findings.c */
void findings_make(struct findings *findings, struct ledger *ledger);
void findings_free(struct findings *findings);
u64 account_left_out(const struct account *account);
/* A table of name totals sums entries by who ended them. Ranking it frees it. */
void name_totals_init(struct hash *totals);
void name_totals_add(struct hash *totals, const struct entry *entry, u64 ns);
void name_totals_rank(struct hash *totals, name_total_vec *ranked);
bool same_other(const struct entry *a, const struct entry *b);

/* rest.c: sets `rest` and `queued` in the entries. */
void rests_find(struct ledger *ledger);
bool account_hardly_runs(const struct account *account);

/* hops.c */
void hops_find(const struct ledger *ledger, struct finding *finding);
/* The resource that most of a finding's time comes down to, or else its own cause. */
enum cause hops_root(const struct finding *finding, bool within_target);

/* place.c */
struct place {
	VEC(const struct stack_time *) times;
	u64 total_ns, count;
	size_t depth;	 /* how many frames from `first` on they have in common */
	bool parts;	 /* after those */
	bool remainder;	 /* some callers have been split off */
	size_t split_at; /* the frame by which it was last split from another place; 0 for none */
	size_t nr_addresses; /* if it is unnamed code from all over a file; else 0 */
};

typedef VEC(struct place) place_vec;

/* @index is a table that the caller frees afterwards. */
void stack_times_init_index(struct hash *index);
void stack_times_add(stack_time_vec *times, struct hash *index, const struct ledger *ledger,
		     const struct entry *entry, u64 ns);
void stack_times_sort(stack_time_vec *times);
void stack_times_free(stack_time_vec *times);
/* Largest first, and disjoint. While fewer than @room are worth a line, they are split by caller. */
void places_make(place_vec *places, const stack_time_vec *times, size_t room);
void places_free(place_vec *places);
/* The frames that all of it has. */
stack_id place_stack(const struct place *place, struct stacks *stacks);

/* place_words.c */
void kernel_entry_write(const struct entry_key *key, const char *call, bool in_fault,
			struct writer *out);
/* Its call and its innermost function. */
void place_write_name(const struct place *place, struct writer *out);
/* The functions after that. */
void place_write_callers(const struct place *place, struct writer *out);
/* Both. Unless @columns is 0, the frames of libraries are cut from the middle until it fits. */
void place_write(const struct place *place, size_t columns, struct writer *out);

/* words.c: single lines, without their newline, in which traced text is escaped. */
void words_command(const struct prof_dev *dev, struct writer *out);
void words_ids(const struct prof_dev *dev, struct writer *out);
void words_title(const struct findings *findings, struct writer *out);
void words_summary(const struct findings *findings, struct writer *out);
const char *words_cause(const struct finding *finding);
void words_remark(const struct findings *findings, const struct finding *finding,
		  struct writer *out);
/* These append lines. The first has up to @most, and @columns is as for place_write(). */
void words_places(const struct findings *findings, const struct finding *finding, size_t most,
		  size_t columns, string_vec *lines);
/* Up to @most others, with what the first one did meanwhile. */
void words_others(const struct finding *finding, size_t most, string_vec *lines);
/* What is left out, and what else the shares do not show. */
void words_notes(const struct findings *findings, size_t columns, string_vec *lines);
const char *rest_name(enum rest rest);

/* advice.c */
/* Writes the command, and returns the words that lead to it. */
const char *advice_write(const struct findings *findings, struct writer *out);

/* @columns is 0 for a pipe. */
void findings_write_text(const struct findings *findings, size_t columns, struct writer *out);
void findings_report(const struct findings *findings, struct report *report);
void findings_fill_page(const struct findings *findings, struct html_page *page);

static inline double percent(u64 part, u64 whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}
