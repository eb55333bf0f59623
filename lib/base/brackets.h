/* SPDX-License-Identifier: GPL-2.0-only */
/* The template arguments that make the names of C++ and Rust long. */
#pragma once

#include <kscope/base.h>

/*
 * Appends @name with @filler in place of each <...> that lies within @depth others. The brackets of
 * an operator stay, and so do those of Rust's <Type as Trait>::method.
 */
void write_without_templates(struct writer *out, const char *name, size_t len, unsigned int depth,
			     const char *filler);
