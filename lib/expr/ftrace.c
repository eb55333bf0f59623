// SPDX-License-Identifier: GPL-2.0-only
/* The kernel's filter dialect, with the meaning that kernel/trace/trace_events_filter.c gives it. */
#include <ctype.h>

#include "expr/build.h"
#include "expr/expr.h"

#define KERNEL_STRING_MAX 255
#define KERNEL_NUMBER_MAX 23

struct filter_parser {
	struct builder *b;
	const char *text;
	size_t at;
	size_t copied; /* how much of it is in the kernel's text */
};

struct filter_op {
	const char *text;
	enum op op;
	bool is_glob;
};

/* `field OP value`, as far as it has been read. */
struct predicate {
	struct builder *b;
	const struct expr_var *field;
	const struct filter_op *op;
	struct span span;
};

static const struct filter_op filter_ops[] = {
	{ "~", OP_EQ, true }, { "!=", OP_NE }, { "==", OP_EQ }, { "<=", OP_LE },
	{ "<", OP_LT },	      { ">=", OP_GE }, { ">", OP_GT },	{ "&", OP_AND },
};

static struct node *parse_any(struct filter_parser *p);

static bool take_adjacent(struct filter_parser *p, const char *word)
{
	if (!skip_prefix(p->text + p->at, word))
		return false;
	p->at += strlen(word);
	return true;
}

static struct span next_byte(struct filter_parser *p)
{
	p->at += strspn(p->text + p->at, BLANKS);
	return (struct span){ p->at, p->at + (p->text[p->at] != 0) };
}

static bool take(struct filter_parser *p, const char *word)
{
	next_byte(p);
	return take_adjacent(p, word);
}

static struct node *kernel_only(struct builder *b, struct span at, const char *what)
{
	if (b->failure)
		return NULL;
	build_error(b, at, "only the kernel can evaluate %s", what);
	b->failure = -EOPNOTSUPP;
	return NULL;
}

static const struct expr_var *find_field(const struct expr_scope *scope, const char *name)
{
	const struct expr_var *var = scope_find(scope, name, strlen(name));

	if (var && !var->is_derived &&
	    (var->source == EXPR_FIELD || var->source == EXPR_ARRAY || var_is_dynamic(var)))
		return var;
	if (streq(name, "cpu") || streq(name, "CPU") || streq(name, "common_cpu"))
		return &cpu_var;
	return streq(name, "comm") || streq(name, "COMM") ? &comm_var : NULL;
}

static struct node *constant(const struct predicate *pred, s64 value)
{
	return build_number(pred->b, value, TYPE_LONG, pred->span);
}

static struct node *field_of(const struct predicate *pred)
{
	return build_variable(pred->b, pred->field, pred->span);
}

static struct node *starts_with(const struct predicate *pred, struct node *text, const char *start,
				size_t len)
{
	struct node *literal = build_string(pred->b, start, len, pred->span);

	return build_not(pred->b, build_strncmp(pred->b, text, literal, len));
}

/* The kernel takes a dynamic string to end one byte before its data does, wherever its NUL is. */
static struct node *data_ends_with(const struct predicate *pred, const char *suffix)
{
	__autofree char *name = xasprintf("%s_len", pred->field->name);
	struct expr_var size = {
		.name = name,
		.source = EXPR_FIELD,
		.offset = pred->field->offset + 2,
		.size = 2,
		.is_derived = true,
	};
	struct builder *b = pred->b;
	size_t len = strlen(suffix);
	struct node *has_room, *offset;

	has_room =
		build_binary(b, OP_GT, build_variable(b, &size, pred->span), constant(pred, len));
	offset = build_binary(b, OP_SUB, build_variable(b, &size, pred->span),
			      constant(pred, len + 1));
	return build_logical(
		b, NODE_AND, has_room,
		starts_with(pred, build_binary(b, OP_ADD, field_of(pred), offset), suffix, len));
}

static struct node *equals(const struct predicate *pred, enum op op, const char *text)
{
	return build_binary(pred->b, op, field_of(pred),
			    build_string(pred->b, text, strlen(text), pred->span));
}

