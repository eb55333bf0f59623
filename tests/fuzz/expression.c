// SPDX-License-Identifier: GPL-2.0-only
/* Expressions and kernel filters: compiled, listed and evaluated. */
#include "fuzz.h"

#include "../unit/expr_fixture.h"
#include "expr/expr.h"

static void evaluate(struct fixture *fixture, struct expr *expr)
{
	struct expr_value value;

	expr_dump(expr, &fixture->out);
	if (expr_eval(expr, &fixture->input, &value) < 0)
		assert(expr_fault(expr));
	else if (expr_kind(expr) == EXPR_TEXT)
		assert(value.text_len <= expr_max_text_len(expr));
	expr_free(expr);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	static void *state;
	__autofree char *text = xstrndup((const char *)data, size);
	__autoerror struct error err = {};
	struct fixture *fixture;
	struct expr *expr;

	/* It would run whatever the fuzzer wrote. */
	if (strstr(text, "system"))
		return FUZZ_REJECT;
	if (!state)
		fixture_setup(&state);
	fixture = state;
	fixture->out.len = 0;
	if (fuzz_accepted(expr_compile(&fixture->scope, text, &expr, &err), &err))
		evaluate(fixture, expr);
	if (fuzz_accepted(expr_compile_ftrace(&fixture->scope, text, &expr, &err), &err))
		evaluate(fixture, expr);
	return 0;
}
