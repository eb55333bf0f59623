// SPDX-License-Identifier: GPL-2.0-only
/* Reads printf() formats, and converts one argument at a time. */
#include "expr/format.h"

#include <ctype.h>

#include "expr/tree.h"

static char take_any(struct format *format, const char *set)
{
	return format->at < format->end && strchr(set, *format->at) ? *format->at++ : 0;
}

static void fail(struct format *format, const char *problem)
{
	format->problem = format->problem ?: problem;
}

static const struct format_arg *take_arg(struct format *format, bool is_text)
{
	static const struct format_arg missing;

	if (format->arg == format->args_end) {
		fail(format, "the format needs more arguments");
		return &missing;
	}
	if (is_text && !format->arg->text)
		fail(format, "the format has %s for an argument that is not text");
	return format->arg++;
}

static int take_count(struct format *format)
{
	s64 count = 0;

	if (take_any(format, "*"))
		count = (s32)take_arg(format, false)->number;
	else
		while (count <= FORMAT_WIDTH_MAX && take_any(format, "0123456789"))
			count = 10 * count + format->at[-1] - '0';
	if (llabs(count) <= FORMAT_WIDTH_MAX)
		return count;
	fail(format, "the format has a width or precision above 4096");
	return 0;
}

static u32 take_size(struct format *format)
{
	if (take_any(format, "h"))
		return take_any(format, "h") ? 1 : 2;
	if (!take_any(format, "lLqjzt"))
		return 4;
	take_any(format, "l");
	return 8;
}

static void take_conversion(struct format *format, struct format_piece *piece)
{
	for (char flag; (flag = take_any(format, "-+ #0"));) {
		if (!strchr(piece->flags, flag))
			piece->flags[strlen(piece->flags)] = flag;
	}
	piece->width = take_count(format);
	if (strchr(piece->flags, '-'))
		piece->width = -abs(piece->width);
	piece->precision = take_any(format, ".") ? take_count(format) : -1;
	piece->size = take_size(format);
	piece->conversion = take_any(format, "diuoxXcsp");
	if (!piece->conversion)
		fail(format,
		     "the format has a conversion other than %d %i %u %o %x %X %c %s %p %%");
	piece->arg = take_arg(format, piece->conversion == 's');
	if (piece->arg->text && !strchr("sp", piece->conversion))
		fail(format, "the format has a number's conversion for text; use %s");
}

/* As in "100%" or "5% busy". Directly before a letter, it is more likely a typo. */
static bool is_lone_percent(const struct format *format)
{
	struct format trial = *format;
	struct format_piece piece = {};

	if (format->at < format->end && isalpha((u8)*format->at))
		return false;
	take_conversion(&trial, &piece);
	if (!trial.problem)
		return false;
	if (format->at < format->end && *format->at == ' ')
		return true;
	return !piece.conversion && (trial.at == trial.end || !isalnum((u8)*trial.at));
}

bool format_next(struct format *format, struct format_piece *piece)
{
	const char *percent = memchr(format->at, '%', format->end - format->at) ?: format->end;

	if (format->at == format->end)
		return false;
	*piece = (struct format_piece){ format->at, percent - format->at };
	format->at = percent;
	if (!take_any(format, "%"))
		return true;
	if (take_any(format, "%") || is_lone_percent(format))
		piece->plain_len++;
	else
		take_conversion(format, piece);
	return !format->problem;
}

/* Pads what was written since @start to @width. */
static void pad(struct writer *out, size_t start, int width)
{
	size_t len = out->len - start;
	size_t fill = (size_t)abs(width) > len ? abs(width) - len : 0;

	writer_repeat(out, ' ', fill);
	if (width > 0 && fill) {
		memmove(out->buf + start + fill, out->buf + start, len);
		memset(out->buf + start, ' ', fill);
	}
}

static void convert_text(struct writer *out, const struct format_piece *piece, bool escape)
{
	const struct format_arg *arg = piece->arg;
	char c = arg->number;
	const char *text = piece->conversion == 'c' ? &c : arg->text;
	size_t len = piece->conversion == 'c' ? 1 :
		     piece->precision < 0     ? arg->len :
						MIN(arg->len, (size_t)piece->precision);

	if (escape && !arg->is_literal)
		write_escaped(out, text, len);
	else
		writer_bytes(out, text, len);
}

static void convert_integer(struct writer *out, const struct format_piece *piece)
{
	bool is_signed = piece->conversion == 'd' || piece->conversion == 'i';
	u64 value = extend(piece->arg->number, piece->size, is_signed);
	char spec[16] = "%";

	if (piece->flags[0] || piece->precision >= 0 || strchr("oX", piece->conversion)) {
		*stpcpy(stpcpy(spec + 1, piece->flags), "*.*ll") = piece->conversion;
		writer_printf(out, spec, piece->width, piece->precision, (unsigned long long)value);
	} else if (piece->conversion == 'x') {
		writer_commit(out, put_hex(writer_reserve(out, DIGITS_MAX), value));
	} else if (is_signed) {
		writer_s64(out, value);
	} else {
		writer_u64(out, value);
	}
}

void format_convert(struct writer *out, const struct format_piece *piece, bool escape)
{
	size_t start = out->len;

	if (!piece->conversion)
		return;
	if (piece_is_text(piece)) {
		convert_text(out, piece, escape);
	} else if (piece->conversion == 'p') {
		writer_string(out, "0x");
		writer_commit(out, put_hex(writer_reserve(out, DIGITS_MAX), piece->arg->number));
	} else {
		convert_integer(out, piece);
	}
	pad(out, start, piece->width);
}
