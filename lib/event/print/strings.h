/* SPDX-License-Identifier: GPL-2.0-only */
/* The kernel's constant strings that events point to, from tracefs's printk_formats. */
#pragma once

#include "base/hash.h"

/* All zeroes has none. */
struct print_strings {
	char *file;
	struct hash by_address; /* of const char *, into `file` */
};

/* Reads the file, unless that has been done. If it cannot be read, there are no strings. */
void print_strings_load(struct print_strings *strings);
void print_strings_free(struct print_strings *strings);

/* The string at @address, or NULL. They must have been loaded. */
const char *print_strings_find(const struct print_strings *strings, u64 address);
