/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A hash table of fixed-size keys and values, both stored inline and 8-byte aligned. Keys are
 * compared as bytes, padding included. Inserting or removing may move every value.
 */
#pragma once

#include "base/util.h"

struct hash {
	size_t len;
	size_t key_size, value_offset, entry_size;
	size_t nr_slots;
	u32 *tags; /* each slot's hash; 0 if it is free */
	char *entries;
};

/* With a @value_size of 0 the table is a set. */
void hash_init(struct hash *hash, size_t key_size, size_t value_size);
void hash_free(struct hash *hash);
void hash_clear(struct hash *hash);

/* The value of @key, or NULL. */
void *hash_find(const struct hash *hash, const void *key);
/* The value of @key, which is zeroed if the key is new. */
void *hash_insert(struct hash *hash, const void *key);
/* Whether @key was there. */
bool hash_remove(struct hash *hash, const void *key);

/* The value after @value in no particular order, the first one for NULL, or NULL at the end. */
void *hash_next(const struct hash *hash, const void *value);

static inline const void *hash_key(const struct hash *hash, const void *value)
{
	return (const char *)value - hash->value_offset;
}

/* @value is a pointer that the caller declares. The table must not change meanwhile. */
#define hash_for_each(value, hash) \
	for ((value) = hash_next(hash, NULL); (value); (value) = hash_next(hash, value))
