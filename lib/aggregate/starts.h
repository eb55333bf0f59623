/* SPDX-License-Identifier: GPL-2.0-only */
/* Pending starts by key, in user space. Their memory is reused, so only a new peak allocates. */
#pragma once

#include <kscope/pairs.h>

struct starts *starts_new(size_t max_starts);
void starts_free(struct starts *starts);

/* A start stays where it is until it is removed. The innermost, or NULL if there is none. */
struct pair_start *starts_find(const struct starts *starts, u64 key);
/* A start inside any that @key has, to be filled in with starts_set(), or NULL if it is full. */
struct pair_start *starts_add(struct starts *starts, u64 key);
/* With @keep, start->sample becomes a copy of @sample. */
void starts_set(struct pair_start *start, s64 tag, const struct sample *sample, bool keep);
void starts_remove(struct starts *starts, struct pair_start *start);
/* In no particular order. A removal moves the last start into the gap. */
struct pair_start *starts_at(const struct starts *starts, size_t index);
