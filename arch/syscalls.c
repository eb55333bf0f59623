// SPDX-License-Identifier: GPL-2.0-only
/* The names of the system calls. */
#include <asm/unistd.h>

#include "arch/arch.h"

static const char *const names[] = {
#include "syscall_names.h"
};

/* Every architecture numbers these alike, and the machine that builds kscope may not know them. */
#define FIRST_RECENT 451
static const char *const recent_names[] = {
	"cachestat",	     "fchmodat2",	  "map_shadow_stack", "futex_wake",
	"futex_wait",	     "futex_requeue",	  "statmount",	      "listmount",
	"lsm_get_self_attr", "lsm_set_self_attr", "lsm_list_modules", "mseal",
	"setxattrat",	     "getxattrat",	  "listxattrat",      "removexattrat",
	"open_tree_attr",    "file_getattr",	  "file_setattr",
};

const char *arch_syscall_name(s64 number)
{
	u64 recent = (u64)number - FIRST_RECENT;

	if ((u64)number < ARRAY_SIZE(names))
		return names[number];
	return recent < ARRAY_SIZE(recent_names) ? recent_names[recent] : NULL;
}
