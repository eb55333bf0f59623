/* SPDX-License-Identifier: GPL-2.0-only */
/* One step by any row of CFI, through libunwind: slow, but it recovers every register. */
#pragma once

#include <elfutils/libdw.h>

#include "unwind/unwind_cursor.h"

struct unw_addr_space;

struct unw_addr_space *unwind_general_new(void);
void unwind_general_free(struct unw_addr_space *libunwind);

/* @cursor stays at its frame unless this gives STEP_MOVED. */
enum step unwind_general_step(struct unw_addr_space *libunwind, struct unwind_cursor *cursor,
			      Dwarf_Frame *row);
