/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the very file that a process mapped, whatever has happened to either since. */
#pragma once

#include "symbol/elf_file.h"
#include "symbol/roots.h"
#include "stack/spaces.h"

/* @path is the event's, less " (deleted)". Fails with -ETIMEDOUT, -EACCES, or else -ENOENT. */
int mapped_file_open(struct roots *roots, const struct mmap_event *event, const char *path,
		     struct elf_file **file);

/* Whether @file has the inode that @event gives. */
bool is_mapped_inode(const struct elf_file *file, const struct mmap_event *event);

/* The vDSO of kscope, and the one that @event maps; or NULL. */
struct elf_file *own_vdso_open(void);
struct elf_file *mapped_vdso_open(const struct mmap_event *event);

/* A 32-bit process has another vDSO than kscope. */
static inline bool is_compat_vdso(const struct mmap_event *event)
{
	return event->start <= UINT32_MAX;
}
