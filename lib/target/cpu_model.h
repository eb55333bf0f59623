/* SPDX-License-Identifier: GPL-2.0-only */
/* Which x86 processor this is. */
#pragma once

#include "base/util.h"

struct cpu_model {
	bool is_amd; /* or Hygon, whose family 0x18 is the first Zen */
	unsigned long family, number;
};

/* Zeroes on any other architecture. */
struct cpu_model cpu_model_read(void);
/* The generation: 1 (for Zen 2 as well), 3, 4 or 5; 0 for any other processor. */
unsigned int cpu_model_zen(struct cpu_model model);
