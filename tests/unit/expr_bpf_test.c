// SPDX-License-Identifier: GPL-2.0-only
/* The BPF generator against the evaluator: the kernel runs its code over records in a map. */
#include <bpf/bpf.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include <kscope/machine.h>
#include "expr/expr_bpf.h"
#include "expr_fixture.h"
#include "target/comms.h"

#define NR_RECORDS 24
#define REG_SHARED BPF_REG_6
#define FAULTED 1

enum mode { AS_NUMBER, AS_CONDITION, AS_TEXT, AS_ARGUMENT };

/* The map's one value. */
struct shared {
	struct fixture_record record;
	u64 cpu, result;
	char text[EXPR_BPF_TEXT_MAX + 1 + 8];
};

struct bench {
	struct fixture *fixture;
	int map_fd;
	struct shared *shared;
	enum mode mode;
	u32 text_size;
	size_t nr_insns; /* of the latest expression */
	bool in_place;	 /* the variables are never moved about */
};

/* Offers each kind of place in turn, and spoils the registers that a real engine might. */
static int locate(const struct expr_bpf *gen, const struct expr_var *var, u32 index,
		  struct bpf_place *place, struct error *err)
{
	struct bench *bench = gen->context;
	s32 offset = var->source == EXPR_CPU ? offsetof(struct shared, cpu) :
					       var->offset + index * var->size;
	u64 style = bench->in_place ? 0 : random_below(&bench->fixture->seed, 4);
	u8 reg = random_below(&bench->fixture->seed, 6);

	if (var->source == EXPR_PID)
		return error_system(err, -EOPNOTSUPP, "no %s here", var->name);
	*place = (struct bpf_place){ style == 1 ? PLACE_KERNEL : PLACE_MEMORY, REG_SHARED, offset };
	if (style < 2)
		return 0;
	emit_call(gen->code, BPF_FUNC_get_smp_processor_id);
	place->reg = reg;
	emit_mov(gen->code, reg, REG_SHARED);
	if (style == 3 && var->source == EXPR_FIELD) {
		emit_load(gen->code, 8, reg, reg, offset);
		place->kind = PLACE_REGISTER;
	}
	return 0;
}

static int generate(struct bench *bench, const struct expr *expr, struct bpf_code *code,
		    struct error *err)
{
	struct expr_bpf gen = { code, bpf_code_label(code), locate, bench };
	bpf_label done = bpf_code_label(code), no = bpf_code_label(code);
	int r;

	emit_map_value(code, REG_SHARED, bench->map_fd, 0);
	r = bench->mode == AS_NUMBER	? expr_bpf_number(&gen, expr, err) :
	    bench->mode == AS_CONDITION ? expr_bpf_condition(&gen, expr, no, err) :
	    bench->mode == AS_ARGUMENT	? expr_bpf_argument(&gen, expr, 0, err) :
					  expr_bpf_text(&gen, expr, REG_SHARED,
							offsetof(struct shared, text),
							bench->text_size, err);
	bench->nr_insns = code->insns.len - 2;
	assert_int_equal(code->stack_bytes, 0);
	if (bench->mode == AS_CONDITION)
		emit_mov_imm(code, BPF_REG_0, 1);
	emit_goto(code, done);
	bpf_code_bind(code, no);
	emit_mov_imm(code, BPF_REG_0, 0);
	bpf_code_bind(code, done);
	emit_store(code, 8, REG_SHARED, offsetof(struct shared, result), BPF_REG_0);
	emit_mov_imm(code, BPF_REG_0, 0);
	emit_exit(code);
	bpf_code_bind(code, gen.fault);
	emit_mov_imm(code, BPF_REG_0, FAULTED);
	emit_exit(code);
	return r ?: bpf_code_finish(code, err);
}

static int load(struct bench *bench, const struct expr *expr)
{
	__cleanup(bpf_code_free) struct bpf_code code = {};
	__autoerror struct error err = {};
	LIBBPF_OPTS(bpf_prog_load_opts, opts, .log_size = 16 << 20);
	__autofree char *log = opts.log_buf = xreallocarray(NULL, opts.log_size, 1);
	int fd;

	if (generate(bench, expr, &code, &err) < 0)
		fail_msg("%s: %s", expr_text(expr), err.text);
	log[0] = '\0';
	fd = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, "GPL", code.insns.at, code.insns.len,
			   &opts);
	if (fd < 0)
		fail_msg("%s: %s", expr_text(expr), log + strlen(log) - MIN(strlen(log), 600));
	return fd;
}

static bool faults(struct bench *bench, int program)
{
	LIBBPF_OPTS(bpf_test_run_opts, opts);

	bench->shared->record = bench->fixture->record;
	bench->shared->cpu = bench->fixture->input.cpu;
	memset(bench->shared->text, '#', sizeof(bench->shared->text));
	assert_int_equal(bpf_prog_test_run_opts(program, &opts), 0);
	return opts.retval == FAULTED;
}

