/* SPDX-License-Identifier: GPL-2.0-only */
/* The lines of one outlier. */
#pragma once

#include "aggregate/detail/selection.h"

/* Gives each in turn to the configuration's `emit`. */
void outlier_emit_lines(struct selector *selector, const struct outlier *outlier);
