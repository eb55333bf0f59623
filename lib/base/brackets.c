// SPDX-License-Identifier: GPL-2.0-only
#include "base/brackets.h"

/* Whether the bracket at @at belongs to "->", or to a name such as operator<< or operator<=>. */
static bool is_operator(const char *name, size_t at)
{
	size_t start = at, len = strlen("operator");

	if (name[at] == '>' && at && name[at - 1] == '-')
		return true;
	while (start && at - start < 2 && strchr("<=>", name[start - 1]))
		start--;
	return start >= len && !memcmp(name + start - len, "operator", len);
}

void write_without_templates(struct writer *out, const char *name, size_t len, unsigned int depth,
			     const char *filler)
{
	unsigned int level = 0;

	for (size_t at = 0; at < len; at++) {
		bool opens = name[at] == '<' && at && !is_operator(name, at);
		bool closes = name[at] == '>' && level && !is_operator(name, at);

		level += opens;
		if (level <= depth)
			writer_char(out, name[at]);
		else if (opens && level == depth + 1)
			writer_string(out, filler);
		level -= closes;
	}
}
