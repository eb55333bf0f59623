/* SPDX-License-Identifier: GPL-2.0-only */
/* For pairing a function's uretprobe with the very call that it ends. */
#pragma once

#include "event/event.h"

/* The variables' places in a sample's record. */
#define PROBE_CALLER_OFFSET 16
#define PROBE_FRAME_OFFSET 24
#define PROBE_GOROUTINE_OFFSET 32

/* If a function is just a return instruction, makes its uprobe fire before its uretprobe. */
void probes_order(const event_vec *events);
/* What a recording keeps, so that probes_frame_a_call() gives the same answer in a replay. */
struct framing probe_framing(const struct event *event);
