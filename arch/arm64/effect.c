// SPDX-License-Identifier: GPL-2.0-only
/* The kernel emulates a return here, so there is no cheaper place to look for. */
#include "arch/effect.h"

bool arch_effect(const u8 *code, size_t len, struct effect *effect)
{
	return false;
}
