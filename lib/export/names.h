/* SPDX-License-Identifier: GPL-2.0-only */
/* Numbers distinct strings from 0, in order of appearance. */
#pragma once

#include <kscope/base.h>

struct names {
	string_vec strings;
	struct hash index;
	struct writer scratch; /* the caller spells a name here for names_take_*() */
	struct writer escaped;
};

void names_init(struct names *names);
void names_free(struct names *names);

u32 names_add(struct names *names, const char *text);
/* Both add what `scratch` holds and empty it; the second as write_escaped() shows it. */
u32 names_take_raw(struct names *names);
u32 names_take_escaped(struct names *names);

/* As an array of strings. */
void names_write_json(const struct names *names, struct writer *out);
