/* SPDX-License-Identifier: GPL-2.0-only */
/* The typed tree that both parsers build, and that the evaluator and the BPF generator walk. */
#pragma once

#include <kscope/machine.h>

#define CALL_MAX_ARGS 7

/* An integer type, behind `depth` pointers. */
struct type {
	u8 size;
	u8 depth;
	bool is_signed;
	bool is_char; /* so a pointer to it is text */
};

#define TYPE_INT ((struct type){ .size = 4, .is_signed = true })
#define TYPE_LONG ((struct type){ .size = 8, .is_signed = true })
#define TYPE_ULONG ((struct type){ .size = 8 })
#define TYPE_TEXT ((struct type){ .size = 1, .depth = 1, .is_signed = true, .is_char = true })

static inline bool type_is_text(struct type type)
{
	return type.depth == 1 && type.is_char;
}

static inline bool type_is_signed(struct type type)
{
	return !type.depth && type.is_signed;
}

static inline u32 type_size(struct type type)
{
	return type.depth ? 8 : type.size;
}

static inline struct type type_target(struct type pointer)
{
	pointer.depth--;
	return pointer;
}

struct type var_type(const struct expr_var *var);
void type_write(struct writer *out, struct type type);

enum op {
	OP_MUL,
	OP_DIV,
	OP_MOD,
	OP_ADD,
	OP_SUB,
	OP_SHL,
	OP_SHR,
	OP_AND,
	OP_XOR,
	OP_OR,
	OP_LT,
	OP_LE,
	OP_GT,
	OP_GE,
	OP_EQ,
	OP_NE,
};

enum function {
	FN_PRINTF,
	FN_SYSTEM,
	FN_KSYMBOL,
	FN_COMM_GET,
	FN_SYSCALL_NAME,
	FN_EXIT_REASON_STR,
	FN_STRNCMP,
	FN_NTOHL,
	FN_NTOHS,
	NR_FUNCTIONS,
};

/* Below, a, b and c are the arguments. */
enum node_kind {
	NODE_NUMBER,   /* value; a character constant also has text */
	NODE_STRING,   /* text, of `value` bytes and a NUL */
	NODE_VARIABLE, /* var, an integer */
	NODE_ARRAY,    /* a pointer to var's elements, which cannot leave them */
	NODE_ADDRESS,  /* a pointer to var, which cannot leave the record */
	NODE_OFFSET,   /* the pointer a, moved by b bytes */
	NODE_LOAD,     /* *a */
	NODE_STORE,    /* *a = b */
	NODE_STEP,     /* *a += value; the old value if is_postfix */
	NODE_CAST,
	NODE_BINARY, /* a op b */
	NODE_AND,
	NODE_OR,
	NODE_CHOICE, /* a ? b : c */
	NODE_COMMA,
	NODE_MATCH, /* a ~ b */
	NODE_CALL,  /* function */
};

/* A part of the expression's text. */
struct span {
	u16 start, end;
};

struct node {
	enum node_kind kind;
	struct type type;
	struct span span;
	union {
		enum op op;
		enum function function;
	};
	union {
		bool is_signed;	    /* NODE_BINARY: of the operation, not of its result */
		bool is_postfix;    /* NODE_STEP */
		bool caret_negates; /* NODE_MATCH: [^a] is [!a] */
	};
	u8 nr_args;
	u64 value;
	struct expr_var var;
	char *text; /* owned; also var's name */
	struct node *args[CALL_MAX_ARGS];
	char comm[COMM_BYTES]; /* the latest result of comm_get() or _comm */
};

struct expr {
	char *text;
	struct writer kernel_text;
	struct node *root;
	VEC(struct node *) nodes;
	const struct expr_env *env;
	bool assigns;
	struct writer *trace;

	/* The evaluation that is under way. */
	const struct expr_input *input;
	const char *record; /* the input's, or `copy` if the expression assigns */
	struct writer copy;
	const char *fault; /* the first; evaluation goes on, but without effects */
};

/* Widens the low @size bytes of @value. */
static inline u64 extend(u64 value, u32 size, bool is_signed)
{
	unsigned int spare = 64 - 8 * size;

	return is_signed ? (u64)((s64)(value << spare) >> spare) : value << spare >> spare;
}

static inline bool op_divides(enum op op)
{
	return op == OP_DIV || op == OP_MOD;
}

static inline bool op_compares(enum op op)
{
	return op >= OP_LT;
}

/* Everything wraps, and a long shift moves every bit out. A divisor must not be 0. */
static inline u64 operate(enum op op, bool is_signed, u64 a, u64 b)
{
	switch (op) {
	case OP_MUL:
		return a * b;
	case OP_DIV:
		return !is_signed ? a / b : (s64)b == -1 ? -a : (u64)((s64)a / (s64)b);
	case OP_MOD:
		return !is_signed ? a % b : (s64)b == -1 ? 0 : (u64)((s64)a % (s64)b);
	case OP_ADD:
		return a + b;
	case OP_SUB:
		return a - b;
	case OP_SHL:
		return b < 64 ? a << b : 0;
	case OP_SHR:
		return is_signed ? (u64)((s64)a >> MIN(b, 63)) : b < 64 ? a >> b : 0;
	case OP_AND:
		return a & b;
	case OP_XOR:
		return a ^ b;
	case OP_OR:
		return a | b;
	case OP_LT:
		return is_signed ? (s64)a < (s64)b : a < b;
	case OP_LE:
		return is_signed ? (s64)a <= (s64)b : a <= b;
	case OP_GT:
		return is_signed ? (s64)a > (s64)b : a > b;
	case OP_GE:
		return is_signed ? (s64)a >= (s64)b : a >= b;
	case OP_EQ:
		return a == b;
	case OP_NE:
		return a != b;
	}
	__builtin_unreachable();
}

static inline bool var_is_dynamic(const struct expr_var *var)
{
	return var->source == EXPR_DATA_LOC || var->source == EXPR_REL_LOC;
}

static inline bool var_is_array(const struct expr_var *var)
{
	return var->source == EXPR_ARRAY || var->source == EXPR_COMM || var_is_dynamic(var);
}

/* The size of an array, or 0 if only the record tells. */
static inline u32 var_fixed_bytes(const struct expr_var *var)
{
	return var_is_dynamic(var) ? 0 : var->count * var->size;
}

extern const struct expr_var comm_var, cpu_var;

const struct expr_var *scope_find(const struct expr_scope *scope, const char *name, size_t len);
/* Appends the variables and their types to the message. */
void scope_describe(const struct expr_scope *scope, struct error *err);

/* The most bytes of text that a pointer can lead to, or SIZE_MAX. */
size_t node_max_text_len(const struct node *node);
