// SPDX-License-Identifier: GPL-2.0-only
#include <ctype.h>

#include <kscope/base.h>

#define WORD_MAX 127

static bool alike(char a, char b)
{
	return tolower((u8)a) == tolower((u8)b);
}

/* Edits from @a to @b; swapping two neighbours is one. Both are at most WORD_MAX bytes. */
static size_t edit_distance(const char *a, size_t a_len, const char *b, size_t b_len)
{
	u8 rows[3][WORD_MAX + 1] = {};

	for (size_t i = 0; i <= a_len; i++) {
		u8 *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];

		for (size_t j = 0; j <= b_len; j++) {
			if (!i || !j) {
				row[j] = i + j;
				continue;
			}
			row[j] = MIN(MIN(above[j], row[j - 1]) + 1,
				     above[j - 1] + !alike(a[i - 1], b[j - 1]));
			if (i > 1 && j > 1 && alike(a[i - 1], b[j - 2]) &&
			    alike(a[i - 2], b[j - 1]))
				row[j] = MIN(row[j], two_above[j - 2] + 1);
		}
	}
	return rows[a_len % 3][b_len];
}

void nearest_offer(struct nearest *nearest, const char *candidate)
{
	size_t typed = strlen(nearest->word), len = strlen(candidate), distance;

	if (!typed || typed > WORD_MAX || len > WORD_MAX)
		return;
	distance = edit_distance(nearest->word, typed, candidate, len);
	/* A word that is part of another is close however much was left out. */
	if (distance > (typed + 2) / 3 && (typed < 3 || !strstr(candidate, nearest->word)))
		return;
	if (!nearest->best || distance < nearest->distance) {
		nearest->best = candidate;
		nearest->distance = distance;
	}
}

void nearest_suggest(const struct nearest *nearest, const char *prefix, struct error *err)
{
	if (nearest->best)
		error_append(err, "; did you mean %s%s?", prefix, nearest->best);
}
