// SPDX-License-Identifier: GPL-2.0-only
#include "export/names.h"

#include <zlib.h>

void names_init(struct names *names)
{
	*names = (struct names){};
	hash_init(&names->index, sizeof(u64), sizeof(u32));
}

void names_free(struct names *names)
{
	string_vec_free(&names->strings);
	hash_free(&names->index);
	writer_free(&names->scratch);
	writer_free(&names->escaped);
}

u32 names_add(struct names *names, const char *text)
{
	/* Strings with one checksum take successive keys. */
	u64 key = (u64)crc32_z(0, (const Bytef *)text, strlen(text)) << 32;
	u32 *id;

	for (; (id = hash_find(&names->index, &key)); key++)
		if (streq(names->strings.at[*id], text))
			return *id;
	id = hash_insert(&names->index, &key);
	*id = names->strings.len;
	vec_push(&names->strings, xstrdup(text));
	return *id;
}

u32 names_take_raw(struct names *names)
{
	const char *text = writer_text(&names->scratch);

	names->scratch.len = 0;
	return names_add(names, text);
}

u32 names_take_escaped(struct names *names)
{
	names->escaped.len = 0;
	write_escaped(&names->escaped, names->scratch.buf, names->scratch.len);
	names->scratch.len = 0;
	return names_add(names, writer_text(&names->escaped));
}

void names_write_json(const struct names *names, struct writer *out)
{
	writer_char(out, '[');
	vec_for_each(string, &names->strings) {
		if (string > names->strings.at)
			writer_char(out, ',');
		write_json_string(out, *string, strlen(*string));
	}
	writer_char(out, ']');
}
