// SPDX-License-Identifier: GPL-2.0-only
/* Linear probing, at most half full. */
#include <kscope/base.h>

static inline u64 mix(u64 state, u64 word)
{
	__uint128_t product = (__uint128_t)(state ^ word) * 0x9e3779b97f4a7c15;

	return (u64)product ^ (u64)(product >> 64);
}

/* Keys are mostly a word or two, too short to pay for a call to memcmp() or memcpy(). */
static inline u64 load_word(const char *bytes, size_t left)
{
	u64 word = 0;

	if (left >= 8)
		memcpy(&word, bytes, 8);
	else if (left == 4)
		memcpy(&word, bytes, 4);
	else
		memcpy(&word, bytes, left);
	return word;
}

static inline u32 tag_of(const struct hash *hash, const char *key)
{
	u64 state = 0x243f6a8885a308d3;

	for (size_t at = 0; at < hash->key_size; at += 8)
		state = mix(state, load_word(key + at, hash->key_size - at));
	return (u32)(mix(state, 0) >> 32) | 1U << 31;
}

static inline char *entry_at(const struct hash *hash, size_t slot)
{
	return hash->entries + slot * hash->entry_size;
}

static inline bool same_key(const struct hash *hash, const char *a, const char *b)
{
	for (size_t at = 0; at < hash->key_size; at += 8)
		if (load_word(a + at, hash->key_size - at) !=
		    load_word(b + at, hash->key_size - at))
			return false;
	return true;
}

/* The slot that holds @key, or the free one where it belongs. */
static inline size_t probe(const struct hash *hash, const void *key, u32 tag)
{
	size_t mask = hash->nr_slots - 1, slot = tag & mask;

	while (hash->tags[slot] &&
	       (hash->tags[slot] != tag || !same_key(hash, entry_at(hash, slot), key)))
		slot = (slot + 1) & mask;
	return slot;
}

static void grow(struct hash *hash)
{
	struct hash old = *hash;

	hash->nr_slots = old.nr_slots ? 2 * old.nr_slots : 16;
	hash->tags = xcalloc(hash->nr_slots, sizeof(*hash->tags));
	hash->entries = xreallocarray(NULL, hash->nr_slots, hash->entry_size);
	for (size_t from = 0; from < old.nr_slots; from++) {
		size_t to;

		if (!old.tags[from])
			continue;
		to = probe(hash, entry_at(&old, from), old.tags[from]);
		hash->tags[to] = old.tags[from];
		memcpy(entry_at(hash, to), entry_at(&old, from), hash->entry_size);
	}
	free(old.tags);
	free(old.entries);
}

void hash_init(struct hash *hash, size_t key_size, size_t value_size)
{
	*hash = (struct hash){ .key_size = key_size, .value_offset = roundup(key_size, 8) };
	hash->entry_size = MAX(hash->value_offset + roundup(value_size, 8), 8);
}

void hash_free(struct hash *hash)
{
	free(TAKE(hash->tags));
	free(TAKE(hash->entries));
	hash->len = hash->nr_slots = 0;
}

void hash_clear(struct hash *hash)
{
	if (hash->len)
		memset(hash->tags, 0, hash->nr_slots * sizeof(*hash->tags));
	hash->len = 0;
}

void *hash_find(const struct hash *hash, const void *key)
{
	size_t slot;

	if (!hash->len)
		return NULL;
	slot = probe(hash, key, tag_of(hash, key));
	return hash->tags[slot] ? entry_at(hash, slot) + hash->value_offset : NULL;
}

void *hash_insert(struct hash *hash, const void *key)
{
	u32 tag = tag_of(hash, key);
	size_t slot;

	if (2 * hash->len >= hash->nr_slots)
		grow(hash);
	slot = probe(hash, key, tag);
	if (!hash->tags[slot]) {
		hash->tags[slot] = tag;
		hash->len++;
		memset(entry_at(hash, slot), 0, hash->entry_size);
		memcpy(entry_at(hash, slot), key, hash->key_size);
	}
	return entry_at(hash, slot) + hash->value_offset;
}

bool hash_remove(struct hash *hash, const void *key)
{
	size_t mask = hash->nr_slots - 1, hole;

	if (!hash->len)
		return false;
	hole = probe(hash, key, tag_of(hash, key));
	if (!hash->tags[hole])
		return false;

	/* Pull back each later entry whose probe passed the hole, so that no tombstones pile up. */
	for (size_t slot = (hole + 1) & mask; hash->tags[slot]; slot = (slot + 1) & mask) {
		if (((slot - hash->tags[slot]) & mask) < ((slot - hole) & mask))
			continue;
		hash->tags[hole] = hash->tags[slot];
		memcpy(entry_at(hash, hole), entry_at(hash, slot), hash->entry_size);
		hole = slot;
	}
	hash->tags[hole] = 0;
	hash->len--;
	return true;
}

void *hash_next(const struct hash *hash, const void *value)
{
	size_t slot = 0;

	if (value)
		slot = ((const char *)hash_key(hash, value) - hash->entries) / hash->entry_size + 1;
	for (; slot < hash->nr_slots; slot++)
		if (hash->tags[slot])
			return entry_at(hash, slot) + hash->value_offset;
	return NULL;
}
