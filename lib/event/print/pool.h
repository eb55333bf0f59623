/* SPDX-License-Identifier: GPL-2.0-only */
/* The state of compiling one print format, and the memory of everything that comes of it. */
#pragma once

#include "event/print/record.h"

struct print_pool {
	struct machine *machine; /* for the kernel's symbols and strings */
	struct tep_event *format;
	VEC(void *) blocks;
	/* Something could not be expressed. Compiling goes on, but its result must not be run. */
	bool failed;
};

/* Takes over @block, from malloc(), and returns it. */
static inline void *print_pool_keep(struct print_pool *pool, void *block)
{
	vec_push(&pool->blocks, block);
	return block;
}

#define POOL_NEW(pool, type, count) ((type *)print_pool_keep(pool, xcalloc(count, sizeof(type))))

static inline void print_pool_free(struct print_pool *pool)
{
	vec_for_each(block, &pool->blocks)
		free(*block);
	vec_free(&pool->blocks);
}

/* The field that an argument names. If there is none, the pool has failed. */
static inline const struct tep_format_field *print_pool_field(struct print_pool *pool,
							      const char *name)
{
	const struct tep_format_field *field = tep_find_any_field(pool->format, name);

	pool->failed |= !field;
	return field;
}
