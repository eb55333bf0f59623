/* SPDX-License-Identifier: GPL-2.0-only */
/* For pairing a function's uretprobe with the very call that it ends. */
#pragma once

#include "event/event.h"

/* The variables' places in a sample's record. */
#define PROBE_CALLER_OFFSET 16
#define PROBE_FRAME_OFFSET 24
#define PROBE_GOROUTINE_OFFSET 32

/* Whether they are the uprobe and the uretprobe of one function. */
bool probes_frame_a_call(const struct event *entry, const struct event *exit);
/* If a function is just a return instruction, makes its uprobe fire before its uretprobe. */
void probes_order(const event_vec *events);
/* What a recording keeps, so that the functions here give the same answers in a replay. */
struct framing probe_framing(const struct event *event);
bool probe_is_in_go(const struct event *event);

/*
 * Gives such a uprobe or uretprobe three more variables, before it is opened. They are the same
 * at a call's entry and return. `_frame` is lower for the calls that it makes, `_caller` is its
 * return address, and `_goroutine` is 0 outside Go.
 */
void probe_add_frames(struct event *event);
