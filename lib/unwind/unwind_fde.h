/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * One row of CFI, written out as an .eh_frame of its own for libunwind. Left to read the file,
 * libunwind would miss the rows of .debug_frame and of static programs, which have no search
 * table, refuse those of functions that sign their return address, and trust corrupt ones.
 */
#pragma once

#include <elfutils/libdw.h>

#include <kscope/base.h>

struct unwind_fde {
	/* A search table of one entry, a CIE and an FDE. A signal frame's take 200 bytes. */
	u8 bytes[512];
	size_t len;
};

/* The FDE covers only @pc. Fails if the row has more than arithmetic on general registers. */
bool unwind_fde_write(struct unwind_fde *fde, Dwarf_Frame *row, u64 pc);
