// SPDX-License-Identifier: GPL-2.0-only
/* The grammar of C expressions, by recursive descent. */
#include "expr/expr.h"
#include "expr/lexer.h"

struct parser {
	struct builder *b;
	struct token token; /* the next one */
	u16 taken_end;	    /* of the one before it */
	bool wants_text;    /* the next operand is compared with text */
};

struct binary {
	const char *text;
	unsigned int level; /* a higher one binds tighter */
	enum node_kind kind;
	enum op op;
};

static const struct binary binaries[] = {
	{ "||", 1, NODE_OR },
	{ "&&", 2, NODE_AND },
	{ "|", 3, NODE_BINARY, OP_OR },
	{ "^", 4, NODE_BINARY, OP_XOR },
	{ "&", 5, NODE_BINARY, OP_AND },
	{ "==", 6, NODE_BINARY, OP_EQ },
	{ "!=", 6, NODE_BINARY, OP_NE },
	{ "~", 7, NODE_MATCH },
	{ "<", 7, NODE_BINARY, OP_LT },
	{ "<=", 7, NODE_BINARY, OP_LE },
	{ ">", 7, NODE_BINARY, OP_GT },
	{ ">=", 7, NODE_BINARY, OP_GE },
	{ "<<", 8, NODE_BINARY, OP_SHL },
	{ ">>", 8, NODE_BINARY, OP_SHR },
	{ "+", 9, NODE_BINARY, OP_ADD },
	{ "-", 9, NODE_BINARY, OP_SUB },
	{ "*", 10, NODE_BINARY, OP_MUL },
	{ "/", 10, NODE_BINARY, OP_DIV },
	{ "%", 10, NODE_BINARY, OP_MOD },
};

/* The words of a type. A size of 0 leaves it to the others. */
struct type_word {
	const char *text;
	u8 size;
	enum { SIGN_UNSAID, SIGN_SIGNED, SIGN_UNSIGNED } sign;
};

static const struct type_word type_words[] = {
	{ "char", 1 },
	{ "short", 2 },
	{ "int" },
	{ "long", 8 },
	{ "const" },
	{ "signed", 0, SIGN_SIGNED },
	{ "unsigned", 0, SIGN_UNSIGNED },
	{ "s8", 1, SIGN_SIGNED },
	{ "s16", 2, SIGN_SIGNED },
	{ "s32", 4, SIGN_SIGNED },
	{ "s64", 8, SIGN_SIGNED },
	{ "u8", 1, SIGN_UNSIGNED },
	{ "u16", 2, SIGN_UNSIGNED },
	{ "u32", 4, SIGN_UNSIGNED },
	{ "u64", 8, SIGN_UNSIGNED },
};

static struct node *parse_list(struct parser *p);
static struct node *parse_assignment(struct parser *p);
static struct node *parse_unary(struct parser *p);

static bool token_is(const struct parser *p, struct token token, const char *text)
{
	size_t len = token.span.end - token.span.start;

	return strlen(text) == len && !memcmp(p->b->expr->text + token.span.start, text, len);
}

static struct token take(struct parser *p)
{
	struct token token = p->token;

	p->taken_end = token.span.end;
	p->token = lex(p->b, token.span.end);
	return token;
}

static bool take_if(struct parser *p, const char *text)
{
	if (!token_is(p, p->token, text))
		return false;
	take(p);
	return true;
}

static void expect(struct parser *p, const char *text)
{
	if (!take_if(p, text))
		build_error(p->b, p->token.span, "expected '%s'", text);
}

/* Stretches @node over all that was read since @start. */
static struct node *since(const struct parser *p, struct span start, struct node *node)
{
	if (node)
		node->span = (struct span){ start.start, p->taken_end };
	return node;
}

static struct node *nested(struct parser *p, struct node *(*parse)(struct parser *))
{
	struct node *node = build_descend(p->b, p->token.span) ? parse(p) : NULL;

	p->b->nesting--;
	return node;
}

static const struct expr_var *variable_at(const struct parser *p, struct span span)
{
	return scope_find(p->b->scope, p->b->expr->text + span.start, span.end - span.start);
}

