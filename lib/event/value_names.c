// SPDX-License-Identifier: GPL-2.0-only
#include <event-parse.h>

#include <kscope/script.h>

/* An enumerator that the kernel left unresolved is no number. */
static bool parse_number(const char *text, u64 *number)
{
	char *end;

	*number = strtoull(text, &end, 0);
	return end != text;
}

static bool is_operation(const struct tep_print_arg *arg, const char *operator)
{
	return arg->type == TEP_PRINT_OP && streq(arg->op.op, operator);
}

static bool has_constant(const struct tep_print_arg *arg, const char *operator, u64 * constant)
{
	return is_operation(arg, operator) && arg->op.right->type == TEP_PRINT_ATOM &&
	       parse_number(arg->op.right->atom.atom, constant);
}

static const char *first_field(const struct tep_print_arg *arg)
{
	if (!arg)
		return NULL;
	if (arg->type == TEP_PRINT_TYPE)
		return first_field(arg->typecast.item);
	if (arg->type == TEP_PRINT_OP)
		return first_field(arg->op.left) ?: first_field(arg->op.right);
	return arg->type == TEP_PRINT_FIELD ? arg->field.name : NULL;
}

static void collect(struct tep_event *format, const struct tep_print_arg *arg,
		    struct value_names list, value_names_vec *lists)
{
	u64 constant;

	if (!arg)
		return;
	if (arg->type == TEP_PRINT_SYMBOL && first_field(arg->symbol.field)) {
		list.field = first_field(arg->symbol.field);
		list.mask = has_constant(arg->symbol.field, "&", &constant) ? constant : UINT64_MAX;
		list.names = arg->symbol.symbols;
		vec_push(lists, list);
	} else if (is_operation(arg, "?") && has_constant(arg->op.left, "==", &constant) &&
		   arg->op.left->op.left->type == TEP_PRINT_FIELD &&
		   is_operation(arg->op.right, ":")) {
		list.guard = tep_find_field(format, first_field(arg->op.left));
		list.guard_value = constant;
		list.guard_equal = true;
		collect(format, arg->op.right->op.left, list, lists);
		list.guard_equal = false;
		collect(format, arg->op.right->op.right, list, lists);
	} else if (arg->type == TEP_PRINT_OP) {
		collect(format, arg->op.left, list, lists);
		collect(format, arg->op.right, list, lists);
	}
}

void event_list_value_names(const struct event *event, value_names_vec *lists)
{
	for (const struct tep_print_arg *arg = event->format->print_fmt.args; arg; arg = arg->next)
		collect(event->format, arg, (struct value_names){}, lists);
}

static bool applies(const struct value_names *list, const struct expr_input *input)
{
	event_field_ref guard = list->guard;

	if (!guard || !input || (u32)(guard->offset + guard->size) > input->record_size)
		return true;
	return (sample_number(&(struct sample){ .input = *input }, guard) == list->guard_value) ==
	       list->guard_equal;
}

const char *value_names_find(const struct value_names *list, const struct expr_input *input,
			     u64 value)
{
	u64 number;

	if (!applies(list, input))
		return NULL;
	for (const struct tep_print_flag_sym *name = list->names; name; name = name->next)
		if (parse_number(name->value, &number) && number == (value & list->mask))
			return name->str;
	return NULL;
}

bool value_names_alike(const struct value_names *a, const struct value_names *b)
{
	const struct tep_print_flag_sym *x = a->names, *y = b->names;

	while (x && y && streq(x->value, y->value) && streq(x->str, y->str)) {
		x = x->next;
		y = y->next;
	}
	return !x && !y;
}
