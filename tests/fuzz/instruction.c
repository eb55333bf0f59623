// SPDX-License-Identifier: GPL-2.0-only
/* Machine code, of which a damaged or hostile file can hold anything. */
#include "fuzz.h"

#include "arch/instruction.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct instruction whole, alone;

	for (size_t at = 0; at < size; at++) {
		arch_can_probe(data + at, size - at);
		if (!arch_decode(data + at, size - at, at, &whole))
			continue;
		assert(whole.len > 0 && whole.len <= MIN(size - at, ARCH_INSTRUCTION_MAX_BYTES));
		/* What follows an instruction has no say in it, and no less than all of it will do. */
		assert(arch_decode(data + at, whole.len, at, &alone));
		assert(alone.len == whole.len && alone.kind == whole.kind &&
		       alone.target == whole.target);
		assert(!arch_decode(data + at, whole.len - 1, at, &alone));
	}
	assert(arch_seek_jump(data, size, 0, 64, 64) <= size);
	return 0;
}
