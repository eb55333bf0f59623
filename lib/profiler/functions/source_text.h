/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The lines of a source file. Its path comes from a traced program or a recording, and kscope may
 * be root, so only a regular file that is named as source code is ever read.
 */
#pragma once

#include <kscope/base.h>

#define SOURCE_MAX_BYTES (16 << 20)
#define SOURCE_MAX_LINE_BYTES 512

/* All zeroes has no lines. */
struct source_text {
	char *bytes;
	VEC(u32) starts; /* of each line, and then of what would follow the last */
};

/* Returns NULL, or a literal that says why it has no lines. */
const char *source_text_read(struct source_text *text, const char *path);
void source_text_free(struct source_text *text);

/* Line @number, from 1, with spaces for its tabs; or NULL if there is none. Free it. */
char *source_text_line(const struct source_text *text, u64 number);
