/* SPDX-License-Identifier: GPL-2.0-only */
/* Drops samples in the kernel, by the state of the interrupted task and of its CPU. */
#pragma once

#include "base/error.h"

struct sample_filter;

/* All that are given must hold. A number that is not given is -1. */
struct sample_filter_options {
	s64 irqs_disabled;
	s64 need_resched;
	s64 exclude_pid;
	s64 nr_running_min, nr_running_max;
	s64 sched_policy;
	const char *prio; /* "A-B,C", or NULL */
};

/* Sets the elements of @listed, which has NR_PRIORITIES, that --prio names. */
#define NR_PRIORITIES 140
int sample_filter_parse_priorities(const char *list, u8 *listed, struct error *err);

/* Leaves @filter NULL if no option is given. */
int sample_filter_open(const struct sample_filter_options *options, struct sample_filter **filter,
		       struct error *err);
/* For PERF_EVENT_IOC_SET_BPF on each descriptor of a sampling event. */
int sample_filter_fd(const struct sample_filter *filter);
/* Takes NULL. */
void sample_filter_free(struct sample_filter *filter);

/* Whether this kernel command line, which may be NULL, has arm64 mask interrupts by priority. */
bool sample_filter_has_pseudo_nmi(const char *boot_options);
