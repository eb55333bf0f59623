// SPDX-License-Identifier: GPL-2.0-only
/* What can be asked of a compiled expression. */
#include "expr/expr.h"
#include "expr/functions.h"

const char *expr_text(const struct expr *expr)
{
	return expr->text;
}

enum expr_kind expr_kind(const struct expr *expr)
{
	struct type type = expr->root->type;

	return type_is_text(type) ? EXPR_TEXT : type_is_signed(type) ? EXPR_SIGNED : EXPR_UNSIGNED;
}

static size_t longer_text(const struct node *a, const struct node *b)
{
	size_t a_len = node_max_text_len(a), b_len = node_max_text_len(b);

	return MAX(a_len, b_len);
}

size_t node_max_text_len(const struct node *node)
{
	switch (node->kind) {
	case NODE_STRING:
		return node->value;
	case NODE_ARRAY:
		if (node->var.source == EXPR_COMM)
			return COMM_BYTES - 1;
		return var_fixed_bytes(&node->var) ?: SIZE_MAX;
	case NODE_OFFSET:
	case NODE_CAST:
		return node->args[0]->type.depth ? node_max_text_len(node->args[0]) : SIZE_MAX;
	case NODE_COMMA:
		return node_max_text_len(node->args[1]);
	case NODE_AND:
	case NODE_OR:
	case NODE_CHOICE:
		return longer_text(node->args[node->nr_args - 2], node->args[node->nr_args - 1]);
	case NODE_CALL:
		return function_specs[node->function].max_text_len;
	default:
		return SIZE_MAX;
	}
}

size_t expr_max_text_len(const struct expr *expr)
{
	return node_max_text_len(expr->root);
}

static bool node_reads(const struct node *node, enum expr_source source)
{
	if (node->var.name && node->var.source == source)
		return true;
	for (unsigned int i = 0; i < node->nr_args; i++) {
		if (node_reads(node->args[i], source))
			return true;
	}
	return false;
}

bool expr_reads(const struct expr *expr, enum expr_source source)
{
	return node_reads(expr->root, source);
}

const char *expr_fault(const struct expr *expr)
{
	return expr->fault;
}

void expr_trace(struct expr *expr, struct writer *out)
{
	expr->trace = out;
}

static const char *operation_name(const struct node *node)
{
	static const char *const ops[] = {
		[OP_MUL] = "*", [OP_DIV] = "/",	 [OP_MOD] = "%",  [OP_ADD] = "+",
		[OP_SUB] = "-", [OP_SHL] = "<<", [OP_SHR] = ">>", [OP_AND] = "&",
		[OP_XOR] = "^", [OP_OR] = "|",	 [OP_LT] = "<",	  [OP_LE] = "<=",
		[OP_GT] = ">",	[OP_GE] = ">=",	 [OP_EQ] = "==",  [OP_NE] = "!=",
	};
	static const char *const kinds[] = {
		[NODE_OFFSET] = "add bytes", [NODE_LOAD] = "load", [NODE_STORE] = "store",
		[NODE_CAST] = "cast",	     [NODE_AND] = "&&",	   [NODE_OR] = "||",
		[NODE_CHOICE] = "?:",	     [NODE_COMMA] = ",",   [NODE_MATCH] = "~",
	};

	if (node->kind == NODE_STEP)
		return (s64)node->value > 0 ? "++" : "--";
	if (node->kind == NODE_CALL)
		return function_specs[node->function].name;
	return node->kind == NODE_BINARY ? ops[node->op] : kinds[node->kind];
}

static void dump(const struct node *node, unsigned int depth, struct writer *out)
{
	writer_repeat(out, ' ', 2 * MIN(depth, EXPR_MAX_NESTING));
	if (node->kind == NODE_NUMBER) {
		writer_printf(out, node->type.is_signed ? "%ld" : "%lu", node->value);
	} else if (node->kind == NODE_STRING) {
		writer_char(out, '"');
		write_escaped(out, node->text, node->value);
		writer_char(out, '"');
	} else if (node->var.name) {
		writer_printf(out, "%s%s", node->kind == NODE_ADDRESS ? "&" : "", node->var.name);
	} else {
		writer_string(out, operation_name(node));
	}
	writer_string(out, " (");
	type_write(out, node->type);
	writer_string(out, ")\n");
	for (unsigned int i = 0; i < node->nr_args; i++)
		dump(node->args[i], depth + 1, out);
}

void expr_dump(const struct expr *expr, struct writer *out)
{
	dump(expr->root, 1, out);
}
