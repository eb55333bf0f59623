/* SPDX-License-Identifier: GPL-2.0-only */
/* kscope --symbols: answers pprof's questions about a process that it knows only by its maps. */
#pragma once

#include <kscope/base.h>

/*
 * Reads lines of /proc/PID/maps and queries from @in, and flushes a line to @out for each query:
 * "SYMBOL+0xOFFSET" for an address, the offset in @program for a name, or else "??".
 */
int symbol_server_run(const char *program, FILE *in, struct writer *out, struct error *err);
