/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A chain: each -e is a group, and an event of one group pairs with an event of the next.
 * A start's tag is its event's place in dev->events, and a kind of pair is two such places.
 * The tag of a function's entry may have its frame above that; see CHAIN_FRAME.
 */
#pragma once

#include "latency.h"

/* The profiler's state begins with this. */
struct chain {
	struct latency latency;
	const char *key; /* -k */
	bool cycle;
	bool by_goroutine; /* `key` was set for that */
	char *on_cpus; /* from chain_settle_keys(): a test of whether a hit may be a start, by -C */

	struct event_names names;
};

#define CHAIN_OPTION_KEY                          \
	OPTION_STRING(                            \
		struct chain, key, "key", "EXPR", \
		"Pair the events in which this is equal, unless they have a key=", .letter = 'k')

static inline bool chain_traces(const struct event *event)
{
	return !event_attribute(event, ATTR_UNTRACED);
}

static inline u64 chain_kind(size_t start, size_t end)
{
	return start * EVENTS_MAX + end;
}

static inline size_t chain_start(u64 kind)
{
	return kind / EVENTS_MAX;
}

static inline size_t chain_end(u64 kind)
{
	return kind % EVENTS_MAX;
}

/* Names the rows by their events. Copy it to add hooks. */
extern const struct latency_class chain_class;

/* latency_open(), and names the events. */
int chain_open(struct prof_dev *dev, const struct latency_class *class, struct error *err);
/* Checks the chain and its keys, and adds its rules. */
int chain_add_rules(struct prof_dev *dev, struct error *err);
void chain_close(struct prof_dev *dev);

/* chain_keys.c */

/* key=, else -k, else NULL. */
const char *chain_key(struct prof_dev *dev, const struct event *event);
/* Checks that all traced events have a key or none has, and sets what the plan's keys stand for. */
int chain_settle_keys(struct prof_dev *dev, struct error *err);
/* Then: the key of @event's rule, and the name of that thread. */
void chain_key_rule(struct prof_dev *dev, struct event *event, struct latency_rule *rule);
/* For a profiler that sets its own keys, and takes -k only because perf-prof's lines have it. */
int chain_check_thread_key(const char *key, struct error *err);
/* Likewise, where the key is the thread that the events fire in. */
int chain_check_own_thread_key(const char *key, struct error *err);
/* At exit: says what to try if there were starts, and no pair. */
void chain_suggest_keys(struct prof_dev *dev);

/* chain_calls.c */

/*
 * What tells a call from others in a tag, above CHAIN_FRAME_SHIFT bits: 28 bits of its place on the
 * stack, in words, and then 10 of its return address.
 */
#define CHAIN_FRAME "(long)((_frame >> 3 & 0xfffffff) << 10 | (_caller & 0x3ff))"
#define CHAIN_FRAME_SHIFT 25

/* By their CHAIN_FRAMEs, whether the call @inner can run inside @outer. */
bool chain_frame_encloses(u64 outer, u64 inner);
/* Whether they are the entry and return of one function. They then have `_frame`. */
bool chain_frame_call(struct event *entry, struct event *exit);
/* Makes the goroutine the key, if there is none and all traced events are in Go code. */
void chain_key_goroutines(struct prof_dev *dev);
/* Whether the traced events are all entries and returns of the same system calls or functions. */
bool chain_times_calls(struct prof_dev *dev);

/* What multi-trace --impl chooses from. `open` is multi-trace's whole `open`, and so on. */
struct chain_impl {
	int (*open)(struct prof_dev *dev, struct error *err);
	void (*report)(struct prof_dev *dev, struct report *report);
	void (*close)(struct prof_dev *dev); /* may be NULL; chain_close() follows */
	/* NULL for latency_sample(). */
	void (*sample)(struct prof_dev *dev, const struct sample *sample);
	bool (*keep)(struct prof_dev *dev, struct sample *sample); /* may be NULL */
};

struct multi_trace {
	struct chain chain;
	int impl;
	void *impl_state;
};

extern const struct chain_impl kmemprof_impl, pair_impl, syscalls_impl;
