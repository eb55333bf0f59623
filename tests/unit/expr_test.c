// SPDX-License-Identifier: GPL-2.0-only
/* Known answers, faults and errors of the expression language. */
#include "expr/expr.h"
#include "expr_fixture.h"

struct answer {
	const char *text;
	s64 value;
};

struct wording {
	const char *text, *wanted;
};

static void check_numbers(struct fixture *fixture, const struct answer *answers)
{
	for (; answers->text; answers++) {
		__cleanup(expr_freep) struct expr *expr = fixture_compile(fixture, answers->text);
		struct expr_value value;

		if (expr_eval(expr, &fixture->input, &value) < 0)
			fail_msg("%s: %s", answers->text, expr_fault(expr));
		if ((s64)value.number != answers->value)
			fail_msg("%s is %ld, not %ld", answers->text, value.number, answers->value);
	}
}

#define assert_numbers(state, ...) check_numbers(*(state), (struct answer[]){ __VA_ARGS__, {} })

static void literals_are_read_as_in_c(void **state)
{
	assert_numbers(state, { "0x1F + 010 + 9", 48 }, { "1UL << 40", 1L << 40 }, { "'a'", 97 },
		       { "'\\n' + '\\t' + '\\0'", 19 }, { "'\\x41' + '\\101'", 130 },
		       { "'\\''", 39 }, { "'\\xff'", -1 }, { "1 # one\n + 2 // two", 3 },
		       { "18446744073709551615 > 0", 1 }, { "sizeof(unsigned short)", 2 },
		       { "sizeof(char *) + sizeof(unsigned) + sizeof(long long int)", 20 },
		       { "sizeof name + sizeof(args) + sizeof(port) + sizeof \"ab\"", 69 });
}

static void fields_widen_by_their_own_sign(void **state)
{
	assert_numbers(state, { "tiny", -3 }, { "delta", -300 }, { "port", 0x409c },
		       { "table[1]", -2 }, { "odd", 0x41414141 },
		       { "flags << 32 | _cpu", 0x600000003 }, { "_pid * 100 + _tid", 4041 },
		       { "values[1] + values_len", 32 }, { "ntohs(port)", 40000 },
		       { "ntohl(*(u32 *)addr)", 0x7f000001 }, { "(char)(port + 0)", -100 },
		       { "(unsigned)pid", 0xfffffffb });
}

static void an_unsigned_operand_of_any_width_makes_the_operation_unsigned(void **state)
{
	assert_numbers(state, { "pid < 1", 1 }, { "pid < port", 0 }, { "flags - 7 > 0", 1 },
		       { "flags * 1 - 7 > 0", 1 }, { "pid / 2", -2 }, { "pid % 2", -1 },
		       { "pid >> 1", -3 }, { "pid >> 62u", 3 }, { "(1 ? pid : flags) < 0", 0 });
}

static void what_c_leaves_undefined_has_one_answer(void **state)
{
	assert_numbers(state, { "big / -1", INT64_MIN }, { "big % -1", 0 }, { "-big", INT64_MIN },
		       { "flags << 64", 0 }, { "ubig >> 64", 0 }, { "pid >> 200", -1 },
		       { "1 << pid", 0 });
}

static void logic_yields_the_deciding_operand(void **state)
{
	assert_numbers(state, { "pid && flags", 6 }, { "pid || flags", -5 }, { "0 || flags", 6 },
		       { "0 && 1 / common_flags", 0 }, { "1 || args[flags]", 1 }, { "1, 2, 3", 3 },
		       { "0 ? 1 : 0 ? 2 : 3", 3 }, { "!name", 0 });
}

static void pointers_scale_and_reach_the_whole_record(void **state)
{
	assert_numbers(state, { "*(args + 2) + 1[args]", 23 }, { "&args[4] - args", 4 },
		       { "args - &args[4]", -4 }, { "(char *)&pid - (char *)&common_type", 40 },
		       { "(char *)&common_type + path_offset == \"/usr/bin/ls\"", 1 },
		       { "(char *)&common_type + label_offset == \"rel\"", 1 },
		       { "*(int *)((long)&flags - 4)", -5 });
}

