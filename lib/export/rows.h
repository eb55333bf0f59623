/* SPDX-License-Identifier: GPL-2.0-only */
/* Numbers distinct rows of one size from 0, in order of appearance. Rows compare as bytes. */
#pragma once

#include <kscope/base.h>

struct rows {
	struct hash index;
	struct writer bytes;
};

static inline void rows_init(struct rows *rows, size_t row_size)
{
	*rows = (struct rows){};
	hash_init(&rows->index, row_size, sizeof(u32));
}

static inline void rows_free(struct rows *rows)
{
	hash_free(&rows->index);
	writer_free(&rows->bytes);
}

static inline size_t rows_len(const struct rows *rows)
{
	return rows->index.len;
}

static inline const void *rows_at(const struct rows *rows, size_t number)
{
	return rows->bytes.buf + number * rows->index.key_size;
}

static inline u32 rows_add(struct rows *rows, const void *row)
{
	size_t len = rows_len(rows);
	u32 *number = hash_insert(&rows->index, row);

	if (rows_len(rows) > len) {
		*number = len;
		writer_bytes(&rows->bytes, row, rows->index.key_size);
	}
	return *number;
}