static bool is_suffix_pattern(const char *pattern)
{
	return pattern[0] == '*' && pattern[1] && !strpbrk(pattern + 1, "*?[\\");
}

static void copy_for_kernel(struct filter_parser *p, size_t end)
{
	writer_bytes(&p->b->expr->kernel_text, p->text + p->copied, end - p->copied);
	p->copied = end;
}

static struct node *matches(const struct predicate *pred, const char *pattern)
{
	/* A leading digit means a function's index elsewhere in ftrace, and so no wildcards. */
	if (isdigit((u8)pattern[0]))
		return equals(pred, OP_EQ, pattern);
	if (var_is_dynamic(pred->field) && is_suffix_pattern(pattern))
		return data_ends_with(pred, pattern + 1);
	return build_match(pred->b, field_of(pred),
			   build_string(pred->b, pattern, strlen(pattern), pred->span), false);
}

static struct node *parse_string(struct filter_parser *p, struct predicate *pred)
{
	const char *start = p->text + p->at + 1, *end = strchr(start, start[-1]);
	__autofree char *text = NULL;
	enum op op = pred->op->op;

	if (!end)
		return build_error(p->b, next_byte(p), "the closing %c is missing", start[-1]);
	pred->span.end = p->at = end + 1 - p->text;
	if (op != OP_EQ && op != OP_NE)
		return build_error(p->b, pred->span, "text takes only ==, != and ~");
	if (pred->field->source == EXPR_FIELD && pred->field->size == sizeof(char *))
		return kernel_only(p->b, pred->span, "text behind a pointer");
	if (!var_is_array(pred->field) || !pred->field->is_text)
		return build_error(p->b, pred->span, "%s is not text", pred->field->name);
	if (end - start > KERNEL_STRING_MAX)
		return build_error(p->b, pred->span, "text is limited to %d bytes",
				   KERNEL_STRING_MAX);
	text = xstrndup(start, end - start);
	if (!pred->op->is_glob)
		return equals(pred, op, text);
	/*
	 * Some kernels look for a suffix at the end of a fixed array, not of the text in it. A second
	 * star takes the pattern to their general matcher instead.
	 */
	if (!var_is_dynamic(pred->field) && is_suffix_pattern(text + (text[0] == '!'))) {
		copy_for_kernel(p, strchr(start, '*') - p->text);
		writer_char(&p->b->expr->kernel_text, '*');
	}
	return text[0] == '!' ? build_not(p->b, matches(pred, text + 1)) : matches(pred, text);
}

/* As kstrtoll() and kstrtoull() would. */
static bool read_integer(const char *text, size_t len, bool is_signed, u64 *value)
{
	char *end;

	errno = 0;
	*value = is_signed ? (u64)strtoll(text, &end, 0) : strtoull(text, &end, 0);
	return !errno && end == text + len && len <= KERNEL_NUMBER_MAX &&
	       (is_signed || *text != '-');
}

/* Older kernels cut any constant down, so that pid==0x100000001 finds init. Newer ones refuse. */
static bool fits(u64 value, struct type type)
{
	return value == extend(value, type.size, false) ||
	       (type.is_signed && value == extend(value, type.size, true));
}

/* The kernel reads an array of 1, 2, 4 or 8 bytes as one integer. */
static struct node *field_as_integer(const struct predicate *pred)
{
	u32 size = var_fixed_bytes(pred->field);
	struct type pointer = { size, 1, pred->field->is_signed };

	if (!var_is_array(pred->field))
		return field_of(pred);
	if (size != 1 && size != 2 && size != 4 && size != 8)
		return kernel_only(pred->b, pred->span, "an array as a number");
	return build_load(pred->b, build_cast(pred->b, pointer, field_of(pred)));
}

static struct node *parse_number_test(struct filter_parser *p, struct predicate *pred)
{
	const char *start = p->text + p->at;
	size_t len = 1 + strspn(start + 1, WORD_CHARS);
	struct node *field, *test;
	u64 value;

