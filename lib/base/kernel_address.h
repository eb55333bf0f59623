/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * One kernel address defeats the randomising of the kernel's layout, and exports and metrics are
 * made to be passed on. So they hold stand-ins: equal for equal addresses within a run, and telling
 * nothing else. A stand-in starts with 0x4b41, "KA".
 */
#pragma once

#include <kscope/base.h>

/* The top 16 MB are left out: nothing there is randomised, and errors such as -22 look like it. */
static inline bool is_kernel_address(u64 value)
{
	return value >= 0xff00000000000000 && value < 0xffffffffff000000;
}

u64 kernel_address_stand_in(u64 address);

/* A signed number is taken for an address only beyond any likely count, size or time. */
static inline u64 hide_kernel_address(u64 value, bool is_signed)
{
	if (likely(!is_kernel_address(value)) || (is_signed && (s64)value > -(1LL << 40)))
		return value;
	return kernel_address_stand_in(value);
}

/* In place, for those that are written in hex or as unsigned decimals. */
void hide_kernel_addresses(char *text, size_t len);

/* SipHash-2-4 of one word. */
u64 siphash_word(const u64 key[2], u64 word);