static void assignments_change_a_copy_that_lasts_one_hit(void **state)
{
	struct fixture *fixture = *state;
	__cleanup(expr_freep) struct expr *expr = fixture_compile(fixture, "++flags");
	const struct fixture_record before = fixture->record;
	struct expr_value value;

	assert_numbers(state, { "pid = 9, pid + 1", 10 }, { "tiny = 200", -56 },
		       { "flags++ * 10 + flags", 67 }, { "--args[1]", 10 },
		       { "pid = flags = 2, pid + flags", 4 }, { "name[1] = 0, name == \"b\"", 1 });
	assert_numbers(state, { "++(int)flags", 7 }, { "((char)flags)++ * 10 + flags", 67 },
		       { "--(u8)pid", 250 }, { "++(int *)flags, flags", 10 },
		       { "(u8)flags = 0x1ff, flags", 255 });
	for (int i = 0; i < 2; i++) {
		assert_int_equal(expr_eval(expr, &fixture->input, &value), 0);
		assert_int_equal(value.number, 7);
	}
	assert_memory_equal(&fixture->record, &before, sizeof(before));
}

static void texts_compare_by_content(void **state)
{
	assert_numbers(state, { "name == \"bash\"", 1 }, { "name == 'bash'", 1 },
		       { "name + 3 == 'h'", 1 }, { "name[3] == 'h'", 1 }, { "name != \"bas\"", 1 },
		       { "tag == \"full!\"", 1 }, { "strncmp(name, \"bat\", 2)", 0 },
		       { "strncmp(name, \"bat\", 3)", -1 }, { "strncmp(\"\\xe9\", name, 9)", 1 },
		       { "comm_get(_pid) == comm_get(41)", 0 }, { "path ~ \"/usr/*/l?\"", 1 },
		       { "path ~ \"usr*\"", 0 }, { "name ~ \"[a-c][!b][^b]h\"", 1 },
		       { "tag ~ \"*!\"", 1 }, { "\"[a\" ~ \"[a\"", 1 }, { "\"a\" ~ \"\\\\*\"", 0 },
		       { "name ~ name", 1 });
}

static void text_results_stay_within_their_stated_length(void **state)
{
	static const struct {
		const char *text, *value;
		size_t max_len;
	} cases[] = {
		{ "name", "bash", 16 },
		{ "tag", "full!", 5 },
		{ "path + 5", "bin/ls", SIZE_MAX },
		{ "label", "rel", SIZE_MAX },
		{ "_comm", FIXTURE_COMM, 15 },
		{ "comm_get(common_pid)", FIXTURE_COMM, 15 },
		{ "comm_get(_pid)", "leader", 15 },
		{ "comm_get(pid)", "<...>", 15 },
		{ "pid < 0 ? \"error\" : \"ok\"", "error", 5 },
		{ "syscall_name(pid)", "Unknown", 39 },
		{ "ksymbol(1)", "Unknown", SIZE_MAX },
	};
	struct fixture *fixture = *state;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		__cleanup(expr_freep) struct expr *expr = fixture_compile(fixture, cases[i].text);
		struct expr_value value;

		assert_int_equal(expr_kind(expr), EXPR_TEXT);
		assert_int_equal(expr_max_text_len(expr), cases[i].max_len);
		assert_int_equal(expr_eval(expr, &fixture->input, &value), 0);
		assert_int_not_equal(value.number, 0);
		assert_int_equal(value.text_len, strlen(cases[i].value));
		assert_memory_equal(value.text, cases[i].value, value.text_len);
	}
}

static void faults_are_reported_and_stop_all_output(void **state)
{
	static const struct wording cases[] = {
		{ "1 % common_flags", "division by zero" },
		{ "args[flags]", "out of range" },
		{ "name[pid]", "out of range" },
		{ "values[3]", "out of range" },
		{ "*(char *)ubig", "out of range" },
		{ "(char *)0 == \"\"", "out of range" },
		{ "(&pid)[1000]", "out of range" },
		{ "**(char **)args", "out of range" },
		{ "*\"abc\" = 1", "only the record" },
		{ "printf(\"a%d\", 1 / common_flags), printf(\"b\")", "division by zero" },
		{ "printf(pid ? \"a%s\" : \"\", 1)", "not text" },
	};
	struct fixture *fixture = *state;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		__cleanup(expr_freep) struct expr *expr = fixture_compile(fixture, cases[i].text);
		struct expr_value value;

		assert_true(expr_eval(expr, &fixture->input, &value) < 0);
		assert_contains(expr_fault(expr), cases[i].wanted);
		assert_int_equal(fixture->out.len, 0);
	}
}

