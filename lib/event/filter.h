/* SPDX-License-Identifier: GPL-2.0-only */
/* Decides who can run an event's filter: the kernel, kscope, or either. */
#pragma once

#include <kscope/event.h>
#include "event/grammar.h"

/* Fills in the event's `filter_text`, `filter` and `kernel_filter`. */
int filter_apply(struct event *event, const struct grammar *grammar, const struct token *filter,
		 struct error *err);
