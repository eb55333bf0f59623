/* SPDX-License-Identifier: GPL-2.0-only */
/* A piece of code that addresses can lie in. It lasts as long as a mapping or a frame has it. */
#pragma once

#include <libelf.h>

#include <kscope/base.h>

struct module;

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
