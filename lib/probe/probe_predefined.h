/* SPDX-License-Identifier: GPL-2.0-only */
/* A tracepoint that is really a uprobe, as `usdt add` makes, needs a uprobe's care. */
#pragma once

#include <kscope/event.h>

/* If the tracepoint is one, makes the event a uprobe. Only its files are known, and not its places. */
void probe_adopt_tracepoint(struct event *event);
bool probe_is_predefined(const struct event *event);
