// SPDX-License-Identifier: GPL-2.0-only
/* Compiles the expressions of a pairing rule. */
#include "aggregate/pairing.h"

const char *const unpaired_names[NR_UNPAIRED] = {
	[UNPAIRED_REPLACED] = "replaced",
	[UNPAIRED_DISCARDED] = "discarded",
	[UNPAIRED_ZERO_LENGTH] = "zero_length",
	[UNPAIRED_THREAD_EXITED] = "thread_exited",
	[UNPAIRED_LOSS] = "lost",
	[UNPAIRED_REFUSED] = "refused",
	[UNPAIRED_NEVER_ENDED] = "never_ended",
};

static const struct expr_var variables[NR_PAIR_VARIABLES] = {
	{ "_key", EXPR_PAIR, PAIR_KEY, sizeof(u64), .is_signed = true },
	{ "_pending", EXPR_PAIR, PAIR_PENDING, sizeof(u64) },
	{ "_tag", EXPR_PAIR, PAIR_TAG, sizeof(u64), .is_signed = true },
	{ "_delay_ns", EXPR_PAIR, PAIR_DELAY, sizeof(u64) },
};

int pair_compile(struct event *event, const char *text, struct expr **expr, struct error *err)
{
	struct expr_scope *scope = &event->scope;
	size_t nr_own = scope->vars.len;
	int r;

	/* They are removed again, since the user's other expressions must not see them. */
	for (size_t i = 0; i < NR_PAIR_VARIABLES; i++)
		vec_push(&scope->vars, variables[i]);
	r = event_compile(event, text, expr, err);
	scope->vars.len = nr_own;
	return r;
}

static int need_number(const struct event *event, const struct expr *expr, struct error *err)
{
	if (expr_kind(expr) != EXPR_TEXT)
		return 0;
	return error_usage(err, "%s: '%s' is text, and events are paired by numbers",
			   event->full_name, expr_text(expr));
}

static int compile_step(struct event *event, const char *text, struct expr **expr,
			struct error *err)
{
	if (!text)
		return 0;
	return pair_compile(event, text, expr, err) ?: need_number(event, *expr, err);
}

int pair_steps_compile(struct event *event, const struct pair_steps_text *text,
		       struct pair_steps *steps, struct error *err)
{
	int r = 0;

	if (text->key)
		r = event_compile(event, text->key, &steps->key, err) ?:
			    need_number(event, steps->key, err);
	r = r ?: compile_step(event, text->end_if, &steps->end_if, err);
	r = r ?: compile_step(event, text->pair_if, &steps->pair_if, err);
	r = r ?: compile_step(event, text->start_if, &steps->start_if, err);
	return r ?: compile_step(event, text->tag, &steps->tag, err);
}

void pair_steps_free(struct pair_steps *steps)
{
	expr_freep(&steps->key);
	expr_freep(&steps->end_if);
	expr_freep(&steps->pair_if);
	expr_freep(&steps->start_if);
	expr_freep(&steps->tag);
}
