// SPDX-License-Identifier: GPL-2.0-only
/* Routines that are copied into small programs, and run by the kernel. */
#include "unit.h"

#include <bpf/bpf.h>

#include "bpf/bpf_load.h"
#include "bpf/bpf_routine.h"
#include "bpf/plan.h"
#include "plan.skel.h"

#define ALL_LIVE (1U << BPF_REG_6 | 1U << BPF_REG_7 | 1U << BPF_REG_8 | 1U << BPF_REG_9)

DEFINE_CLEANUP(struct plan_bpf *, plan_bpf__destroy)

static int create_array(u32 value_size, u32 count)
{
	int map = bpf_map_create(BPF_MAP_TYPE_ARRAY, NULL, sizeof(u32), value_size, count, NULL);

	if (map == -EPERM || map == -ENOSYS)
		skip();
	assert_true(map >= 0);
	return map;
}

static int load(struct bpf_code *code)
{
	struct bpf_generated program = { .type = BPF_PROG_TYPE_RAW_TRACEPOINT };
	__autoerror struct error err = {};
	int fd;

	emit_exit(code);
	fd = bpf_code_finish(code, &err);
	program.insns = code->insns.at;
	program.nr_insns = code->insns.len;
	fd = fd ?: bpf_load_generated(&program, "the test", &err);
	if (fd < 0)
		fail_msg("%s", err.text);
	return fd;
}

static u32 run(int program, u64 argument)
{
	LIBBPF_OPTS(bpf_test_run_opts, options, .ctx_in = &argument,
		    .ctx_size_in = sizeof(argument));

	assert_int_equal(bpf_prog_test_run_opts(program, &options), 0);
	return options.retval;
}

/* By halving, where the routine looks the shift up. */
static u32 expected_bucket(u64 value)
{
	u32 shift = 0;

	for (; value >= 128; value /= 2)
		shift++;
	return shift * 64 + value;
}

static void buckets_are_right_for_values_of_every_width(void **state)
{
	__autoclose int map = create_array(sizeof(struct bpf_arena), 1);
	__cleanup(plan_bpf__destroyp) struct plan_bpf *routines = plan_bpf__open();
	__cleanup(bpf_code_free) struct bpf_code code = {};
	__autoclose int program = -1;
	struct bpf_arena arena = {};
	u64 seed = 1;

	for (size_t i = 1; i < ARRAY_SIZE(arena.log2); i++)
		arena.log2[i] = 31 - __builtin_clz(i);
	assert_int_equal(bpf_map_update_elem(map, &(u32){ 0 }, &arena, BPF_ANY), 0);
	emit_load(&code, 8, BPF_REG_1, BPF_REG_1, 0);
	bpf_routine_emit(&code, routines->obj, "bucket_of",
			 &(struct plan_constants){ .arena = map }, 0);
	program = load(&code);

	for (int shift = 0; shift < 64; shift++) {
		u64 values[] = { UINT64_MAX >> shift, UINT64_C(1) << shift,
				 random_next(&seed) >> shift };

		for (size_t i = 0; i < ARRAY_SIZE(values); i++)
			assert_int_equal(run(program, values[i]), expected_bucket(values[i]));
	}
}

/* Returns 1 if it got a buffer, which it keeps, plus what it had put in r6 to r9 and on its stack. */
static void emit_taker(struct bpf_code *code, const struct bpf_object *routines, int map)
{
	s16 slot = bpf_code_stack(code, sizeof(u64));
	bpf_label none = bpf_code_label(code);

	emit_store_imm(code, 8, BPF_REG_10, slot, 0x20);
	for (int reg = BPF_REG_6; reg <= BPF_REG_9; reg++)
		emit_mov_imm(code, reg, 1 << reg);
	bpf_routine_emit(code, routines, "take_scratch", &(struct plan_constants){ .scratch = map },
			 ALL_LIVE);
	emit_load(code, 8, BPF_REG_1, BPF_REG_10, slot);
	emit_jump_imm(code, BPF_JEQ, BPF_REG_0, 0, none);
	emit_alu_imm(code, BPF_ADD, BPF_REG_1, 1);
	bpf_code_bind(code, none);
	emit_mov(code, BPF_REG_0, BPF_REG_1);
	for (int reg = BPF_REG_6; reg <= BPF_REG_9; reg++)
		emit_alu(code, BPF_ADD, BPF_REG_0, reg);
}

static void a_routine_leaves_the_callers_registers_and_stack_alone(void **state)
{
	__autoclose int map = create_array(sizeof(struct scratch), NR_SCRATCH);
	__cleanup(plan_bpf__destroyp) struct plan_bpf *routines = plan_bpf__open();
	__cleanup(bpf_code_free) struct bpf_code code = {};
	__autoclose int program = -1;

	emit_taker(&code, routines->obj, map);
	assert_int_equal(code.stack_bytes, sizeof(u64));
	assert_true(code.peak_stack_bytes > code.stack_bytes);
	program = load(&code);
	for (int taken = 0; taken <= NR_SCRATCH; taken++)
		assert_int_equal(run(program, 0), 0x3e0 + (taken < NR_SCRATCH));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(buckets_are_right_for_values_of_every_width),
		cmocka_unit_test(a_routine_leaves_the_callers_registers_and_stack_alone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
