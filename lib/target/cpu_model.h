/* SPDX-License-Identifier: GPL-2.0-only */
/* Which x86 processor this is. */
#pragma once

#include "base/util.h"

struct cpu_model {
	bool is_amd;
	unsigned long family, number;
};

/* Zeroes on any other architecture. */
struct cpu_model cpu_model_read(void);
