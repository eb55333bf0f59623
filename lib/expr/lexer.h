/* SPDX-License-Identifier: GPL-2.0-only */
/* Splits a C expression into tokens. */
#pragma once

#include "expr/build.h"

enum token_kind {
	TOKEN_END, /* also follows an error */
	TOKEN_NAME,
	TOKEN_LITERAL,
	TOKEN_OPERATOR,
};

struct token {
	enum token_kind kind;
	struct span span;
	struct node *literal;
};

/* The first token from byte @at of the builder's text. */
struct token lex(struct builder *b, size_t at);
