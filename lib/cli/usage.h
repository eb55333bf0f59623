/* SPDX-License-Identifier: GPL-2.0-only */
/* The text of -h, made from the registry and the option tables. */
#pragma once

#include <kscope/monitor.h>

/* Of @monitor, or for NULL of kscope. @columns is the terminal's width, or 0. */
void usage_write(const struct monitor *monitor, unsigned int columns, struct writer *out);