static void a_short_record_is_never_read_past_its_end(void **state)
{
	struct fixture *fixture = *state;
	__cleanup(expr_freep) struct expr *expr =
		fixture_compile(fixture, "odd + args[5] + (name == label)");

	for (u32 size = 0; size <= fixture->input.record_size; size++) {
		__autofree void *record = memcpy(xcalloc(size, 1), &fixture->record, size);
		struct expr_input input = { record, size };
		struct expr_value value;

		assert_int_equal(expr_eval(expr, &input, &value) < 0,
				 size < fixture->input.record_size);
	}
}

static void errors_say_what_and_where(void **state)
{
	static const struct wording cases[] = {
		{ "1 + flgas", "'flgas'; did you mean flags?\n  1 + flgas\n      ^~~~~\n" },
		{ "nope", "char name[16], long big," },
		{ "name == bash", "text needs quotes" },
		{ "path ~ /usr", "text goes in quotes" },
		{ "ksym(1)", "did you mean ksymbol?" },
		{ "", "expected a value" },
		{ "pid 1", "expected an operator\n  pid 1\n      ^" },
		{ "pid and flags", "such as &&" },
		{ "pid)", "closes nothing" },
		{ "(pid", "expected ')'" },
		{ "pid ? 1", "expected ':'" },
		{ "pid; 1", "with a comma" },
		{ "pid @", "stray character" },
		{ "pid += 1", "no +=" },
		{ "1.5", "no floating point" },
		{ "09", "octal" },
		{ "10ms", "not a decimal" },
		{ "18446744073709551616", "64 bits" },
		{ "\"abc", "closing \" is missing" },
		{ "pid ~ \"a\"", "~ needs text" },
		{ "name == 5", "needs text, and this is a number" },
		{ "name < \"b\"", "strncmp()" },
		{ "name = \"b\"", "to compare, use ==" },
		{ "_cpu++", "only a number in the record" },
		{ "pid[0]", "not an array" },
		{ "args[6]", "runs from 0 to 5" },
		{ "args[-1]", "runs from 0 to 5" },
		{ "pid / (1 - 1)", "division by zero" },
		{ "(short long)1", "does not go with" },
		{ "sizeof path", "not fixed" },
		{ "ntohs(1, 2)", "expected ntohs(number)" },
		{ "ksymbol(name)", "needs a number" },
		{ "printf(\"\", 1, 2, 3, 4, 5, 6, 7, 8)", "up to 6 values" },
		{ "printf(\"%d %d\", 1)", "more arguments" },
		{ "printf(\"%s\", ubig)", "not text" },
		{ "printf(\"%d\", name)", "use %s" },
		{ "printf(\"%n\", &pid)", "a conversion other than" },
		{ "printf(\"%.2f\", 1)", "a conversion other than" },
		{ "++(int)(pid + 1)", "only a number in the record" },
		{ "printf(\"%99999999999d\", 1)", "above 4096" },
		{ "system(name)", "must be in quotes" },
		{ "system(\"echo $((1 + %s))\", name)", "inside $((" },
	};
	struct fixture *fixture = *state;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		__autoerror struct error err = {};
		struct expr *expr;

		assert_int_equal(expr_compile(&fixture->scope, cases[i].text, &expr, &err),
				 -EINVAL);
		assert_int_equal(err.status, STATUS_USAGE);
		assert_contains(err.text, cases[i].wanted);
	}
}

