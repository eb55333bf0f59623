// SPDX-License-Identifier: GPL-2.0-only
/* The ways into the BPF generator. */
#include "expr/functions.h"
#include "expr/gen.h"

static struct gen gen_start(const struct expr_bpf *engine, struct error *err)
{
	return (struct gen){
		.engine = engine,
		.code = engine->code,
		.fault = engine->fault,
		.err = err,
	};
}

int expr_bpf_number(const struct expr_bpf *gen, const struct expr *expr, struct error *err)
{
	struct gen g = gen_start(gen, err);

	gen_number(&g, expr->root);
	return g.failure;
}

int expr_bpf_condition(const struct expr_bpf *gen, const struct expr *expr, bpf_label if_false,
		       struct error *err)
{
	struct gen g = gen_start(gen, err);

	gen_branch(&g, expr->root, false, if_false);
	return g.failure;
}

int expr_bpf_text(const struct expr_bpf *gen, const struct expr *expr, u8 base, s16 offset,
		  u32 size, struct error *err)
{
	struct gen g = gen_start(gen, err);
	u32 stack_bytes = g.code->stack_bytes;

	gen_text(&g, expr->root, base, offset, size);
	g.code->stack_bytes = stack_bytes;
	return g.failure;
}

unsigned int expr_deferred_arguments(const struct expr *expr)
{
	const struct node *root = expr->root;

	return root->kind == NODE_CALL && function_specs[root->function].lookup ? root->nr_args : 0;
}

int expr_bpf_argument(const struct expr_bpf *gen, const struct expr *expr, unsigned int index,
		      struct error *err)
{
	struct gen g = gen_start(gen, err);

	gen_number(&g, expr->root->args[index]);
	return g.failure;
}

void expr_apply_deferred(const struct expr *expr, const u64 *arguments, struct expr_value *value)
{
	const char *name = function_lookup(expr, expr->root, arguments);

	*value = (struct expr_value){ true, name, strlen(name) };
}
