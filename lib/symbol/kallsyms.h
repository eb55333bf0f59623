/* SPDX-License-Identifier: GPL-2.0-only */
/* The kernel's symbols. /proc/kallsyms is read at the first look-up, not before. */
#pragma once

#include <libelf.h>

#include "base/util.h"

struct kallsyms;

struct kernel_symbol {
	const char *name;
	const char *module; /* "[ext4]", "[bpf]" and so on; NULL in the kernel itself */
	u64 start;
};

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

/* The symbol that holds @address, or NULL. @start may be NULL. Names live as long as @kallsyms. */
const char *kallsyms_name(struct kallsyms *kallsyms, u64 address, u64 *start);

/* Where a symbol of the kernel itself starts, or 0. This is a linear search. */
u64 kallsyms_address(struct kallsyms *kallsyms, const char *name);

/*
 * For a caller that asks once for each address of code. It knows of modules and BPF programs that
 * were loaded later, and does not read the file if it may use BPF.
 */
bool kallsyms_find_code(struct kallsyms *kallsyms, u64 address, struct kernel_symbol *symbol);

/* Why look-ups have failed, and the remedy; NULL if nothing would help. */
const char *kallsyms_problem(const struct kallsyms *kallsyms);
size_t kallsyms_bytes(const struct kallsyms *kallsyms);
