// SPDX-License-Identifier: GPL-2.0-only
/* The built-in functions, and the type rules of a call. */
#include "expr/functions.h"

#include <kscope/arch.h>
#include "arch/arch.h"
#include "expr/build.h"
#include "expr/format.h"
#include "expr/shell.h"

static const char *lookup_symbol(const struct expr_env *env, const u64 *numbers)
{
	return kallsyms_name(env->kallsyms, numbers[0], NULL);
}

static const char *lookup_syscall(const struct expr_env *env, const u64 *numbers)
{
	return env->syscall_name ? env->syscall_name(env->machine, numbers[0]) :
				   arch_syscall_name(numbers[0]);
}

static const char *lookup_exit_reason(const struct expr_env *env, const u64 *numbers)
{
	return arch_exit_reason(numbers[0], numbers[1]);
}

#define RESULT_INT                           \
	{                                    \
		.size = 4, .is_signed = true \
	}
#define RESULT_TEXT                                                       \
	{                                                                 \
		.size = 1, .depth = 1, .is_signed = true, .is_char = true \
	}

const struct function_spec function_specs[NR_FUNCTIONS] = {
	[FN_PRINTF] = { "printf", "format, and up to 6 values", "t.", RESULT_INT },
	[FN_SYSTEM] = { "system", "format, and up to 6 values", "t.", RESULT_INT },
	[FN_KSYMBOL] = { "ksymbol", "address", "n", RESULT_TEXT, SIZE_MAX, lookup_symbol },
	[FN_COMM_GET] = { "comm_get", "pid", "n", RESULT_TEXT, COMM_BYTES - 1 },
	[FN_SYSCALL_NAME] = { "syscall_name", "number", "n", RESULT_TEXT, ARCH_NAME_MAX,
			      lookup_syscall },
	[FN_EXIT_REASON_STR] = { "exit_reason_str", "isa, reason", "nn", RESULT_TEXT, ARCH_NAME_MAX,
				 lookup_exit_reason },
	[FN_STRNCMP] = { "strncmp", "text, text, length", "ttn", RESULT_INT },
	[FN_NTOHL] = { "ntohl", "number", "n", { .size = 4 } },
	[FN_NTOHS] = { "ntohs", "number", "n", { .size = 2 } },
};

int build_find_function(struct builder *b, struct span at)
{
	__autofree char *word = xstrndup(b->expr->text + at.start, at.end - at.start);
	struct nearest nearest = { .word = word };

	if (b->failure)
		return b->failure;
	for (int i = 0; i < NR_FUNCTIONS; i++) {
		if (streq(word, function_specs[i].name))
			return i;
		nearest_offer(&nearest, function_specs[i].name);
	}
	b->failure = error_usage(b->err, "unknown function '%.64s'", word);
	nearest_suggest(&nearest, "", b->err);
	error_point_at(b->err, b->expr->text, at.start, at.end - at.start);
	for (int i = 0; i < NR_FUNCTIONS; i++)
		error_append(b->err, "%s %s", i ? "," : "\nfunctions:", function_specs[i].name);
	return b->failure;
}

/* Goes through a literal format with a stand-in for each value. */
static struct node *check_format(struct builder *b, struct node *call)
{
	const struct node *text = call->args[0];
	struct format_arg args[CALL_MAX_ARGS] = {};
	struct format_piece piece;
	struct format format;

	if (text->kind != NODE_STRING && call->function == FN_SYSTEM)
		return build_error(b, text->span,
				   "the format of system() must be in quotes; pass text with %%s");
	if (text->kind != NODE_STRING)
		return call;
	for (unsigned int i = 1; i < call->nr_args; i++)
		args[i].text = type_is_text(call->args[i]->type) ? "" : NULL;
	format = (struct format){
		.at = text->text,
		.end = strchr(text->text, 0),
		.arg = args + 1,
		.args_end = args + call->nr_args,
	};
	if (call->function == FN_SYSTEM)
		shell_check(&format);
	while (!format.problem && format_next(&format, &piece))
		continue;
	return format.problem ? build_error(b, text->span, "%s", format.problem) : call;
}

static bool is_own_tid(const struct builder *b, const struct node *node)
{
	return node->kind == NODE_VARIABLE &&
	       (node->var.source == EXPR_TID ||
		(streq(node->var.name, "common_pid") && !b->expr->assigns));
}

struct node *build_call(struct builder *b, enum function function, struct node **args,
			unsigned int nr_args, struct span at)
{
	const struct function_spec *spec = &function_specs[function];
	size_t nr_fixed = strcspn(spec->kinds, ".");
	bool has_format = spec->kinds[nr_fixed];
	struct node *call;

	if (b->failure)
		return NULL;
	if (nr_args < nr_fixed || nr_args > (has_format ? CALL_MAX_ARGS : nr_fixed))
		return build_error(b, at, "expected %s(%s)", spec->name, spec->parameters);
	if (function == FN_COMM_GET && is_own_tid(b, args[0]))
		return build_unbiased(b, &comm_var, at);

	call = build_node(b, NODE_CALL, spec->result, at);
	call->function = function;
	for (unsigned int i = 0; i < nr_args; i++) {
		struct node *arg = args[i];

		if (i < nr_fixed && spec->kinds[i] == 't')
			arg = build_text(b, arg, spec->name);
		else if (i < nr_fixed && arg->type.depth)
			arg = build_error(b, arg->span, "%s needs a number here", spec->name);
		if (!arg)
			return NULL;
		node_add(call, arg);
	}
	return has_format ? check_format(b, call) : call;
}

struct node *build_strncmp(struct builder *b, struct node *left, struct node *right, u64 limit)
{
	struct node *args[] = { left, right, NULL };

	if (!left || !right)
		return NULL;
	args[2] = build_number(b, limit, TYPE_ULONG, right->span);
	return build_call(b, FN_STRNCMP, args, ARRAY_SIZE(args), left->span);
}
