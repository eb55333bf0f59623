// SPDX-License-Identifier: GPL-2.0-only
#include <ctype.h>
#include <wchar.h>

#include <kscope/base.h>

/* The length of the well-formed multi-byte sequence at @text, or 0. */
static size_t utf8_decode(const char *text, size_t left, u32 *code)
{
	static const u32 least[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	u8 lead = text[0];
	size_t len = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;

	if (lead < 0xc2 || lead > 0xf4 || len > left)
		return 0;
	*code = lead & (0x7f >> len);
	for (size_t i = 1; i < len; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (text[i] & 0x3f);
	}
	if (*code < least[len] || *code > 0x10ffff || (*code >= 0xd800 && *code <= 0xdfff))
		return 0;
	return len;
}

static inline bool is_printable_ascii(u8 c)
{
	return c >= ' ' && c < 0x7f;
}

static inline bool is_c1_control(u32 code)
{
	return code >= 0x80 && code < 0xa0;
}

static char *put_byte_escape(char *at, const char *prefix, u8 c)
{
	if (c == '\n' || c == '\t' || c == '\r')
		return stpcpy(at, c == '\n' ? "\\n" : c == '\t' ? "\\t" : "\\r");
	at = stpcpy(at, prefix);
	*at++ = "0123456789abcdef"[c >> 4];
	*at++ = "0123456789abcdef"[c & 15];
	return at;
}

void write_escaped(struct writer *writer, const char *text, size_t len)
{
	char *at = writer_reserve(writer, 4 * len);

	for (size_t i = 0; i < len;) {
		size_t size;
		u32 code;

		if (likely(is_printable_ascii(text[i]))) {
			*at++ = text[i++];
			continue;
		}
		size = utf8_decode(text + i, len - i, &code);
		if (size && !is_c1_control(code)) {
			at = mempcpy(at, text + i, size);
			i += size;
		} else {
			at = put_byte_escape(at, "\\x", text[i++]);
		}
	}
	writer_commit(writer, at);
}

void write_json_string(struct writer *writer, const char *text, size_t len)
{
	char *at = writer_reserve(writer, 6 * len + 2);

	*at++ = '"';
	for (size_t i = 0; i < len;) {
		u8 c = text[i];
		size_t size;
		u32 code;

		if (likely(is_printable_ascii(c))) {
			if (c == '"' || c == '\\')
				*at++ = '\\';
			*at++ = text[i++];
			continue;
		}
		size = utf8_decode(text + i, len - i, &code);
		if (c < 0x80 || (size && is_c1_control(code)))
			at = put_byte_escape(at, "\\u00", size ? code : c);
		else if (size)
			at = mempcpy(at, text + i, size);
		else
			at = stpcpy(at, "\xef\xbf\xbd");
		i += size ?: 1;
	}
	*at++ = '"';
	writer_commit(writer, at);
}

size_t text_columns(const char *text, size_t len)
{
	size_t columns = 0;

	for (size_t i = 0; i < len;) {
		u32 code;
		size_t size = utf8_decode(text + i, len - i, &code);
		int width = size ? wcwidth(code) : 1;

		columns += width < 0 ? 1 : width;
		i += size ?: 1;
	}
	return columns;
}

/* Between plain quotes, the escape that shows a control character would be taken literally. */
static void write_dollar_quoted(struct writer *out, const char *word)
{
	writer_string(out, "$'");
	for (; *word; word++) {
		if (iscntrl((u8)*word) || *word == '\'' || *word == '\\')
			writer_printf(out, "\\x%02x", (u8)*word);
		else
			writer_char(out, *word);
	}
	writer_char(out, '\'');
}

void write_shell_word(struct writer *out, const char *word)
{
	bool plain = *word, control = false;

	for (const char *at = word; *at; at++) {
		plain &= isalnum((u8)*at) || strchr("_-+=:,./@%", *at);
		control |= iscntrl((u8)*at);
	}
	if (control) {
		write_dollar_quoted(out, word);
		return;
	}
	if (plain) {
		writer_string(out, word);
		return;
	}
	writer_char(out, '\'');
	for (; *word; word++) {
		if (*word == '\'')
			writer_string(out, "'\\''");
		else
			writer_char(out, *word);
	}
	writer_char(out, '\'');
}
