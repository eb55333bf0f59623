/* SPDX-License-Identifier: GPL-2.0-only */
/* printf() formats, over the values of an expression. */
#pragma once

#include <kscope/base.h>

#define FORMAT_WIDTH_MAX 4096

struct format_arg {
	u64 number;
	const char *text; /* NULL for a number */
	size_t len;
	bool is_literal; /* the user wrote it, so it needs no escaping */
};

/* Start with the first four members. */
struct format {
	const char *at, *end;
	const struct format_arg *arg, *args_end;
	const char *problem;
};

/* Plain text, and then maybe a conversion. */
struct format_piece {
	const char *plain;
	size_t plain_len;
	char conversion; /* 0 for none */
	char flags[6];
	int width;     /* negative to pad on the right */
	int precision; /* negative for none */
	u32 size;      /* of the integer */
	const struct format_arg *arg;
};

/* False at the end, or with `problem` set. */
bool format_next(struct format *format, struct format_piece *piece);

static inline bool piece_is_text(const struct format_piece *piece)
{
	return piece->conversion == 's' || piece->conversion == 'c';
}

/* Writes the conversion alone. With @escape, traced text is made safe for a terminal. */
void format_convert(struct writer *out, const struct format_piece *piece, bool escape);
