/* SPDX-License-Identifier: GPL-2.0-only */
/* The arguments of a static probe: from the text of its note to how each is fetched. */
#pragma once

#include <kscope/probes.h>
#include "symbol/elf_file.h"

#define USDT_MAX_ARGUMENTS 12

/* Where the symbols in operands are sought. */
struct usdt_scope {
	struct elf_file *file;	/* may be NULL */
	struct elf_file *debug; /* for the caller to free */
	bool debug_sought;
	u64 address, file_offset; /* of the probe */
};

void usdt_parse_arguments(const char *text, struct usdt_scope *scope, usdt_argument_vec *arguments);
void usdt_arguments_free(usdt_argument_vec *arguments);
