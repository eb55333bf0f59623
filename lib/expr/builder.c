// SPDX-License-Identifier: GPL-2.0-only
/* Makes and frees the nodes of a tree, and keeps its limits and its first error. */
#include "expr/build.h"
#include "expr/expr.h"

int builder_start(struct builder *b, const struct expr_scope *scope, const char *text,
		  struct error *err)
{
	if (strlen(text) > EXPR_MAX_BYTES)
		return error_usage(err, "the expression is %zu bytes long; the limit is %d",
				   strlen(text), EXPR_MAX_BYTES);
	*b = (struct builder){ NEW(struct expr), scope, err };
	b->expr->text = xstrdup(text);
	b->expr->env = scope->env;
	return 0;
}

void expr_free(struct expr *expr)
{
	if (!expr)
		return;
	vec_for_each(node, &expr->nodes) {
		free((*node)->text);
		free(*node);
	}
	vec_free(&expr->nodes);
	writer_free(&expr->copy);
	writer_free(&expr->kernel_text);
	free(expr->text);
	free(expr);
}

int builder_finish(struct builder *b, struct node *root, struct expr **expr)
{
	if (b->failure) {
		expr_free(b->expr);
		return b->failure;
	}
	b->expr->root = root;
	*expr = b->expr;
	return 0;
}

struct node *build_error(struct builder *b, struct span at, const char *format, ...)
{
	__cleanup(writer_free) struct writer reason = {};
	va_list args;

	if (b->failure)
		return NULL;
	va_start(args, format);
	writer_vprintf(&reason, format, args);
	va_end(args);
	b->failure = error_usage(b->err, "%s", writer_text(&reason));
	error_point_at(b->err, b->expr->text, at.start, at.end - at.start);
	return NULL;
}

struct node *build_unknown(struct builder *b, struct span at, const char *advice)
{
	__autofree char *word = xstrndup(b->expr->text + at.start, at.end - at.start);
	struct nearest nearest = { .word = word };

	if (b->failure)
		return NULL;
	vec_for_each(var, &b->scope->vars)
		nearest_offer(&nearest, var->name);
	b->failure = error_usage(b->err, "unknown variable '%.64s'%s", word, advice);
	nearest_suggest(&nearest, "", b->err);
	error_point_at(b->err, b->expr->text, at.start, at.end - at.start);
	scope_describe(b->scope, b->err);
	return NULL;
}

bool build_descend(struct builder *b, struct span at)
{
	if (++b->nesting > EXPR_MAX_NESTING)
		build_error(b, at, "the expression is nested more than %d deep", EXPR_MAX_NESTING);
	return !b->failure;
}

struct node *build_node(struct builder *b, enum node_kind kind, struct type type, struct span at)
{
	struct node *node = NEW(struct node);

	*node = (struct node){ kind, type, at };
	vec_push(&b->expr->nodes, node);
	return node;
}

struct node *node_add(struct node *node, struct node *arg)
{
	node->args[node->nr_args++] = arg;
	node->span = span_join(node->span, arg->span);
	return node;
}

struct node *build_number(struct builder *b, u64 value, struct type type, struct span at)
{
	struct node *node = build_node(b, NODE_NUMBER, type, at);

	node->value = value;
	return node;
}

struct expr *expr_constant(u64 value)
{
	struct builder b = { NEW(struct expr) };

	b.expr->text = xasprintf("%lu", value);
	b.expr->root =
		build_number(&b, value, TYPE_ULONG, (struct span){ 0, strlen(b.expr->text) });
	return b.expr;
}

struct node *build_string(struct builder *b, const char *text, size_t len, struct span at)
{
	struct node *node = build_node(b, NODE_STRING, TYPE_TEXT, at);

	node->text = memcpy(xcalloc(len + 1, 1), text, len);
	node->value = len;
	return node;
}

struct node *build_unbiased(struct builder *b, const struct expr_var *var, struct span at)
{
	enum node_kind kind = var_is_array(var) ? NODE_ARRAY : NODE_VARIABLE;
	struct node *node = build_node(b, kind, var_type(var), at);

	node->var = *var;
	node->var.name = node->text = xstrdup(var->name);
	return node;
}

struct node *build_text(struct builder *b, struct node *node, const char *user)
{
	if (!node || type_is_text(node->type))
		return node;
	if (node->kind == NODE_NUMBER && node->text)
		return build_string(b, node->text, 1, node->span);
	return build_error(b, node->span, "%s needs text, and this is %s", user,
			   node->type.depth ? "not an array of char" : "a number");
}
