/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What an aggregating profiler wants, stated so that either engine can run it: for each event, the
 * key of the row that a hit belongs to, and the values that it updates there.
 *
 * A hit that passes its event's filter updates all of its values or, if an expression faults or
 * the table is full, none.
 */
#pragma once

#include "aggregate/pairing.h"

#define PLAN_MAX_KEYS 4
#define PLAN_MAX_TEXT 255
#define PLAN_MAX_KEY_BYTES (PLAN_MAX_KEYS * (PLAN_MAX_TEXT + 1) + sizeof(u64))

enum plan_op {
	PLAN_COUNT,
	PLAN_SUM, /* wraps at 64 bits */
	PLAN_DISTRIBUTION,
	PLAN_LABEL, /* the text that some hit of the row gave; the first, as far as one can tell */
};

/* A part of the row key: a u64, or text padded with at least one NUL to a multiple of 8 bytes. */
struct plan_key {
	enum expr_kind kind;
	u32 offset, size;
};

struct plan_value {
	enum plan_op op;
	enum expr_kind kind;
};

struct plan_update {
	unsigned int value;
	struct expr *expr; /* NULL for PLAN_COUNT */
};

struct plan_rule {
	struct event *event;
	VEC(struct expr *) keys;
	VEC(struct plan_update) updates;
	/*
	 * NULL, unless it is a pairing rule. The keys and updates then run for each pair that it
	 * forms, and a stack in the key is the start's. Without a pair_if it has neither.
	 */
	struct pair_steps *steps;
};

static inline bool plan_rule_has_row(const struct plan_rule *rule)
{
	return !rule->steps || rule->steps->pair_if;
}

struct plan {
	VEC(struct plan_rule *) rules; /* an event may have several, which run in order */
	VEC(struct plan_value) values;
	size_t max_rows; /* in one interval */

	bool pairs; /* all of its rules are pairing rules; otherwise none is */
	struct plan_pairing pairing;

	/* A profiler that must see some of the samples itself says why; this rules out BPF. */
	const char *needs_samples;
	/* Every value is a count and no key reads the record, so perf counters can serve. */
	bool countable;
	/* Rows are also split by the hit's stack, which takes the last 8 bytes of the key. */
	bool by_stack;

	/* Set by plan_finish(). */
	struct plan_key keys[PLAN_MAX_KEYS];
	unsigned int nr_keys;
	u32 key_size;
};

struct plan *plan_new(size_t max_rows);
void plan_free(struct plan *plan);

/* Returns the value's index in each row. */
unsigned int plan_add_value(struct plan *plan, enum plan_op op);
struct plan_rule *plan_add_rule(struct plan *plan, struct event *event);
int plan_add_pair_rule(struct plan *plan, struct event *event, const struct pair_steps_text *text,
		       struct plan_rule **rule, struct error *err);
/* These two take over @expr. Every rule needs the same number of keys. */
void plan_rule_key(struct plan_rule *rule, struct expr *expr);
void plan_rule_update(struct plan_rule *rule, unsigned int value, struct expr *expr);

/*
 * Checks that the rules agree on each key's and value's type, and lays out the key. A number is
 * signed if any rule's is.
 */
int plan_finish(struct plan *plan, struct error *err);

static inline void plan_put_stack(const struct plan *plan, char *key, stack_id stack)
{
	if (plan->by_stack)
		memcpy(key + plan->key_size - sizeof(u64), &(u64){ stack }, sizeof(u64));
}

/* What an engine has seen since the start of the run. */
struct tally {
	u64 events;	   /* hits that are in some row */
	u64 missed;	   /* hits that the kernel did not let the engine see */
	u64 overflowed;	   /* hits that found the table full */
	u64 unsent;	   /* hits whose new stack found the ring full */
	u64 faulted;	   /* hits for which an expression had no value */
	u64 cut;	   /* of `events`, those with a text key longer than PLAN_MAX_TEXT */
	const char *fault; /* one such fault, in words, if the engine knows */
	/* With pairs, `events` counts those, and this the starts that formed none. */
	u64 unpaired[NR_UNPAIRED];
	/* Outliers that found the ring full, and those that were reported with a part missing. */
	u64 unshown, incomplete;
};
