/* SPDX-License-Identifier: GPL-2.0-only */
/* Drops samples in the kernel, by the state of the interrupted task and of its CPU. */
#pragma once

#include <kscope/base.h>

struct sample_filter;

/* For PERF_EVENT_IOC_SET_BPF on each descriptor of a sampling event. */
int sample_filter_fd(const struct sample_filter *filter);
int sample_filter_chain_map(const struct sample_filter *filter);
/* Takes NULL. */
void sample_filter_free(struct sample_filter *filter);

/* Whether this kernel command line, which may be NULL, has arm64 mask interrupts by priority. */
bool sample_filter_has_pseudo_nmi(const char *boot_options);
