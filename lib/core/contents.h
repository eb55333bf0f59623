/* SPDX-License-Identifier: GPL-2.0-only */
/* kscope --input FILE, with no profiler: what the file holds, and which profilers it can feed. */
#pragma once

#include <kscope/tool.h>

int contents_report(struct cmdline *cmdline, struct output *output, struct error *err);
