/* SPDX-License-Identifier: GPL-2.0-only */
/* Events that are not tracepoints: clocks, hardware counters and software counters. */
#pragma once

#include <linux/perf_event.h>

#include <kscope/event.h>

/* A new event of kind EVENT_SAMPLED, appended to @events, which takes over @sampling's filter. */
struct event *sampled_event_new(const char *name, const struct sampling *sampling,
				struct machine *machine, event_vec *events);
/* Sets the members of @attr that select the event and say when it samples. */
void sampling_select(const struct sampling *sampling, struct perf_event_attr *attr);
/* "cpu-cycles" or "cpu-clock" */
const char *sampling_counter_name(const struct sampling *sampling);
