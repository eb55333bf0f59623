/* SPDX-License-Identifier: GPL-2.0-only */
/* What every unit test includes. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>

#include <kscope/base.h>

#include <cmocka.h>

/* splitmix64: the same seed gives the same test on every machine. */
static inline u64 random_next(u64 *state)
{
	u64 z = *state += 0x9e3779b97f4a7c15;

	z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
	z = (z ^ z >> 27) * 0x94d049bb133111eb;
	return z ^ z >> 31;
}

static inline u64 random_below(u64 *state, u64 bound)
{
	return random_next(state) % bound;
}

/* scripts/test-arm64 runs the tests under qemu-user. */
static inline bool is_emulated(void)
{
	return *(getenv("EMULATOR") ?: "");
}

static inline void skip_if_emulated(const char *lacking)
{
	if (!is_emulated())
		return;
	print_message("qemu-user has no %s\n", lacking);
	skip();
}

#define assert_contains(text, part)                                            \
	do {                                                                   \
		const char *text_ = (text), *part_ = (part);                   \
                                                                               \
		if (!text_ || !strstr(text_, part_))                           \
			fail_msg("'%s' lacks '%s'", text_ ?: "(null)", part_); \
	} while (0)
