/* SPDX-License-Identifier: GPL-2.0-only */
/* Whether a call can return, and so must have code after it, where nothing describes that code. */
#pragma once

#include <kscope/probes.h>

/* True only if direct jumps, and calls that pass this test too, lead from @entry to a return. */
bool code_can_return(struct code_file *file, u64 entry);
