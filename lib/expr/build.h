/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The type checker: each function makes a node from checked operands, and folds constants. On an
 * error it returns NULL, as it does when an operand is NULL, so a caller checks only the last one.
 */
#pragma once

#include "expr/tree.h"

#define BLANKS " \t\n\v\f\r"
#define WORD_CHARS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

struct builder {
	struct expr *expr;
	const struct expr_scope *scope;
	struct error *err;
	int failure; /* the negative errno of the first error */
	unsigned int nesting;
};

/* -EINVAL if @text is too long. */
int builder_start(struct builder *b, const struct expr_scope *scope, const char *text,
		  struct error *err);
/* Hands over the expression, or frees it and returns the failure. */
int builder_finish(struct builder *b, struct node *root, struct expr **expr);

/* Only the first error is kept. Returns NULL. */
__printf(3, 4) struct node *build_error(struct builder *b, struct span at, const char *format, ...);
/* Reports that the word @at is no variable, then @advice, and lists those that are. */
struct node *build_unknown(struct builder *b, struct span at, const char *advice);
/* Counts a level of recursion, which the caller takes off `nesting` again. False if too deep. */
bool build_descend(struct builder *b, struct span at);

static inline struct span span_join(struct span a, struct span b)
{
	return (struct span){ MIN(a.start, b.start), MAX(a.end, b.end) };
}

/* Unchecked. The span grows to cover each argument that is added. */
struct node *build_node(struct builder *b, enum node_kind kind, struct type type, struct span at);
struct node *node_add(struct node *node, struct node *arg);

struct node *build_number(struct builder *b, u64 value, struct type type, struct span at);
struct node *build_string(struct builder *b, const char *text, size_t len, struct span at);
/* Without the variable's bias, which build_variable() adds. */
struct node *build_unbiased(struct builder *b, const struct expr_var *var, struct span at);
struct node *build_variable(struct builder *b, const struct expr_var *var, struct span at);
/* @node if it is text, 'c' as "c", and otherwise an error that names @user. */
struct node *build_text(struct builder *b, struct node *node, const char *user);

struct node *build_cast(struct builder *b, struct type type, struct node *operand);
struct node *build_not(struct builder *b, struct node *operand);
struct node *build_load(struct builder *b, struct node *pointer);
struct node *build_address(struct builder *b, struct node *operand);
struct node *build_store(struct builder *b, struct node *target, struct node *value);
struct node *build_step(struct builder *b, struct node *target, int step, bool is_postfix);

struct node *build_binary(struct builder *b, enum op op, struct node *left, struct node *right);
/* @kind is NODE_AND or NODE_OR. */
struct node *build_logical(struct builder *b, enum node_kind kind, struct node *left,
			   struct node *right);
struct node *build_choice(struct builder *b, struct node *test, struct node *yes, struct node *no);
struct node *build_comma(struct builder *b, struct node *left, struct node *right);
struct node *build_match(struct builder *b, struct node *text, struct node *pattern,
			 bool caret_negates);

/* The function that the word @at names, or a negative errno. */
int build_find_function(struct builder *b, struct span at);
struct node *build_call(struct builder *b, enum function function, struct node **args,
			unsigned int nr_args, struct span at);
struct node *build_strncmp(struct builder *b, struct node *left, struct node *right, u64 limit);
