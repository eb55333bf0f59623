/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What stands before an event's fields. Hits come in runs from one thread on one CPU, so the last
 * head is kept, and as a rule only its fractions of a second have to be written anew.
 */
#pragma once

#include "base/clock.h"
#include "event/sample.h"
#include "target/comms.h"

/* All that a head depends on, but the fractions. */
struct print_head_key {
	char comm[COMM_BYTES];
	u64 second, wall_second;
	pid_t pid, tid;
	int cpu;
	u32 latency; /* common_flags | common_preempt_count << 8 */
};

/* Starts as zeroes, and serves one event in one of the two forms. */
struct print_head {
	struct print_head_key key;
	struct writer text;
	size_t fraction_offset;
	struct wall_cache wall;
};

void print_head_free(struct print_head *head);

/* Up to and with "sys:name: ". */
void print_head_text(struct print_head *head, const struct sample *sample, const char *comm,
		     const char *name, u64 wall_ns, struct writer *out);

/* Up to and with "fields":{ */
void print_head_json(struct print_head *head, const struct sample *sample, const char *comm,
		     const char *name, struct writer *out);
