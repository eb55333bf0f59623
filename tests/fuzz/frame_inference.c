// SPDX-License-Identifier: GPL-2.0-only
/* Any bytes as code without CFI. */
#include "fuzz.h"

#include "arch/unwind.h"
#include "symbol/dwarf_bytes.h"

#define START 0x10000

static size_t read_code(void *arg, u64 address, u8 *bytes, size_t len)
{
	struct dwarf_bytes rest = bytes_from(*(struct dwarf_bytes *)arg, address - START);

	len = MIN(len, rest.len);
	if (len)
		memcpy(bytes, rest.at, len);
	return len;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct dwarf_bytes code = { data, size };
	u64 pc = START + bytes_take(&code, 1);

	for (int form = 0; form < 4; form++) {
		struct code_source source = { read_code, &code, form == 3, form == 2 ? START : 0 };
		struct frame_layout layout;
		enum inferred kind = arch_infer_frame(&source, pc, form, &layout);

		assert((kind != INFERRED_LIKELY && kind != INFERRED_LAYOUT) ||
		       layout.ra_offset == -8);
	}
	return 0;
}
