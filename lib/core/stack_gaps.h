/* SPDX-License-Identifier: GPL-2.0-only */
/* Exports the stacks that all devices gathered, and reports what they lack. */
#pragma once

#include "report/output.h"
#include "source/context.h"

/* After the last report: writes the exports, and says which stacks were cut or lack names. */
void context_finish_stacks(struct context *context, struct summary *summary);
