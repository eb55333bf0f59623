/* SPDX-License-Identifier: GPL-2.0-only */
/* What every fuzz target includes. */
#pragma once

#include <assert.h>

#include <kscope/base.h>

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

/* Keeps the input out of the corpus. */
#define FUZZ_REJECT (-1)

/* Fills @value from the front of the input, and with zeroes once that has run out. */
static inline void fuzz_take(const u8 **data, size_t *size, void *value, size_t bytes)
{
	size_t len = MIN(*size, bytes);

	memset(value, 0, bytes);
	memcpy(value, *data, len);
	*data += len;
	*size -= len;
}

/* Whatever is refused is refused with a reason. */
static inline bool fuzz_accepted(int result, const struct error *err)
{
	assert(result >= 0 || (err->text && *err->text && err->status));
	return result >= 0;
}
