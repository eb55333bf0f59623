/* SPDX-License-Identifier: GPL-2.0-only */
/* A piece of code that addresses can lie in. It lasts as long as a mapping or a frame has it. */
#pragma once

#include <libelf.h>

#include "base/util.h"

struct module;

/* Recordings hold these numbers, so add new ones at the end. */
enum module_kind {
	MODULE_FILE,
	MODULE_VDSO,   /* or other code that the kernel puts into a process */
	MODULE_JIT,    /* one process's anonymous code, named by its perf-PID.map */
	MODULE_KERNEL, /* the kernel itself, one of its modules, or its BPF programs */
};

enum module_kind module_kind(const struct module *module);
/* As the process saw it; "[vdso]", "[kernel.kallsyms]", "[ext4]" and so on for the rest. */
const char *module_path(const struct module *module);
/* NULL if it has none. */
const u8 *module_build_id(const struct module *module, size_t *len);
/* The address that its first segment was linked for: 0 if it is position-independent. */
u64 module_link_base(const struct module *module);

/*
 * The mapped file, and its separate debug file; NULL if there is none, or it was overwritten. Each
 * call costs a system call. They are read, not mapped, so ask libelf only for the parts you need.
 * A while after a module's last mapping has gone they are closed, and it is never mapped again.
 */
Elf *module_elf(struct module *module);
Elf *module_debug_elf(struct module *module);
/* Whether the mapped file has @len bytes at @offset. Unlike libelf, this keeps no copy of them. */
bool module_read(struct module *module, u64 offset, void *bytes, size_t len);
