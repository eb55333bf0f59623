/* SPDX-License-Identifier: GPL-2.0-only */
/* Keeps the names of tasks for a device that has no capture to do it, as in the BPF engine. */
#pragma once

#include "source/context.h"

struct name_watch;

int name_watch_open(struct context *context, struct name_watch **result, struct error *err);
/* Takes NULL. */
void name_watch_free(struct name_watch *names);
