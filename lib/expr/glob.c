// SPDX-License-Identifier: GPL-2.0-only
/* Matches text against *, ? and [a-z]. */
#include "expr/glob.h"

/* Just after a '['. Without its ']' that is an ordinary character. */
static bool step_class(struct glob *glob, u8 c)
{
	const char *at = glob->at, *end = glob->end;
	bool negated = at < end && (*at == '!' || (*at == '^' && glob->caret_negates));
	bool found = false;

	for (at += negated; at < end;) {
		u8 low = *at++, high = low;

		if (end - at >= 2 && at[0] == '-' && at[1] != ']') {
			high = at[1];
			at += 2;
		}
		found |= low <= c && c <= high;
		if (at < end && *at == ']') {
			glob->at = at + 1;
			return found != negated;
		}
	}
	return c == '[';
}

bool glob_step(struct glob *glob, u8 c)
{
	u8 element = *glob->at++;

	if (element == '[')
		return step_class(glob, c);
	if (element == '\\')
		return c == (u8)*glob->at++;
	return element == '?' || c == element;
}

bool glob_match(struct glob glob, const char *text, size_t len)
{
	/* After a mismatch, only the latest star needs to take one more byte. */
	const char *after_star = NULL;
	size_t star_end = 0;

	for (size_t i = 0;;) {
		if (!glob_at_end(&glob) && *glob.at == '*') {
			after_star = ++glob.at;
			star_end = i;
			if (glob_at_end(&glob))
				return true;
		} else if (i == len) {
			return glob_at_end(&glob);
		} else if (!glob_at_end(&glob) && glob_step(&glob, text[i])) {
			i++;
		} else if (after_star) {
			glob.at = after_star;
			i = ++star_end;
		} else {
			return false;
		}
	}
}
