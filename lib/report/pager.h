/* SPDX-License-Identifier: GPL-2.0-only */
/* $PAGER, for a tool that has printed a long list. */
#pragma once

#include "report/output.h"

/* Shows the results that are not yet flushed, if they are text and their @lines overflow the terminal. */
void output_page(struct output *output, size_t lines);
