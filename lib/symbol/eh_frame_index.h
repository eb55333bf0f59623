/* SPDX-License-Identifier: GPL-2.0-only */
/* The search table in .eh_frame_hdr: where each function with CFI starts, and where its FDE is. */
#pragma once

#include "symbol/elf_file.h"

/* Both are distances from `base`. */
struct eh_frame_index_entry {
	s32 function, fde;
} __attribute__((packed));

struct eh_frame_index {
	const struct eh_frame_index_entry *at; /* libelf's; sorted by function */
	size_t len;
	u64 base;
};

/* Empty if @elf has none in the form that all linkers write. */
struct eh_frame_index eh_frame_index_read(Elf *elf);
/* The last function that starts at or below @address; or NULL. */
const struct eh_frame_index_entry *eh_frame_index_find(const struct eh_frame_index *index,
						       u64 address);
