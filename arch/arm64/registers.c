// SPDX-License-Identifier: GPL-2.0-only
#include <kscope/arch.h>

/* perf and struct pt_regs both number x0 to x30 from zero. */
const struct arch_register arch_arguments[ARCH_NR_ARGUMENTS] = {
	{ 0, 0 }, { 1, 8 }, { 2, 16 }, { 3, 24 }, { 4, 32 }, { 5, 40 },
};

const struct arch_register arch_return_value = { 0, 0 };

const char *arch_register_name(unsigned int perf_index)
{
	static const char *const names[] = {
		"x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",	 "x7",	"x8",  "x9",  "x10",
		"x11", "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21",
		"x22", "x23", "x24", "x25", "x26", "x27", "x28", "x29", "lr",  "sp",  "pc",
	};

	return perf_index < ARRAY_SIZE(names) ? names[perf_index] : NULL;
}
