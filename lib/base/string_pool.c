// SPDX-License-Identifier: GPL-2.0-only
#include "base/string_pool.h"

#include "base/digest.h"

void string_pool_init(struct string_pool *pool)
{
	hash_init(&pool->by_digest, sizeof(struct digest), sizeof(char *));
	pool->bytes = 0;
}

void string_pool_free(struct string_pool *pool)
{
	char **copy;

	hash_for_each(copy, &pool->by_digest)
		free(*copy);
	hash_free(&pool->by_digest);
}

const char *string_pool_add(struct string_pool *pool, const char *text)
{
	struct digest key = {};
	char **copy;

	if (!text)
		return NULL;
	digest_string(&key, text);
	copy = hash_insert(&pool->by_digest, &key);
	if (!*copy) {
		*copy = xstrdup(text);
		pool->bytes += strlen(text) + 1;
	}
	return *copy;
}