static void compare(struct bench *bench, struct expr *expr, int program)
{
	size_t kept = MIN(bench->text_size, EXPR_BPF_TEXT_MAX);
	char text[sizeof(bench->shared->text)] = {};
	struct expr_value value;
	bool faulted = expr_eval(expr, &bench->fixture->input, &value) < 0;
	u64 wanted = bench->mode == AS_NUMBER	 ? value.number :
		     bench->mode == AS_CONDITION ? !!value.number :
						   value.text_len > kept;

	if (faults(bench, program) != faulted)
		fail_msg("%s faults only in %s", expr_text(expr), faulted ? "user space" : "BPF");
	if (faulted)
		return;
	if (bench->shared->result != wanted)
		fail_msg("%s is %ld, and in BPF %ld", expr_text(expr), wanted,
			 bench->shared->result);
	if (bench->mode != AS_TEXT)
		return;
	memcpy(text, value.text, MIN(value.text_len, kept));
	text[bench->text_size] = '#';
	assert_memory_equal(bench->shared->text, text, bench->text_size + 1);
}

static void compare_on_random_hits(struct bench *bench, struct expr *expr)
{
	__autoclose int program = load(bench, expr);
	struct fixture *fixture = bench->fixture;

	for (int i = 0; i < NR_RECORDS; i++) {
		fixture->out.len = 0;
		generate_word(&fixture->seed, &fixture->out, COMM_BYTES - 1);
		prctl(PR_SET_NAME, writer_text(&fixture->out));
		comms_set(fixture->env.comms, fixture->input.tid, writer_text(&fixture->out));
		fixture_randomize(fixture);
		compare(bench, expr, program);
	}
}

static struct bench *bench_of(void **state)
{
	struct bench *bench = *state;

	skip_if_emulated("bpf");
	if (!bench->shared) {
		print_message("this user may not use BPF\n");
		skip();
	}
	return bench;
}

static void compare_generated(struct bench *bench, int count)
{
	struct fixture *fixture = bench->fixture;

	while (count) {
		__cleanup(writer_free) struct writer text = {};
		__cleanup(expr_freep) struct expr *expr = NULL;
		__autoerror struct error err = {};

		(bench->mode == AS_TEXT ? generate_text_expr : generate_number_expr)(
			&fixture->seed, &text, 1 + count % 3);
		/* A constant may be a zero divisor, or a bad index. */
		if (expr_compile(&fixture->scope, writer_text(&text), &expr, &err) < 0) {
			assert_true(strstr(err.text, "by zero") || strstr(err.text, "the index"));
			continue;
		}
		bench->text_size = count % 4 ? 8 * (count % 4) : EXPR_BPF_TEXT_MAX + 1;
		compare_on_random_hits(bench, expr);
		count--;
	}
}

static void numbers_agree(void **state)
{
	bench_of(state)->mode = AS_NUMBER;
	compare_generated(*state, 700);
}

static void conditions_agree(void **state)
{
	bench_of(state)->mode = AS_CONDITION;
	compare_generated(*state, 300);
}

static void texts_agree_and_are_cut_alike(void **state)
{
	bench_of(state)->mode = AS_TEXT;
	compare_generated(*state, 200);
}

static void kernel_filters_agree(void **state)
{
	static const char *const numbers[] = { "tiny", "big", "ubig", "pid", "flags", "delta",
					       "port", "odd", "addr", "cpu", NULL };
	static const char *const texts[] = { "name", "name", "tag", "path", "label", "comm", NULL };
	struct bench *bench = bench_of(state);
	struct fixture *fixture = bench->fixture;

	bench->mode = AS_CONDITION;
	for (int left = 200; left;) {
		__cleanup(writer_free) struct writer text = {};
		__cleanup(expr_freep) struct expr *expr = NULL;
		__autoerror struct error err = {};

		generate_filter(&fixture->seed, &text, numbers, texts, left % 3);
		if (expr_compile_ftrace(&fixture->scope, writer_text(&text), &expr, &err) < 0)
			continue;
		compare_on_random_hits(bench, expr);
		left--;
	}
}

static void set_long_path(struct fixture *fixture, const char *start, size_t len, const char *end)
{
	__autofree char *path = xasprintf("%s%*s", start, (int)(len - strlen(start)), end);

	fixture_set_strings(fixture, path, "");
}

static void text_of_every_length_is_cut_and_matched_alike(void **state)
{
	struct bench *bench = bench_of(state);
	__cleanup(expr_freep) struct expr *path = fixture_compile(bench->fixture, "path");
	__cleanup(expr_freep) struct expr *match =
		fixture_compile(bench->fixture, "path ~ \"*/site-packages/*.s[aeiou]\"");
	__autoclose int copier = -1, matcher = load(bench, match);

	for (size_t len = 20; len <= EXPR_BPF_SCAN_MAX; len++) {
		set_long_path(bench->fixture, "", len, "/site-packages/a.so");
		compare(bench, match, matcher);
		assert_int_equal(bench->shared->result, 1);
	}
	bench->mode = AS_TEXT;
	bench->text_size = EXPR_BPF_TEXT_MAX + 1;
	copier = load(bench, path);
	for (size_t len = 250; len < 260; len++) {
		set_long_path(bench->fixture, "", len, "end");
		compare(bench, path, copier);
	}
}

