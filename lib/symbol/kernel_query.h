/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Asks the kernel to name one address. That takes microseconds, where it needs some 50 ms to print
 * /proc/kallsyms; and the answer is current, and knows where a function ends.
 */
#pragma once

#include <kscope/machine.h>

struct kernel_query;

/* NULL without the right to load BPF programs. */
struct kernel_query *kernel_query_new(void);
void kernel_query_free(struct kernel_query *query);

/* The strings in @symbol last until the next call. */
bool kernel_query_find(struct kernel_query *query, u64 address, struct kernel_symbol *symbol);
