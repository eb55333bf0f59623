// SPDX-License-Identifier: GPL-2.0-only
/* Samples and their call chains, on records that are laid out as the kernel does it. */
#include "workshop.h"

#include <linux/perf_event.h>
#include <sys/mman.h>

#include "perf/callchain.h"
#include "perf/ring.h"
#include "unwind/unwind.h"

#define RAW_MAX_BYTES 8192 /* PERF_MAX_TRACE_SIZE */
#define KERNEL_CODE UINT64_C(0xffffffff81000000)

static void every_mix_of_fields_is_read_in_the_kernels_order(void **state)
{
	/* From perf_output_sample(). Each field's first word of payload is unlike all others. */
	static const struct {
		u64 bit, len, words[4];
	} fields[] = {
		{ PERF_SAMPLE_ADDR, 1, { 11 } },
		{ PERF_SAMPLE_PERIOD, 1, { 12 } },
		{ PERF_SAMPLE_READ, 2, { 13, 0 } },
		{ PERF_SAMPLE_CALLCHAIN, 3, { 2, 14, 0 } },
		{ PERF_SAMPLE_RAW, 2, { UINT64_C(15) << 32 | 12, 0 } },
		{ PERF_SAMPLE_REGS_USER, 3, { PERF_SAMPLE_REGS_ABI_64, 16, 0 } },
		{ PERF_SAMPLE_STACK_USER, 4, { 16, 17, 0, 8 } },
		{ PERF_SAMPLE_WEIGHT, 1, { 18 } },
		{ PERF_SAMPLE_DATA_SRC, 1, { 19 } },
		{ PERF_SAMPLE_REGS_INTR, 4, { PERF_SAMPLE_REGS_ABI_64, 20, 0, 0 } },
		{ PERF_SAMPLE_PHYS_ADDR, 1, { 21 } },
	};

	for (u64 mix = 0; mix < 1U << ARRAY_SIZE(fields); mix++) {
		struct perf_event_attr attr = { .sample_type = RECORD_SAMPLE_TYPE,
						.sample_regs_user = 0x3,
						.sample_regs_intr = 0x7 };
		__autofree struct sample_record *record = xcalloc(1, 512);
		struct sample_chain chain = {};
		struct sample sample = {};
		u64 *at = record->rest;

		for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
			attr.sample_type |= mix >> i & 1 ? fields[i].bit : 0;
			if (attr.sample_type & fields[i].bit)
				at = mempcpy(at, fields[i].words, fields[i].len * sizeof(u64));
		}
		record_decode(record, &attr, &sample, &chain);

		const u64 found[] = {
			sample.address,
			sample.period,
			chain.count,
			chain.addresses ? *chain.addresses : 0,
			sample.record ? *(const u32 *)sample.record : 0,
			chain.user_registers ? *chain.user_registers : 0,
			chain.user_stack ? *(const u64 *)chain.user_stack : 0,
			chain.weight,
			chain.data_source,
			sample.registers ? *sample.registers : 0,
			chain.physical_address,
		};

		for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
			assert_int_equal(found[i], attr.sample_type & fields[i].bit ? 11 + i : 0);
	}
}

/* Decodes a sample that holds only @chain, and returns its number of frames. */
static size_t resolve(struct workshop *w, const u64 *chain, size_t len, u16 limit, bool *cut)
{
	struct perf_event_attr attr = { .sample_type = RECORD_SAMPLE_TYPE | PERF_SAMPLE_CALLCHAIN,
					.sample_max_stack = limit };
	__autofree struct sample_record *record =
		xcalloc(1, sizeof(*record) + (2 + len) * sizeof(u64));
	struct machine machine = { .spaces = w->spaces,
				   .stacks = w->stacks,
				   .unwinder = unwinder_new() };
	struct event event = { .stack = { .kernel = true, .user = UNWIND_FP } };
	struct sample sample = { .event = &event };
	struct sample_chain decoded;

	record->pid = ABSENT_PID;
	record->rest[1] = len;
	memcpy(record->rest + 2, chain, len * sizeof(u64));
	record_decode(record, &attr, &sample, &decoded);
	stacks_frames(w->stacks, callchain_resolve(&machine, &sample), &w->frames);
	*cut = (*vec_last(&w->frames))->cut;
	unwinder_free(machine.unwinder);
	return w->frames.len - *cut;
}