	pred->span.end = p->at += len;
	if (var_is_array(pred->field) && pred->field->is_text)
		return build_error(p->b, pred->span, "%s is text; use quotes", pred->field->name);
	if (pred->op->is_glob)
		return build_error(p->b, pred->span, "~ is for text");
	if (!read_integer(start, len, pred->field->is_signed, &value))
		return build_error(p->b, pred->span, "this is not a number that %s can hold",
				   pred->field->name);
	/* The kernel accepts this, and never finds it true. */
	if (pred->field == &cpu_var && pred->op->op == OP_AND)
		return constant(pred, 0);
	field = field_as_integer(pred);
	if (!field)
		return NULL;
	if (pred->op->op != OP_AND && !fits(value, field->type))
		return build_error(p->b, pred->span, "the number is wider than %s",
				   pred->field->name);
	test = build_binary(p->b, pred->op->op, field,
			    build_cast(p->b, field->type, constant(pred, value)));
	return pred->op->op == OP_AND ? build_binary(p->b, OP_NE, test, constant(pred, 0)) : test;
}

static struct node *parse_predicate(struct filter_parser *p)
{
	struct predicate pred = { p->b, .span = next_byte(p) };
	__autofree char *name = xstrndup(p->text + p->at, strspn(p->text + p->at, WORD_CHARS));
	char first;

	if (!name[0])
		return build_error(p->b, pred.span, "expected a field");
	pred.span.end = p->at += strlen(name);
	pred.field = find_field(p->b->scope, name);
	if (!pred.field)
		return build_unknown(p->b, pred.span, " in a kernel filter");
	if (take_adjacent(p, ".ustring") || take_adjacent(p, ".function"))
		return kernel_only(p->b, (struct span){ pred.span.end, p->at }, "this suffix");

	for (size_t i = 0; i < ARRAY_SIZE(filter_ops) && !pred.op; i++)
		pred.op = take(p, filter_ops[i].text) ? &filter_ops[i] : NULL;
	if (!pred.op)
		return build_error(p->b, next_byte(p), "expected ==, !=, <, <=, >, >=, & or ~");
	if (take(p, "CPUS{"))
		return kernel_only(p->b, (struct span){ pred.span.start, p->at }, "CPUS{}");

	first = p->text[p->at];
	if (first == '"' || first == '\'')
		return parse_string(p, &pred);
	if (first == '-' || isdigit((u8)first))
		return parse_number_test(p, &pred);
	return build_error(p->b, next_byte(p), "expected a number, or text in quotes");
}

static struct node *parse_term(struct filter_parser *p)
{
	struct node *node = NULL;
	bool negated = false;

	while (take(p, "!"))
		negated = !negated;
	if (take(p, "(")) {
		if (build_descend(p->b, next_byte(p)))
			node = parse_any(p);
		p->b->nesting--;
		if (!take(p, ")"))
			return build_error(p->b, next_byte(p), "expected ')'");
	} else {
		node = parse_predicate(p);
	}
	return negated ? build_not(p->b, node) : node;
}

static struct node *parse_all(struct filter_parser *p)
{
	struct node *node = parse_term(p);

	while (node && take(p, "&&"))
		node = build_logical(p->b, NODE_AND, node, parse_term(p));
	return node;
}

static struct node *parse_any(struct filter_parser *p)
{
	struct node *node = parse_all(p);

	while (node && take(p, "||"))
		node = build_logical(p->b, NODE_OR, node, parse_all(p));
	return node;
}

int expr_compile_ftrace(const struct expr_scope *scope, const char *text, struct expr **expr,
			struct error *err)
{
	struct builder b;
	struct filter_parser p = { &b, text };
	struct node *root;
	int r = builder_start(&b, scope, text, err);

	if (r < 0)
		return r;
	root = parse_any(&p);
	if (text[next_byte(&p).start])
		build_error(&b, next_byte(&p), "expected && or ||");
	copy_for_kernel(&p, strlen(text));
	writer_text(&b.expr->kernel_text);
	return builder_finish(&b, root, expr);
}

const char *expr_kernel_text(const struct expr *expr)
{
	return expr->kernel_text.buf;
}
