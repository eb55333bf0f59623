/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * C expressions over an event's fields: compiled once, in `open`, then evaluated for each hit.
 * Documentation/expressions.md has the language.
 *
 * Most profilers need only event_compile(), and then give the result to a plan or to
 * prof_dev_eval(). A scope of one's own is for variables that no event has.
 */
#pragma once

#include <kscope/base.h>

/* ==== Compiled expressions ==== */

enum expr_kind { EXPR_SIGNED, EXPR_UNSIGNED, EXPR_TEXT };

struct expr_value {
	u64 number;
	/* For EXPR_TEXT: not NUL-terminated, and valid until the next evaluation or hit. */
	const char *text;
	size_t text_len;
};

/* One hit, as sample.input has it. */
struct expr_input {
	const void *record;
	u32 record_size;
	int cpu;
	pid_t pid, tid;
	const u64 *registers;
	const char *comm; /* COMM_BYTES; NULL to look the thread up */
	const u64 *pair;  /* what is known of the start that the hit may end */
	bool compat;
	bool remote; /* another boot took it, so its addresses and ids name nothing here */
};

/* One that always yields @value. */
struct expr *expr_constant(u64 value);
void expr_free(struct expr *expr);
DEFINE_CLEANUP(struct expr *, expr_free)

/* As it was typed. */
const char *expr_text(const struct expr *expr);
enum expr_kind expr_kind(const struct expr *expr);
/* Negative on a fault, such as a division by zero; expr_fault() then says which. */
int expr_eval(struct expr *expr, const struct expr_input *input, struct expr_value *value);
const char *expr_fault(const struct expr *expr);

/* Writes the compiled form, for people. */
void expr_dump(const struct expr *expr, struct writer *out);
/* From now on, each evaluation writes its steps to @out. */
void expr_trace(struct expr *expr, struct writer *out);

/* ==== Variables and scopes ==== */

enum expr_source {
	EXPR_FIELD,    /* an integer in the record */
	EXPR_ARRAY,    /* `count` elements in the record; with a count of 0, up to its end */
	EXPR_DATA_LOC, /* a u32 in the record: the data's length << 16 | its offset */
	EXPR_REL_LOC,  /* likewise, with the offset counted from the end of the u32 */
	EXPR_REGISTER, /* input.registers[offset] */
	EXPR_PAIR,     /* input.pair[offset] */
	EXPR_COMPAT,   /* 1 in a system call of a 32-bit program, else 0 */
	EXPR_CPU,
	EXPR_PID,
	EXPR_TID,
	EXPR_COMM, /* the thread's name */
};

struct expr_var {
	const char *name;
	enum expr_source source;
	u32 offset;
	u32 size; /* of the integer, or of one element: 1, 2, 4 or 8 */
	u32 count;
	bool is_signed;
	bool is_text; /* the elements are chars */
	/* Set by expr_scope_add() for F_offset and F_len, which the kernel does not know. */
	bool is_derived;
	u32 bias; /* added to the value */
};

/* What the built-in functions work with. It must outlive every expression. */
struct expr_env {
	struct writer *out; /* printf() writes here, and system() to its descriptor */
	struct shell *shell;
	struct comms *comms;
	struct kallsyms *kallsyms;
	/* If set, its system calls are named in place of those of this architecture. */
	struct machine *machine;
	const char *(*syscall_name)(struct machine *machine, s64 number);
};

/*
 * The variables that an expression may name. Start with { &dev->machine->env }. Expressions keep no
 * reference to it.
 */
struct expr_scope {
	const struct expr_env *env;
	VEC(struct expr_var) vars;
};

/* Copies @var and its name. F_offset and F_len come with a dynamic field F. */
void expr_scope_add(struct expr_scope *scope, const struct expr_var *var);
/* Adds _cpu, _pid, _tid and _comm. */
void expr_scope_add_task(struct expr_scope *scope);
bool expr_scope_has(const struct expr_scope *scope, const char *name);
void expr_scope_free(struct expr_scope *scope);
/* An error shows the text, a caret and the reason. */
int expr_compile(const struct expr_scope *scope, const char *text, struct expr **expr,
		 struct error *err);
/*
 * Compiles @text with the meaning that the kernel gives an ftrace filter, which is not quite C's.
 * -EINVAL if the kernel, or a recent one, would refuse it; -EOPNOTSUPP if only the kernel can
 * evaluate it.
 */
int expr_compile_ftrace(const struct expr_scope *scope, const char *text, struct expr **expr,
			struct error *err);
/* Whether it reads any variable from @source. */
bool expr_reads(const struct expr *expr, enum expr_source source);
