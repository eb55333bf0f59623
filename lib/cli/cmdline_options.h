/* SPDX-License-Identifier: GPL-2.0-only */
/* The options that profilers have in common, and which of them each one takes. */
#pragma once

#include <kscope/tool.h>
#include "cli/option.h"

enum option_use {
	OPTIONS_FOR_SOURCE, /* inside another profiler's -e */
	OPTIONS_FOR_RUN,
};

/*
 * Appends the groups that @monitor takes, its own first, with their values in @cmdline. Without a
 * @monitor these are the groups of every profiler. `values` is NULL where there is no place for them.
 */
void cmdline_option_groups(const struct monitor *monitor, enum option_use use,
			   struct cmdline *cmdline, option_group_vec *groups);
/* Whether -h and completion should offer @spec. @monitor may be NULL. */
bool monitor_offers(const struct monitor *monitor, const struct option_spec *spec);
/* The option that @word names in full, as "--order" or "-e" do, if @monitor takes it; else NULL. */
const struct option_spec *monitor_option(const struct monitor *monitor, const char *word);

/* Adds to the pid_vec at @member. */
int pids_parse(const char *text, void *member, struct error *err);
/* Checks @text, and keeps it in the string at @member. */
int cpu_list_parse(const char *text, void *member, struct error *err);
