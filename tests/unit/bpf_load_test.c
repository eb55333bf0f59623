// SPDX-License-Identifier: GPL-2.0-only
/* Programs that the kernel's verifier really refuses. */
#include "unit.h"

#include <bpf/bpf.h>
#include <sys/mman.h>

#include "bpf/bpf_load.h"
#include "bpf/task_counters.h"
#include "task_counters.skel.h"

typedef int load_fn(struct error *err);

static int load_unset_register(struct error *err)
{
	const struct bpf_insn insns[] = { { BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_0, BPF_REG_7 },
					  { BPF_JMP | BPF_EXIT } };
	const struct bpf_generated program = { .type = BPF_PROG_TYPE_TRACEPOINT,
					       .insns = insns,
					       .nr_insns = ARRAY_SIZE(insns) };

	return bpf_load_generated(&program, "the test", err);
}

static int load_short_rows(struct error *err)
{
	struct task_counters_bpf *skeleton = task_counters_bpf__open();
	int ret;

	assert_int_equal(bpf_check_open(skeleton, err), 0);
	skeleton->rodata->setting.nr_columns = 1;
	skeleton->rodata->setting.values_only = true;
	bpf_map__set_max_entries(skeleton->maps.rows, 1);
	bpf_map__set_value_size(skeleton->maps.rows, sizeof(u64));
	ret = bpf_load_skeleton(skeleton->skeleton, "the test", err);
	task_counters_bpf__destroy(skeleton);
	return ret;
}

static void check_refusal(load_fn *load, const char *objection, const char *traced)
{
	for (int verbose = 0; verbose < 2; verbose++) {
		__autoclose int saved = dup(STDERR_FILENO), file = memfd_create("stderr", 0);
		__autoerror struct error err = {};
		char said[1 << 16] = "";
		int ret;

		bpf_show_logs(verbose);
		dup2(file, STDERR_FILENO);
		ret = load(&err);
		dup2(saved, STDERR_FILENO);
		if (ret == -EPERM || ret == -ENOSYS)
			skip();
		assert_int_equal(ret, -EACCES);
		assert_contains(err.text, "the kernel's verifier refuses the test: ");
		assert_contains(err.text, objection);
		assert_int_equal(strstr(err.text, "-v shows") == NULL, verbose);
		assert_int_equal(pread(file, said, sizeof(said) - 1, 0) > 0, verbose);
		if (verbose)
			assert_contains(said, traced);
	}
}

static void a_generated_program_is_refused_in_the_verifiers_words(void **state)
{
	check_refusal(load_unset_register, "R7 !read_ok", "r0 = r7");
}

static void a_skeleton_is_refused_in_the_verifiers_words(void **state)
{
	check_refusal(load_short_rows, "outside of the allowed memory range",
		      "invalid access to map value");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_generated_program_is_refused_in_the_verifiers_words),
		cmocka_unit_test(a_skeleton_is_refused_in_the_verifiers_words),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
