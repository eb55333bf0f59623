/* SPDX-License-Identifier: GPL-2.0-only */
/* Keeps the names of tasks for a device that has no capture to do it, as in the BPF engine. */
#pragma once

#include "source/context.h"
#include "source/source.h"

int name_watch_open(struct context *context, struct source **result, struct error *err);