static void text_too_long_to_scan_faults_unless_its_start_decides(void **state)
{
	struct bench *bench = bench_of(state);
	__cleanup(expr_freep) struct expr *expr =
		fixture_compile(bench->fixture, "path ~ \"/*b*\"");
	__autoclose int program = load(bench, expr);

	set_long_path(bench->fixture, "/b", EXPR_BPF_SCAN_MAX + 1, "");
	compare(bench, expr, program);
	set_long_path(bench->fixture, "b", EXPR_BPF_SCAN_MAX + 1, "");
	compare(bench, expr, program);
	set_long_path(bench->fixture, "/", EXPR_BPF_SCAN_MAX + 9, "b");
	assert_true(faults(bench, program));
}

static void a_name_can_be_looked_up_later(void **state)
{
	struct bench *bench = bench_of(state);
	__cleanup(expr_freep) struct expr *expr =
		fixture_compile(bench->fixture, "syscall_name(flags + 430)");
	__cleanup(expr_freep) struct expr *task = fixture_compile(bench->fixture, "comm_get(pid)");
	__autoclose int program = -1;
	struct expr_value value;

	assert_int_equal(expr_deferred_arguments(task), 0);
	assert_int_equal(expr_deferred_arguments(expr), 1);
	bench->mode = AS_ARGUMENT;
	program = load(bench, expr);
	assert_false(faults(bench, program));
	expr_apply_deferred(expr, &bench->shared->result, &value);
	assert_string_equal(value.text, "close_range");
}

static void simple_expressions_take_few_instructions(void **state)
{
	static const struct {
		const char *text;
		enum mode mode;
		size_t nr_insns;
	} cases[] = {
		{ "big", AS_NUMBER, 1 },
		{ "args[2]", AS_NUMBER, 1 },
		{ "flags == 3 && big > 0", AS_CONDITION, 4 },
		{ "name == \"bash\"", AS_CONDITION, 4 },
	};
	struct bench *bench = bench_of(state);

	bench->in_place = true;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		__cleanup(expr_freep) struct expr *expr =
			fixture_compile(bench->fixture, cases[i].text);

		bench->mode = cases[i].mode;
		compare_on_random_hits(bench, expr);
		assert_int_equal(bench->nr_insns, cases[i].nr_insns);
	}
}

static void what_bpf_cannot_do_is_refused_with_a_reason(void **state)
{
	static const char *const cases[][2] = {
		{ "printf(\"a\")", "printf() runs only in user space" },
		{ "ksymbol(big) == \"a\"", "ksymbol() runs only in user space" },
		{ "pid++", "assignments" },
		{ "*(int *)ubig", "pointer" },
		{ "(&pid)[1]", "pointer" },
		{ "(long)name", "used as a number" },
		{ "name ~ tag", "not in quotes" },
		{ "path == label", "both be longer" },
		{ "strncmp(name, tag, pid)", "not a constant" },
		{ "path ~ \"*0123456789012345678901234567890\"", "more than 30" },
		{ "1 + _pid", "no _pid here" },
	};
	struct bench *bench = *state;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		__cleanup(expr_freep) struct expr *expr =
			fixture_compile(bench->fixture, cases[i][0]);
		__cleanup(bpf_code_free) struct bpf_code code = {};
		__autoerror struct error err = {};

		assert_int_equal(generate(bench, expr, &code, &err), -EOPNOTSUPP);
		assert_contains(err.text, cases[i][1]);
	}
}

static int setup(void **state)
{
	LIBBPF_OPTS(bpf_map_create_opts, opts, .map_flags = BPF_F_MMAPABLE);
	struct bench *bench = NEW(struct bench);

	fixture_setup(state);
	bench->fixture = *state;
	*state = bench;
	bench->map_fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, NULL, sizeof(u32), sizeof(struct shared),
				       1, &opts);
	if (bench->map_fd < 0)
		return bench->map_fd != -EPERM && !is_emulated();
	bench->shared = mmap(NULL, sizeof(struct shared), PROT_READ | PROT_WRITE, MAP_SHARED,
			     bench->map_fd, 0);
	return bench->shared == MAP_FAILED;
}

static int teardown(void **state)
{
	__autofree struct bench *bench = *state;

	munmap(bench->shared, sizeof(struct shared));
	close_fd(&bench->map_fd);
	*state = bench->fixture;
	return fixture_teardown(state);
}

#define bench_test(function) cmocka_unit_test_setup_teardown(function, setup, teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		bench_test(numbers_agree),
		bench_test(conditions_agree),
		bench_test(texts_agree_and_are_cut_alike),
		bench_test(kernel_filters_agree),
		bench_test(text_of_every_length_is_cut_and_matched_alike),
		bench_test(text_too_long_to_scan_faults_unless_its_start_decides),
		bench_test(a_name_can_be_looked_up_later),
		bench_test(simple_expressions_take_few_instructions),
		bench_test(what_bpf_cannot_do_is_refused_with_a_reason),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
