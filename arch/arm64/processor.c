// SPDX-License-Identifier: GPL-2.0-only
#include <kscope/arch.h>

u64 arch_reference_clock(void)
{
	return 0;
}

/* Such an access is an alignment fault here, so no counter has it. */
void arch_split_lock(void)
{
}
