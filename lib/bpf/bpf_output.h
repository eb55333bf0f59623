/* SPDX-License-Identifier: GPL-2.0-only */
/* The perf events that programs send to with bpf/uplink.h. */
#pragma once

#include <linux/perf_event.h>

#include <kscope/event.h>

struct perf_event_attr;
struct ring;

/* One UPLINK_MAP() and its receiver. source/live/uplink.h opens the events and reads them. */
struct bpf_output {
	int map;
	/*
	 * May be NULL. It becomes each message's event. If it asks for a stack, perf takes that of
	 * the sending task, and the message comes with `chain` and `stack`. That may stand for
	 * many, so the receiver calls stacks_count().
	 */
	struct event *event;
	/* The program's bytes are the message's `record`: only 4-byte aligned, and padded. */
	void (*receive)(void *arg, struct sample *message);
	void *arg;
};

/* Turns @attr into such an event. What it samples stays. */
void bpf_output_select(struct perf_event_attr *attr);
/* Puts the event's descriptor into a slot of an UPLINK_MAP(). */
int bpf_output_connect(int map, u32 slot, int fd);

/* Makes @attr such an event, enabled, which samples only the message. */
void bpf_output_describe(struct perf_event_attr *attr, bool monotonic);
/* Opens one that writes to @ring, and connects it as that CPU's. Returns its descriptor. */
int bpf_output_open(struct perf_event_attr *attr, const struct ring *ring, int map, u64 *id);
