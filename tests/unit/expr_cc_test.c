// SPDX-License-Identifier: GPL-2.0-only
/*
 * The evaluator against the C compiler, on the same text. Every operand is made 64 bits wide, and
 * && and || are used only for their truth; the two languages then mean the same.
 */
#include <dlfcn.h>

#include "expr_fixture.h"

#define NR_EXPRESSIONS 1000
#define NR_RECORDS 30

enum level { OR, AND, BIT_OR, BIT_XOR, BIT_AND, EQUALITY, ORDER, SHIFT, SUM, PRODUCT, OPERAND };

typedef void compiled_function(const struct fixture_record *record, u64 *results);

static void generate_level(u64 *seed, struct writer *out, enum level level, int depth);

static void generate_operand(u64 *seed, struct writer *out, int depth)
{
	const char *shape =
		depth > 0 && !random_below(seed, 3) ?
			PICK(seed, "(0L | (E))", "(0L | !O)", "(0L | !!(L))", "- O", "~O", "+ O",
			     "(L ? O : E ? O : O)", "(long)(signed char)O",
			     "(long)(unsigned char)O", "(long)(short)O",
			     "(unsigned long)(unsigned short)O", "(long)(int)O",
			     "(unsigned long)(unsigned)O", "(long)O", "(unsigned long)O", "(O, O)",
			     "args[O & 3]", "*(args + 5 - (O & 3))") :
			PICK(seed, "big", "big", "ubig", "pid", "delta", "flags", "tiny", "K", "K");

	for (; *shape; shape++) {
		if (*shape == 'O')
			generate_operand(seed, out, depth - 1);
		else if (*shape == 'E' || (*shape == 'L' && shape[-1] != '0'))
			generate_level(seed, out, *shape == 'E' ? BIT_OR : OR, depth - 1);
		else if (*shape == 'K')
			writer_printf(out, "%#lxL", generate_integer(seed));
		else
			writer_char(out, *shape);
	}
}

/* Without parentheses, so that each side has to find the structure for itself. */
static void generate_level(u64 *seed, struct writer *out, enum level level, int depth)
{
	static const char *const operators[][4] = {
		[OR] = { "||" },
		[AND] = { "&&" },
		[BIT_OR] = { "|" },
		[BIT_XOR] = { "^" },
		[BIT_AND] = { "&" },
		[EQUALITY] = { "==", "!=" },
		[ORDER] = { "<", "<=", ">", ">=" },
		[SHIFT] = { "<<", ">>" },
		[SUM] = { "+", "-" },
		[PRODUCT] = { "*", "/", "%" },
	};

	if (level == OPERAND) {
		generate_operand(seed, out, depth);
		return;
	}
	generate_level(seed, out, level + 1, depth);
	while (!random_below(seed, level >= SHIFT ? 4 : 9)) {
		const char *op = operators[level][random_below(seed, 4)] ?: operators[level][0];

		writer_printf(out, " %s ", op);
		if (level == SHIFT) {
			writer_printf(out, "%lu + 1", random_below(seed, 63));
		} else if (*op == '/' || *op == '%') {
			/* Neither 0 nor -1. */
			writer_string(out, "((");
			generate_operand(seed, out, depth);
			writer_string(out, " | 2) & ~1)");
		} else {
			generate_level(seed, out, level + 1, depth);
		}
	}
}

static void write_c(FILE *file, struct expr *const *exprs)
{
	fprintf(file,
		"#define FIELD(type, at) (*(type *)(record + at))\n"
		"void compute(const char *record, unsigned long *results) {\n"
		"long big = FIELD(long, %zu), pid = FIELD(int, %zu), delta = FIELD(short, %zu);\n"
		"long tiny = FIELD(signed char, %zu);\n"
		"unsigned long ubig = FIELD(long, %zu), flags = FIELD(unsigned, %zu);\n"
		"unsigned long *args = &FIELD(unsigned long, %zu);\n",
		offsetof(struct fixture_record, big), offsetof(struct fixture_record, pid),
		offsetof(struct fixture_record, delta), offsetof(struct fixture_record, tiny),
		offsetof(struct fixture_record, ubig), offsetof(struct fixture_record, flags),
		offsetof(struct fixture_record, args));
	for (int i = 0; i < NR_EXPRESSIONS; i++)
		fprintf(file, "*results++ = %s;\n", expr_text(exprs[i]));
	fputs("}\n", file);
}

static void *compile_c(struct expr *const *exprs)
{
	char path[] = "/tmp/kscope-expr-XXXXXX";
	__autoclose int fd = mkstemp(path);
	__autofree char *command = xasprintf("cc -w -fwrapv -shared -fPIC -x c -o %s -", path);
	FILE *compiler = popen(command, "w");
	void *library;

	assert_non_null(compiler);
	write_c(compiler, exprs);
	library = pclose(compiler) ? NULL : dlopen(path, RTLD_NOW);
	unlink(path);
	assert_non_null(library);
	return library;
}

static void the_evaluator_agrees_with_the_c_compiler(void **state)
{
	struct fixture *fixture = *state;
	struct expr *exprs[NR_EXPRESSIONS];
	u64 results[NR_EXPRESSIONS];
	compiled_function *compute;
	void *library;

	for (int i = 0; i < NR_EXPRESSIONS; i++) {
		fixture->out.len = 0;
		generate_level(&fixture->seed, &fixture->out, BIT_OR, i % 3);
		exprs[i] = fixture_compile(fixture, writer_text(&fixture->out));
	}
	library = compile_c(exprs);
	compute = dlsym(library, "compute");

	for (int round = 0; round < NR_RECORDS; round++) {
		fixture_randomize(fixture);
		compute(&fixture->record, results);
		for (int i = 0; i < NR_EXPRESSIONS; i++) {
			struct expr_value value;

			assert_int_equal(expr_eval(exprs[i], &fixture->input, &value), 0);
			if (value.number != results[i])
				fail_msg("%s is %ld, and in C %ld", expr_text(exprs[i]),
					 value.number, results[i]);
		}
	}
	for (int i = 0; i < NR_EXPRESSIONS; i++)
		expr_free(exprs[i]);
	dlclose(library);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		fixture_test(the_evaluator_agrees_with_the_c_compiler),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
