/* SPDX-License-Identifier: GPL-2.0-only */
/* Keeps the tables of stacks and files from filling up, so that a run can go on for ever. */
#pragma once

#include "core/device.h"

/* Between two steps of the loop, when no hook is running. Mostly it only compares a few numbers. */
void upkeep(struct context *context, struct device *device);
/* Whether the loop is running, and so must not wait for a download. */
void upkeep_set_flowing(struct context *context, bool flowing);
