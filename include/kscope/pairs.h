/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The part of a plan that times one hit until a later one.
 *
 * Each 64-bit key has at most one pending start: a time, a tag and a stack. A pairing rule looks
 * its key up, and takes two steps:
 *
 *	if (a start is pending && end_if) {
 *		take the start away;
 *		if (pair_if && time has advanced)
 *			update the rule's row, and tell the profiler of an outlier;
 *	}
 *	if (start_if)
 *		store a start with `tag`, in place of any other;
 *
 * A condition that is NULL never holds. A fault in an expression is counted and ends the rule; what
 * it has done until then stands. Every expression but the key, the row's included, also sees:
 *
 *	_key		the key
 *	_pending	1 if a start was pending when the rule began, even if it has since been taken
 *	_tag		that start's tag, signed; 0 without one
 *	_delay_ns	that start's age, unsigned; 0 without one, or if time has not advanced
 *
 * A start with a negative tag is a *mark*. It notes a state that is no wait, such as "running". It
 * can form a pair, but is never an outlier, and is not reported if it goes unpaired.
 *
 * If one tracepoint is listed as several events, a hit runs them from the last to the first, which
 * is the order of perf's samples. So in a chain it ends a pair before it starts one.
 *
 * With a `nest` hook, a key has a stack of starts instead. A rule ends the innermost start for
 * which its end_if holds, and discards those inside that one; the start step replaces nothing.
 */
#pragma once

#include <kscope/event.h>

struct starts;

/* ==== Rules ==== */

/* A deeper start discards the outermost one. */
#define PAIR_MAX_DEPTH 256

/* What a plan's keys stand for. */
enum pair_keys {
	PAIR_BY_VALUE,
	/* Every rule's key is NULL: the hit's CPU. A loss drops only that CPU's start. */
	PAIR_BY_CPU,
	/*
	 * A thread id; NULL is the hit's own. A thread's exit drops its start. With a task target,
	 * a rule that has a key skips its start step for a thread that is not the target's.
	 */
	PAIR_BY_THREAD,
};

struct pair_steps {
	struct expr *key;
	struct expr *end_if, *pair_if;
	struct expr *start_if, *tag; /* a NULL tag is 0 */
};

/* The same, to be compiled. "1" always holds. */
struct pair_steps_text {
	const char *key;
	const char *end_if, *pair_if;
	const char *start_if, *tag;
};

/* Like event_compile(), with the variables above. */
int pair_compile(struct event *event, const char *text, struct expr **expr, struct error *err);

/* ==== Starts and pairs ==== */

struct pair_start {
	u64 key;
	s64 tag;
	u64 time_ns; /* on the samples' clock */
	stack_id stack;
	/* Its hit, without `chain`. NULL for a mark, and unless pairing_keeps_samples(). */
	const struct sample *sample;
	struct pair_start *outer; /* the start that it is nested in, or NULL */
};

struct pair {
	struct pair_start start;
	const struct sample *end; /* in the ring engine, the rule's expressions can be run on it */
	const struct plan_rule *rule; /* that ended it */
	u64 delay_ns;
	bool outlier;
};

/* Why a start formed no pair. */
enum unpaired {
	UNPAIRED_REPLACED,
	UNPAIRED_DISCARDED, /* it was taken, and pair_if did not hold */
	UNPAIRED_ZERO_LENGTH,
	UNPAIRED_THREAD_EXITED,
	UNPAIRED_LOSS,	  /* it was pending at a loss, or came during one */
	UNPAIRED_REFUSED, /* max_starts others were pending */
	UNPAIRED_NEVER_ENDED,
	NR_UNPAIRED,
};

/* Such as "zero_length". */
extern const char *const unpaired_names[NR_UNPAIRED];

/* A hook's arguments are valid only until it returns. Each may be NULL. */
struct pair_hooks {
	/* For each outlier. The BPF engine sends these up alone, within about 100 ms. */
	void (*paired)(void *arg, const struct pair *pair);
	/*
	 * Both engines call this for each UNPAIRED_NEVER_ENDED, in no particular order, before the
	 * last report. The ring engine also does for each other start that was stored. @age_ns runs
	 * until the stop, the beginning of the loss, or the hit that did it.
	 */
	void (*unpaired)(void *arg, const struct pair_start *start, enum unpaired why, u64 age_ns);
	void *arg;
	/*
	 * Makes starts nest, which needs the ring engine. Gives the tag for a start within @outer
	 * (NULL for none) whose rule gave @tag, or a negative number to leave it out.
	 */
	s64 (*nest)(void *arg, const struct pair_start *outer, s64 tag);
};

struct plan_pairing {
	enum pair_keys keys;
	size_t max_starts; /* marks included; it starts as plan.max_rows */
	/* A pair is an outlier if it is slower than the one or faster than the other; 0 for none. */
	u64 than_ns, lower_ns;
	struct pair_hooks hooks;
	/* A thread's exit leaves its mark alone: some rule will take that at its last switch. */
	bool marks_outlive_exit;
	/* Two listings of a tracepoint may share a key: an engine keeps their order, or declines. */
	bool ordered_listings;

	/* These need the ring engine: set plan.needs_samples as well. */
	bool every_pair;   /* `paired` is called for the other pairs too */
	bool keep_samples; /* even without a threshold */
};

static inline bool pairing_keeps_samples(const struct plan_pairing *pairing)
{
	return pairing->keep_samples || pairing->than_ns || pairing->lower_ns;
}

static inline bool pair_is_mark(const struct pair_start *start)
{
	return start->tag < 0;
}

/* ==== What is pending ==== */
/* For the result of prof_dev_starts(). */

/* Marks included. */
size_t starts_count(const struct starts *starts);
/* The time of the oldest that is no mark, or UINT64_MAX. It looks at each. */
u64 starts_oldest_ns(const struct starts *starts);