static const struct type_word *type_word_of(const struct parser *p, struct token token)
{
	for (size_t i = 0; i < ARRAY_SIZE(type_words); i++) {
		if (token_is(p, token, type_words[i].text))
			return variable_at(p, token.span) ? NULL : &type_words[i];
	}
	return NULL;
}

/* Takes "(TYPE)" if that comes next. */
static bool take_type(struct parser *p, struct type *type)
{
	struct type_word all = {};

	if (!token_is(p, p->token, "(") || !type_word_of(p, lex(p->b, p->token.span.end)))
		return false;
	take(p);
	for (const struct type_word *word; (word = type_word_of(p, p->token)); take(p)) {
		if ((word->size && all.size && word->size != all.size) || (word->sign && all.sign))
			build_error(p->b, p->token.span,
				    "this does not go with the words before it");
		all.size = word->size ?: all.size;
		all.sign = word->sign ?: all.sign;
	}
	*type = (struct type){
		.size = all.size ?: 4,
		.depth = 0,
		.is_signed = all.sign != SIGN_UNSIGNED,
		.is_char = all.size == 1 && !all.sign,
	};
	while (type->depth < EXPR_MAX_NESTING && take_if(p, "*"))
		type->depth++;
	expect(p, ")");
	return true;
}

static struct node *parse_call(struct parser *p, struct span name)
{
	int function = build_find_function(p->b, name);
	struct node *args[CALL_MAX_ARGS + 1];
	unsigned int nr_args = 0;

	if (function < 0)
		return NULL;
	if (!token_is(p, p->token, ")")) {
		do {
			args[nr_args++] = nested(p, parse_assignment);
		} while (nr_args < ARRAY_SIZE(args) && take_if(p, ","));
	}
	if (nr_args <= CALL_MAX_ARGS)
		expect(p, ")");
	return build_call(p->b, function, args, nr_args, (struct span){ name.start, p->taken_end });
}

static struct node *parse_primary(struct parser *p)
{
	bool wants_text = p->wants_text;
	const struct expr_var *var;
	struct span span = p->token.span;

	p->wants_text = false;
	if (take_if(p, "(")) {
		struct node *inner = nested(p, parse_list);

		expect(p, ")");
		return since(p, span, inner);
	}
	if (p->token.kind == TOKEN_LITERAL)
		return take(p).literal;
	if (p->token.kind != TOKEN_NAME)
		return build_error(p->b, span, "expected a value%s",
				   token_is(p, p->token, "=") ? "; there is no += or the like" :
				   wants_text		      ? "; text goes in quotes" :
								"");
	take(p);
	if (take_if(p, "("))
		return parse_call(p, span);
	var = variable_at(p, span);
	if (!var)
		return build_unknown(p->b, span,
				     wants_text ? " (text needs quotes that the shell leaves in)" :
						  "");
	return build_variable(p->b, var, span);
}

static struct node *parse_postfix(struct parser *p)
{
	struct span start = p->token.span;
	struct node *node = parse_primary(p);

	while (node) {
		if (take_if(p, "[")) {
			struct node *index = nested(p, parse_list);

			expect(p, "]");
			if (index && !node->type.depth && !index->type.depth)
				return build_load(p->b, node);
			node = build_load(p->b, build_binary(p->b, OP_ADD, node, index));
		} else if (take_if(p, "++")) {
			node = build_step(p->b, node, 1, true);
		} else if (take_if(p, "--")) {
			node = build_step(p->b, node, -1, true);
		} else {
			break;
		}
		node = since(p, start, node);
	}
	return node;
}

static struct node *parse_sizeof(struct parser *p, struct span start)
{
	const struct node *operand;
	struct type type;
	u64 size;

	if (take_type(p, &type))
		return build_number(p->b, type_size(type), TYPE_ULONG, start);
	operand = nested(p, parse_unary);
	if (!operand)
		return NULL;
	size = operand->kind == NODE_STRING ? operand->value + 1 :
	       operand->kind == NODE_ARRAY  ? var_fixed_bytes(&operand->var) :
					      type_size(operand->type);
	if (!size)
		return build_error(p->b, operand->span, "the size of this array is not fixed");
	return build_number(p->b, size, TYPE_ULONG, start);
}

