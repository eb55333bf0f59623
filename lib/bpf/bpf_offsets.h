/* SPDX-License-Identifier: GPL-2.0-only */
/* Has the kernel look up offsets in its structures, which is far quicker than reading its BTF here. */
#pragma once

#include <linux/types.h>

#include <kscope/base.h>

enum member_kind { MEMBER_INTEGER, MEMBER_POINTER, MEMBER_STRUCT };

struct offset_query {
	const char *type, *path; /* as "task_struct" and "thread.fsbase" */
	enum member_kind kind;
	__u64 *offset;
};

/* Returns a negative errno if any is not there, or if programs cannot be loaded. */
int bpf_find_offsets(const struct offset_query *queries, size_t count);
