/* SPDX-License-Identifier: GPL-2.0-only */
/* The kernel's symbols. /proc/kallsyms is read at the first look-up, not before. */
#pragma once

#include <libelf.h>

#include <kscope/machine.h>

/* Cuts up a line of the file, which @symbol then points into. */
bool kallsyms_parse_line(char *line, struct kernel_symbol *symbol);

struct kallsyms *kallsyms_new(void);
/* Tables that never change, and never ask the running kernel: a copy of the file, or a vmlinux. */
struct kallsyms *kallsyms_from_text(FILE *file);
struct kallsyms *kallsyms_from_elf(Elf *elf);
void kallsyms_free(struct kallsyms *kallsyms);

/* Answers in place of the running kernel, as kallsyms_find_code(), _address() and _problem() do. */
struct kallsyms_source {
	bool (*find)(struct kallsyms_source *source, u64 address, struct kernel_symbol *symbol);
	u64 (*address)(struct kallsyms_source *source, const char *name);
	const char *(*problem)(const struct kallsyms_source *source);
};

void kallsyms_set_source(struct kallsyms *kallsyms, struct kallsyms_source *source);
/* Why look-ups have failed, and the remedy; NULL if nothing would help. */
const char *kallsyms_problem(const struct kallsyms *kallsyms);
size_t kallsyms_bytes(const struct kallsyms *kallsyms);
