/* SPDX-License-Identifier: GPL-2.0-only */
/* To get huge pages, a program may replace a file's code with a copy in anonymous memory. */
#pragma once

#include <kscope/stack.h>

/*
 * Whether @pid has the code of @mapping's file at @address: 1, 0, or a negative errno if its memory
 * cannot be read. The mapping's offset may be that of any segment, and is corrected.
 */
int copied_text_check(pid_t pid, struct mapping *mapping, u64 address);
