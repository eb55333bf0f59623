// SPDX-License-Identifier: GPL-2.0-only
/* Splits a C expression into tokens. */
#include "expr/lexer.h"

#include <ctype.h>

static struct span span_of(const struct builder *b, const char *start, const char *end)
{
	return (struct span){ start - b->expr->text, end - b->expr->text };
}

static const char *skip_blanks(const char *at)
{
	for (;;) {
		at += strspn(at, BLANKS);
		if (*at != '#' && !skip_prefix(at, "//"))
			return at;
		at = strchrnul(at, '\n');
	}
}

static struct node *lex_number(struct builder *b, const char *start)
{
	const char *end = start + strspn(start, WORD_CHARS ".");
	struct span span = span_of(b, start, end);
	bool is_unsigned;
	char *suffix;
	u64 value;

	if (memchr(start, '.', end - start))
		return build_error(b, span, "there is no floating point");
	errno = 0;
	value = strtoull(start, &suffix, 0);
	if (errno == ERANGE)
		return build_error(b, span, "this number does not fit in 64 bits");
	if (isdigit((u8)*suffix))
		return build_error(b, span, "a number that starts with 0 is octal; drop the 0");
	if (suffix + strspn(suffix, "uUlL") != end || end - suffix > 3)
		return build_error(b, span, "this is not a decimal, 0x hex or 0 octal number");
	is_unsigned = value > INT64_MAX || suffix + strspn(suffix, "lL") != end;
	return build_number(b, value, is_unsigned ? TYPE_ULONG : TYPE_LONG, span);
}

/* Writes the byte that the escape after a backslash stands for, and returns the escape's end. */
static const char *unescape(const char *at, struct writer *bytes)
{
	static const char letters[] = "abefnrtv", meanings[] = "\a\b\033\f\n\r\t\v";
	bool is_hex = *at == 'x' && isxdigit((u8)at[1]);
	size_t len = is_hex ? MIN(strspn(at + 1, "0123456789abcdefABCDEF"), 2) :
			      MIN(strspn(at, "01234567"), 3);
	const char *letter = strchr(letters, *at);
	char digits[4] = {};

	if (!len) {
		writer_char(bytes, letter ? meanings[letter - letters] : *at);
		return at + 1;
	}
	memcpy(digits, at + is_hex, len);
	writer_char(bytes, strtoul(digits, NULL, is_hex ? 16 : 8));
	return at + is_hex + len;
}

/* Kernel filters take text in single quotes too, so only one byte in them is a character. */
static struct node *lex_quoted(struct builder *b, const char *start)
{
	__cleanup(writer_free) struct writer bytes = {};
	const char *at = start + 1;
	struct node *node;

	while (*at != *start) {
		if (!*at)
			return build_error(b, span_of(b, start, at), "the closing %c is missing",
					   *start);
		if (*at == '\\' && at[1])
			at = unescape(at + 1, &bytes);
		else
			writer_char(&bytes, *at++);
	}
	node = build_string(b, writer_text(&bytes), bytes.len, span_of(b, start, at + 1));
	if (*start == '\'' && bytes.len == 1) {
		node->kind = NODE_NUMBER;
		node->type = TYPE_INT;
		node->value = extend(node->text[0], 1, true);
	}
	return node;
}

static size_t operator_len(const char *at)
{
	static const char pairs[][3] = {
		"<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "++", "--"
	};

	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
		if (skip_prefix(at, pairs[i]))
			return 2;
	}
	return strchr("+-*/%<>=!~&|^?:,()[]", *at) ? 1 : 0;
}

struct token lex(struct builder *b, size_t at)
{
	const char *start = skip_blanks(b->expr->text + at);
	struct token end = { TOKEN_END, span_of(b, start, start) };
	struct node *literal;
	size_t len;

	if (!*start || b->failure)
		return end;
	if (isdigit((u8)*start) || *start == '"' || *start == '\'') {
		literal = isdigit((u8)*start) ? lex_number(b, start) : lex_quoted(b, start);
		return literal ? (struct token){ TOKEN_LITERAL, literal->span, literal } : end;
	}
	len = strspn(start, WORD_CHARS);
	if (len)
		return (struct token){ TOKEN_NAME, span_of(b, start, start + len) };
	len = operator_len(start);
	if (len)
		return (struct token){ TOKEN_OPERATOR, span_of(b, start, start + len) };
	build_error(b, span_of(b, start, start + 1), "stray character%s",
		    *start == ';' ? "; separate expressions with a comma" :
		    *start == '.' ? "; only a filter that the kernel accepts can have a suffix" :
				    "");
	return end;
}