static void length_and_nesting_are_limited(void **state)
{
	static const char *const openers[] = {
		"(", "!", "(int)", "1?1:", "pid=", "ntohs(", "args["
	};
	struct fixture *fixture = *state;
	struct writer *text = &fixture->out;
	__autoerror struct error err = {};
	struct expr *expr;

	for (size_t i = 0; i < ARRAY_SIZE(openers); i++) {
		for (text->len = 0; text->len < EXPR_MAX_BYTES - 10;)
			writer_string(text, openers[i]);
		assert_int_equal(expr_compile(&fixture->scope, writer_text(text), &expr, &err),
				 -EINVAL);
		assert_contains(err.text, "nested more than 64");
	}
	text->len = 0;
	writer_string(text, "_cpu");
	while (text->len < EXPR_MAX_BYTES)
		writer_string(text, "+1");
	assert_numbers(state, { writer_text(text), 3 + (EXPR_MAX_BYTES - 4) / 2 });
	writer_char(text, ' ');
	assert_int_equal(expr_compile(&fixture->scope, writer_text(text), &expr, &err), -EINVAL);
	assert_contains(err.text, "the limit is 4096");
}

static void the_dump_and_the_trace_show_each_step(void **state)
{
	struct fixture *fixture = *state;
	__cleanup(expr_freep) struct expr *expr = fixture_compile(fixture, "name[0] + pid");
	struct expr_value value;

	expr_dump(expr, &fixture->out);
	assert_contains(writer_text(&fixture->out), "  + (long)\n    load (char)\n");
	expr_trace(expr, &fixture->out);
	assert_int_equal(expr_eval(expr, &fixture->input, &value), 0);
	assert_contains(writer_text(&fixture->out), "  name => \"bash\"\n");
	assert_contains(writer_text(&fixture->out), "  pid => -5\n  name[0] + pid => 93\n");
}

static void garbage_compiles_or_is_refused_with_a_caret(void **state)
{
	struct fixture *fixture = *state;
	u64 *seed = &fixture->seed;
	int nr_compiled = 0;

	for (int i = 0; i < 40000; i++) {
		__cleanup(writer_free) struct writer text = {};
		__cleanup(expr_freep) struct expr *expr = NULL;
		__autoerror struct error err = {};
		struct expr_value value;

		if (i % 2)
			generate_number_expr(seed, &text, 2);
		text.len -= i % 8 == 1 ? random_below(seed, text.len) : 0;
		for (u64 left = random_below(seed, 7); left; left--)
			writer_string(&text, PICK(seed, "pid", "name", "path", "args", "&", "*",
						  "(", ")", "[", "]", "+", "-", "++", "=",
						  "==", "~", "!", "?", ":", ",", "&&", "||", "1",
						  "0x", "'", "\"", "\\", "\"%s%*d\"", "printf(",
						  "comm_get(", "(char *)", "(long **)", "sizeof ",
						  " ", "\xff", "#", "'a'", ".function", "CPUS{"));
		if ((i % 4 == 2 ? expr_compile_ftrace : expr_compile)(
			    &fixture->scope, writer_text(&text), &expr, &err) < 0) {
			assert_contains(err.text, "^");
			continue;
		}
		nr_compiled++;
		fixture_randomize(fixture);
		fixture->out.len = 0;
		expr_dump(expr, &fixture->out);
		expr_trace(expr, &fixture->out);
		if (!expr_eval(expr, &fixture->input, &value) && expr_kind(expr) == EXPR_TEXT)
			assert_true(value.text_len <= expr_max_text_len(expr));
	}
	assert_true(nr_compiled > 2000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		fixture_test(literals_are_read_as_in_c),
		fixture_test(fields_widen_by_their_own_sign),
		fixture_test(an_unsigned_operand_of_any_width_makes_the_operation_unsigned),
		fixture_test(what_c_leaves_undefined_has_one_answer),
		fixture_test(logic_yields_the_deciding_operand),
		fixture_test(pointers_scale_and_reach_the_whole_record),
		fixture_test(assignments_change_a_copy_that_lasts_one_hit),
		fixture_test(texts_compare_by_content),
		fixture_test(text_results_stay_within_their_stated_length),
		fixture_test(faults_are_reported_and_stop_all_output),
		fixture_test(a_short_record_is_never_read_past_its_end),
		fixture_test(errors_say_what_and_where),
		fixture_test(length_and_nesting_are_limited),
		fixture_test(the_dump_and_the_trace_show_each_step),
		fixture_test(garbage_compiles_or_is_refused_with_a_caret),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
