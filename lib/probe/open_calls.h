/* SPDX-License-Identifier: GPL-2.0-only */
/* What user space and BPF must agree on to find the open call that a return ends. */
#pragma once

#include <kscope/base.h>

/* Where a goroutine's descriptor has the end of its stack. */
#define GO_STACK_END_OFFSET 8

#define CALL_DIGEST_FACTOR UINT64_C(0x9e3779b97f4a7c15)
