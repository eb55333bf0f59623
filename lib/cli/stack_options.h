/* SPDX-License-Identifier: GPL-2.0-only */
/* The tables of the common options for sampling and stacks, over struct common_options. */
#pragma once

#include <kscope/options.h>

extern const struct option_spec tick_options[], mode_options[], callchain_options[];
