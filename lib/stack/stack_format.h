/* SPDX-License-Identifier: GPL-2.0-only */
/* What the encoder and the decoder agree on. Documentation/recording-stacks.md lists the fields. */
#pragma once

#include "stack/raw_stack.h"
#include "stack/stack_codec.h"
#include "stack/stacks_private.h"

enum entry_kind {
	ENTRY_RESET = 1,
	ENTRY_STRING,
	ENTRY_MODULE,
	ENTRY_MAPPING,
	ENTRY_FRAME,
	ENTRY_STACK,
	ENTRY_SOURCES,
	ENTRY_SHORTCOMING,
	ENTRY_OVERFLOWS,
};

#define MAX_STRING_BYTES (64 * 1024UL)
/* Notes come on top of STACK_MAX_FRAMES. */
#define MAX_RECORDED_DEPTH (2UL * STACK_MAX_FRAMES)

/* Between two resets. The encoder resets at half of either. */
#define MAX_DEFINITIONS (1UL << 22)
#define MAX_TOTAL_STRING_BYTES (256UL << 20)

static inline u64 zigzag(s64 value)
{
	return (u64)value << 1 ^ (u64)(value >> 63);
}

static inline u64 unzigzag(u64 value)
{
	return value >> 1 ^ -(value & 1);
}
