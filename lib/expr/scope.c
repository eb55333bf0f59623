// SPDX-License-Identifier: GPL-2.0-only
/* The variables that an expression may name, and their types. */
#include "expr/tree.h"

#define LIST_COLUMNS 80

const struct expr_var cpu_var = { "_cpu", EXPR_CPU, .size = 4, .is_signed = true };
const struct expr_var comm_var = {
	"_comm", EXPR_COMM, .size = 1, .count = COMM_BYTES, .is_signed = true, .is_text = true,
};

static void add_named(struct expr_scope *scope, struct expr_var var, const char *suffix)
{
	var.name = xasprintf("%s%s", var.name, suffix);
	vec_push(&scope->vars, var);
}

void expr_scope_add(struct expr_scope *scope, const struct expr_var *var)
{
	struct expr_var half = {
		.name = var->name,
		.source = EXPR_FIELD,
		.offset = var->offset,
		.size = 2,
		.is_derived = true,
	};
	enum expr_source source = var->source;
	bool is_dynamic = var_is_dynamic(var);

	add_named(scope, *var, "");
	if (!is_dynamic)
		return;
	/* Every architecture in arch/ is little-endian. */
	half.bias = source == EXPR_REL_LOC ? half.offset + sizeof(u32) : 0;
	add_named(scope, half, "_offset");
	half.bias = 0;
	half.offset += sizeof(u16);
	add_named(scope, half, "_len");
}

void expr_scope_add_task(struct expr_scope *scope)
{
	expr_scope_add(scope, &cpu_var);
	expr_scope_add(scope, &(struct expr_var){ "_pid", EXPR_PID, .size = 4, .is_signed = true });
	expr_scope_add(scope, &(struct expr_var){ "_tid", EXPR_TID, .size = 4, .is_signed = true });
	expr_scope_add(scope, &comm_var);
}

bool expr_scope_has(const struct expr_scope *scope, const char *name)
{
	vec_for_each(var, &scope->vars)
		if (streq(var->name, name))
			return true;
	return false;
}

void expr_scope_free(struct expr_scope *scope)
{
	vec_for_each(var, &scope->vars)
		free((char *)var->name);
	vec_free(&scope->vars);
}

/* A real field wins over a derived one of the same name. */
const struct expr_var *scope_find(const struct expr_scope *scope, const char *name, size_t len)
{
	const struct expr_var *found = NULL;

	vec_for_each(var, &scope->vars) {
		if (!strncmp(var->name, name, len) && !var->name[len] &&
		    (!found || found->is_derived))
			found = var;
	}
	return found;
}

struct type var_type(const struct expr_var *var)
{
	return (struct type){
		.size = var->size,
		.depth = var_is_array(var),
		.is_signed = var->is_signed,
		.is_char = var->is_text,
	};
}

static const char *integer_name(struct type type)
{
	static const char *const names[][2] = {
		[1] = { "unsigned char", "signed char" },
		[2] = { "unsigned short", "short" },
		[4] = { "unsigned int", "int" },
		[8] = { "unsigned long", "long" },
	};

	return type.is_char ? "char" : names[type.size][type.is_signed];
}

void type_write(struct writer *out, struct type type)
{
	writer_string(out, integer_name(type));
	writer_repeat(out, ' ', type.depth > 0);
	writer_repeat(out, '*', type.depth);
}

static char *declaration(const struct expr_var *var)
{
	const char *type = integer_name(var_type(var));

	if (!var_is_array(var))
		return xasprintf("%s %s", type, var->name);
	if (!var_fixed_bytes(var))
		return xasprintf("%s %s[]", type, var->name);
	return xasprintf("%s %s[%u]", type, var->name, var->count);
}

void scope_describe(const struct expr_scope *scope, struct error *err)
{
	size_t column = LIST_COLUMNS;

	if (scope->vars.len)
		error_append(err, "\nvariables:");
	vec_for_each(var, &scope->vars) {
		__autofree char *text = declaration(var);
		size_t width = strlen(text) + 2;

		if (column + width > LIST_COLUMNS) {
			error_append(err, "\n ");
			column = 1;
		}
		error_append(err, " %s%s", text, var == vec_last(&scope->vars) ? "" : ",");
		column += width;
	}
}
