/* SPDX-License-Identifier: GPL-2.0-only */
/* The text of -h, made from the registry and the option tables. */
#pragma once

#include "core/monitor.h"

/* Of @monitor, or for NULL of kscope. @columns is the terminal's width, or 0. */
void usage_write(const struct monitor *monitor, unsigned int columns, struct writer *out);

/* @label, and beside it @text, wrapped from column @indent on. */
void usage_write_entry(unsigned int columns, const char *label, size_t indent, const char *text,
		       struct writer *out);
