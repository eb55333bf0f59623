/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Patterns as the kernel's glob_match() reads them, byte by byte. fnmatch() needs NUL-terminated
 * text, follows the locale, and differs on malformed patterns.
 */
#pragma once

#include <kscope/base.h>

struct glob {
	const char *at, *end;
	bool caret_negates; /* [^a] is [!a] */
};

static inline bool glob_at_end(const struct glob *glob)
{
	/* A final backslash quotes nothing. */
	return glob->at == glob->end || (glob->at + 1 == glob->end && *glob->at == '\\');
}

/* Whether the next element, which must not be a star, accepts @c. Moves past it either way. */
bool glob_step(struct glob *glob, u8 c);

bool glob_match(struct glob glob, const char *text, size_t len);
