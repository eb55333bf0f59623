/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A module's .eh_frame. A large one has megabytes, of which stacks pass through a few percent. So
 * only its search table is held, and libdw is shown one function's entry at a time.
 */
#pragma once

#include <kscope/stack.h>
#include "symbol/dwarf_view.h"
#include "symbol/eh_frame_index.h"

typedef VEC(u8) entry_bytes;

struct eh_frame {
	struct module *module;
	struct dwarf_view view; /* of the whole section, if there is no `index` */

	struct eh_frame_index index;
	GElf_Shdr section;
	u16 machine;
	entry_bytes shown;  /* a CIE and an FDE, which `view` is of */
	u64 cie_at, fde_at; /* where the section has those */
	size_t cie_len;
};

void eh_frame_open(struct eh_frame *frames, struct module *module);
void eh_frame_close(struct eh_frame *frames);

/* What has the row of @address, if any does. It may be NULL, and is valid until the next call. */
Dwarf_CFI *eh_frame_around(struct eh_frame *frames, u64 address);
