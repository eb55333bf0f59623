/* SPDX-License-Identifier: GPL-2.0-only */
/* One lasting copy of each distinct string. */
#pragma once

#include <kscope/base.h>

struct string_pool {
	struct hash by_digest;
	size_t bytes;
};

void string_pool_init(struct string_pool *pool);
void string_pool_free(struct string_pool *pool);
/* NULL for NULL. */
const char *string_pool_add(struct string_pool *pool, const char *text);
