/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Moves a record from another kernel's layout into this one's, field by field and by name. Neither
 * the format's text nor the record is trusted, so libtraceevent never sees that text. Everything
 * here depends on nothing but its arguments.
 */
#pragma once

#include <kscope/base.h>

struct translation;

/* @from and @to are the texts of format files. */
int translation_new(const char *from, const char *to, struct translation **result,
		    struct error *err);
void translation_free(struct translation *translation);
DEFINE_CLEANUP(struct translation *, translation_free)

/* The fields that will read as 0 or empty, or that may be cut, as a list; or NULL. */
const char *translation_mismatches(const struct translation *translation);
/* Whether the print format of @to suits the result. Kernel addresses need the @same_boot. */
bool translation_prints_alike(const struct translation *translation, bool same_boot);

/* Replaces the contents of @out with a record in which every field is whole. */
int translate(const struct translation *translation, const char *record, size_t size,
	      struct writer *out, struct error *err);