static void a_user_word_that_looks_like_a_marker_only_ends_the_chain(void **state)
{
	static const u64 markers[] = { PERF_CONTEXT_KERNEL, PERF_CONTEXT_USER, PERF_CONTEXT_GUEST };
	struct workshop *w = *state;
	u64 outer;
	bool cut;

	build_library(w, "a.so", "inner", "");
	load(w, ABSENT_PID, "a.so");
	outer = LOAD_BASE + address_of(w, "a.so", "outer");
	for (size_t i = 0; i < ARRAY_SIZE(markers); i++) {
		const u64 chain[] = { PERF_CONTEXT_USER, outer, markers[i], 1, 2 };

		assert_int_equal(resolve(w, chain, ARRAY_SIZE(chain), 127, &cut), 1);
		assert_string_equal(w->frames.at[0]->symbol ?: "?", "outer");
	}
}

static void a_chain_is_cut_only_at_the_limit_that_the_kernel_has(void **state)
{
	static const struct {
		u16 frames, limit;
		bool cut;
	} cases[] = { { 126, 127 }, { 127, 127, true }, { 200, 512 }, { 64, 64, true } };
	struct perf_event_attr attr = {};
	u64 chain[256] = { PERF_CONTEXT_USER };
	struct workshop *w = *state;
	bool cut;

	build_library(w, "a.so", "inner", "");
	load(w, ABSENT_PID, "a.so");
	chain[1] = LOAD_BASE + address_of(w, "a.so", "outer") + 4;
	for (size_t i = 2; i < ARRAY_SIZE(chain); i++)
		chain[i] = chain[1];
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(resolve(w, chain, 1 + cases[i].frames, cases[i].limit, &cut),
				 cases[i].frames);
		assert_int_equal(cut, cases[i].cut);
	}
	callchain_select(&(struct event){ .stack.kernel = true }, &attr);
	assert_int_equal(attr.sample_max_stack,
			 MIN(file_read_number("/proc/sys/kernel", "perf_event_max_stack"), 1024));
}

static void a_stack_copy_leaves_room_for_the_fields_after_it(void **state)
{
	const struct stack_request stack = { .user = UNWIND_DWARF, .copy_bytes = 65528 };
	const struct event events[] = { { .stack = stack, .registers = 1 },
					{ .stack = stack, .sampling.memory = true } };
	struct perf_event_attr attr = {};

	for (size_t i = 0; i < ARRAY_SIZE(events); i++) {
		callchain_select(&events[i], &attr);
		assert_in_range(attr.sample_stack_user, 32000, UINT16_MAX - RAW_MAX_BYTES - 4096);
	}
	callchain_select(&(struct event){ .stack = stack }, &attr);
	assert_int_equal(attr.sample_stack_user, 65528);
}

static void a_ring_too_large_for_libperf_is_refused(void **state)
{
	__autoclose int fd = memfd_create("ring", MFD_CLOEXEC);
	struct ring ring = {};

	assert_int_equal(ring_map(&ring, fd, 1UL << 31), -ENOMEM);
	assert_int_equal(ring_map(&ring, fd, 1UL << 30), 0);
	ring_close(&ring);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_mix_of_fields_is_read_in_the_kernels_order),
		workshop_test(a_user_word_that_looks_like_a_marker_only_ends_the_chain),
		workshop_test(a_chain_is_cut_only_at_the_limit_that_the_kernel_has),
		cmocka_unit_test(a_stack_copy_leaves_room_for_the_fields_after_it),
		cmocka_unit_test(a_ring_too_large_for_libperf_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
