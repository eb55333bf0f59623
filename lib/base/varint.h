/* SPDX-License-Identifier: GPL-2.0-only */
/* Numbers in seven bits a byte, lowest first, as protobuf has them. */
#pragma once

#include "base/util.h"

#define VARINT_MAX_BYTES 10UL

static inline char *put_varint(char *at, u64 value)
{
	for (; value >= 0x80; value >>= 7)
		*at++ = (char)(value | 0x80);
	*at++ = (char)value;
	return at;
}