static struct node *parse_with_constant(struct parser *p, enum op op, s64 value)
{
	struct node *operand = nested(p, parse_unary);

	return operand ? build_binary(p->b, op, operand,
				      build_number(p->b, value, TYPE_LONG, operand->span)) :
			 NULL;
}

static struct node *parse_prefixed(struct parser *p)
{
	struct span start = p->token.span;
	struct type type;

	if (take_type(p, &type))
		return build_cast(p->b, type, nested(p, parse_unary));
	if (take_if(p, "sizeof"))
		return parse_sizeof(p, start);
	if (take_if(p, "+"))
		return parse_with_constant(p, OP_ADD, 0);
	if (take_if(p, "-"))
		return parse_with_constant(p, OP_MUL, -1);
	if (take_if(p, "~"))
		return parse_with_constant(p, OP_XOR, -1);
	if (take_if(p, "!"))
		return build_not(p->b, nested(p, parse_unary));
	if (take_if(p, "*"))
		return build_load(p->b, nested(p, parse_unary));
	if (take_if(p, "&"))
		return build_address(p->b, nested(p, parse_unary));
	if (take_if(p, "++"))
		return build_step(p->b, nested(p, parse_unary), 1, false);
	if (take_if(p, "--"))
		return build_step(p->b, nested(p, parse_unary), -1, false);
	return parse_postfix(p);
}

static struct node *parse_unary(struct parser *p)
{
	struct span start = p->token.span;

	return since(p, start, parse_prefixed(p));
}

static const struct binary *take_binary(struct parser *p, unsigned int min_level)
{
	for (size_t i = 0; i < ARRAY_SIZE(binaries); i++) {
		if (binaries[i].level >= min_level && take_if(p, binaries[i].text))
			return &binaries[i];
	}
	return NULL;
}

static struct node *parse_binary(struct parser *p, unsigned int min_level)
{
	struct node *left = parse_unary(p), *right;
	const struct binary *binary;

	while (left && (binary = take_binary(p, min_level))) {
		p->wants_text = type_is_text(left->type) &&
				(binary->kind == NODE_MATCH || op_compares(binary->op));
		right = parse_binary(p, binary->level + 1);
		if (binary->kind == NODE_BINARY)
			left = build_binary(p->b, binary->op, left, right);
		else if (binary->kind == NODE_MATCH)
			left = build_match(p->b, left, right, true);
		else
			left = build_logical(p->b, binary->kind, left, right);
	}
	return left;
}

static struct node *parse_choice(struct parser *p)
{
	struct node *test = parse_binary(p, 0), *yes;

	if (!take_if(p, "?"))
		return test;
	yes = nested(p, parse_list);
	expect(p, ":");
	return build_choice(p->b, test, yes, nested(p, parse_choice));
}

static struct node *parse_assignment(struct parser *p)
{
	struct node *target = parse_choice(p);

	return take_if(p, "=") ? build_store(p->b, target, nested(p, parse_assignment)) : target;
}

static struct node *parse_list(struct parser *p)
{
	struct node *node = parse_assignment(p);

	while (node && take_if(p, ","))
		node = build_comma(p->b, node, parse_assignment(p));
	return node;
}

static struct node *parse(struct builder *b)
{
	struct parser p = { b, lex(b, 0) };
	struct node *root = parse_list(&p);

	if (p.token.kind == TOKEN_END)
		return root;
	if (token_is(&p, p.token, ")"))
		return build_error(b, p.token.span, "this ')' closes nothing");
	return build_error(b, p.token.span, "expected an operator%s",
			   token_is(&p, p.token, "and") ? ", such as &&" :
			   token_is(&p, p.token, "or")	? ", such as ||" :
			   token_is(&p, p.token, "!")	? "; write a !~ b as !(a ~ b)" :
							  "");
}

int expr_compile(const struct expr_scope *scope, const char *text, struct expr **expr,
		 struct error *err)
{
	struct builder b;
	int r = builder_start(&b, scope, text, err);

	return r < 0 ? r : builder_finish(&b, parse(&b), expr);
}
