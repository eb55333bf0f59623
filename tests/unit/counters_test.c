// SPDX-License-Identifier: GPL-2.0-only
/* Encodings on constructed sysfs trees; scaling and decoding on constructed records. */
#include "scratch.h"

#include <inttypes.h>
#include <linux/perf_event.h>
#include <sys/stat.h>

#include "perf/counters.h"

static void put(const char *name, const char *line)
{
	__autofree char *path = xstrdup(name);

	for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		mkdir(path, 0700);
	}
	scratch_write(path, line);
}

static void terms_land_in_the_bits_that_sysfs_gives(void **state)
{
	__cleanup(pmus_free) pmu_vec pmus = {};
	__autoerror struct error err = {};
	struct encoding encoding;

	put("cpu/type", "4\n");
	put("cpu/format/event", "config:0-7,32-35\n");
	put("cpu/format/umask", "config:8-15\n");
	put("cpu/format/edge", "config:18\n");
	put("cpu/format/ldlat", "config1:0-15\n");
	put("cpu/format/broken", "config:9-64\n");
	put("cpu/events/mem-loads", "event=0x1cd,umask=0x2,edge,ldlat=3\n");
	assert_int_equal(pmus_add_cores(".", &pmus, &err), 0);
	assert_int_equal(pmu_encode(pmus.at, "mem-loads", &encoding, &err), 0);
	assert_int_equal(pmu_encode_terms(pmus.at, "ldlat=28,config2=9", &encoding, &err), 0);
	assert_int_equal(encoding.type, PERF_TYPE_RAW);
	assert_int_equal(encoding.config, 0x1000402cd);
	assert_int_equal(encoding.config1, 28);
	assert_int_equal(encoding.config2, 9);

	assert_int_equal(pmu_encode_terms(pmus.at, "umask=256", &encoding, &err), -ERANGE);
	assert_contains(err.text, "8 bits");
	assert_int_equal(pmu_encode_terms(pmus.at, "umask=?", &encoding, &err), -ERANGE);
	assert_int_equal(pmu_encode_terms(pmus.at, "broken=1", &encoding, &err), -EINVAL);
	assert_int_equal(pmu_encode_terms(pmus.at, "nothing=1", &encoding, &err), -EOPNOTSUPP);
	assert_int_equal(pmu_encode(pmus.at, "mem-stores", &encoding, &err), -ENOENT);
}

static void any_split_field_holds_its_value(void **state)
{
	__cleanup(pmus_free) pmu_vec pmus = {};
	__autoerror struct error err = {};
	u64 seed = 1;

	put("cpu/type", "4\n");
	assert_true(pmus_add(".", "cpu", &pmus));
	for (int round = 0; round < 200; round++) {
		unsigned int low = random_below(&seed, 16), low_bits = 1 + random_below(&seed, 16);
		unsigned int high = 32 + random_below(&seed, 32);
		u64 value = random_next(&seed) >> (high - low_bits);
		__autofree char *format =
			xasprintf("config:%u-%u,%u-63\n", low, low + low_bits - 1, high);
		__autofree char *terms = xasprintf("event=%" PRIu64, value);
		struct encoding encoding = {};

		put("cpu/format/event", format);
		assert_int_equal(pmu_encode_terms(pmus.at, terms, &encoding, &err), 0);
		assert_int_equal(encoding.config,
				 value % (1U << low_bits) << low | value >> low_bits << high);
	}
}

static void a_generic_event_names_its_kind_of_core_only_among_several(void **state)
{
	__cleanup(pmus_free) pmu_vec pmus = {};
	__autoerror struct error err = {};
	struct encoding encoding;

	put("uncore/type", "12\n");
	put("uncore/cpumask", "0\n");
	assert_int_equal(pmus_add_cores(".", &pmus, &err), -ENODEV);

	put("cpu_atom/type", "10\n");
	put("cpu_atom/cpus", "16-23\n");
	assert_int_equal(pmus_add_cores(".", &pmus, &err), 0);
	assert_int_equal(pmu_encode(pmus.at, "dTLB-store-misses", &encoding, &err), 0);
	assert_int_equal(encoding.type, PERF_TYPE_HW_CACHE);
	assert_int_equal(encoding.config, 0x10103);
	pmus_free(&pmus);

	put("cpu_core/type", "4\n");
	put("cpu_core/cpus", "0-15\n");
	assert_int_equal(pmus_add_cores(".", &pmus, &err), 0);
	assert_int_equal(pmus.len, 2);
	assert_int_equal(pmu_encode(pmus.at, "instructions", &encoding, &err), 0);
	assert_int_equal(encoding.config, 0xa00000001);
	assert_true(cpus_have(pmus.at[0].cpus, 16) && !cpus_have(pmus.at[1].cpus, 16));
}

static void arm_cores_never_get_an_extended_type(void **state)
{
	__cleanup(pmus_free) pmu_vec pmus = {};
	__autoerror struct error err = {};
	struct encoding encoding;

	put("armv8_cortex_a53/type", "8\n");
	put("armv8_cortex_a53/cpus", "0-3\n");
	put("armv8_cortex_a72/type", "9\n");
	put("armv8_cortex_a72/cpus", "4-5\n");
	put("armv8_cortex_a72/format/event", "config:0-15\n");
	put("armv8_cortex_a72/events/inst_retired", "event=0x0008\n");
	assert_int_equal(pmus_add_cores(".", &pmus, &err), 0);
	assert_int_equal(pmu_encode(&pmus.at[0], "instructions", &encoding, &err), 0);
	assert_int_equal(encoding.type, PERF_TYPE_HARDWARE);
	assert_int_equal(encoding.config, PERF_COUNT_HW_INSTRUCTIONS);
	assert_int_equal(pmu_encode(&pmus.at[1], "instructions", &encoding, &err), 0);
	assert_int_equal(encoding.type, 9);
	assert_int_equal(encoding.config, 8);
}

static void a_count_is_scaled_by_its_share_of_the_time(void **state)
{
	struct count quarter = { 1000, 400, 100, true };
	struct count huge = { UINT64_C(1) << 60, UINT64_C(3) << 40, UINT64_C(1) << 40, true };

	assert_int_equal(count_estimate(&quarter), 4000);
	assert_true(count_coverage(&quarter) == 0.25);
	assert_int_equal(count_estimate(&huge), UINT64_C(3) << 60);
	assert_int_equal(count_estimate(&(struct count){ 7, 99, 100, true }), 7);
	assert_false(count_is_known(&(struct count){ 0, 400, 0, true }));
	assert_true(count_is_known(&(struct count){ 0, 0, 0, true }));
	assert_false(count_is_known(&(struct count){}));
}

static void a_memory_sample_is_read_past_its_other_parts(void **state)
{
	const struct perf_event_attr attr = {
		.sample_type = RECORD_SAMPLE_TYPE | PERF_SAMPLE_ADDR | PERF_SAMPLE_READ |
			       PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_INTR | RECORD_MEMORY,
		.read_format = COUNTERS_READ_FORMAT,
		.sample_regs_intr = 1,
	};
	/* Address, period; a group of two; one frame; weight, source; a register; physical address. */
	const u64 rest[] = { 0xadd0, 1000,  2, 50,    25,  11,	  0,
			     22,     0,	    1, 0xf00, 230, 0x142, PERF_SAMPLE_REGS_ABI_64,
			     9,	     0x5000 };
	__autofree struct sample_record *record = xcalloc(1, sizeof(*record) + sizeof(rest));
	struct sample sample = {};
	struct sample_chain chain;

	record->header.misc = PERF_RECORD_MISC_GUEST_USER | PERF_RECORD_MISC_EXACT_IP;
	memcpy(record->rest, rest, sizeof(rest));
	record_decode(record, &attr, &sample, &chain);
	assert_int_equal(sample.address, 0xadd0);
	assert_int_equal(chain.reading->members[1].value, 22);
	assert_int_equal(chain.addresses[0], 0xf00);
	assert_int_equal(chain.weight, 230);
	assert_int_equal(chain.data_source, 0x142);
	assert_int_equal(chain.physical_address, 0x5000);
	assert_int_equal(chain.cpu_mode, PERF_RECORD_MISC_GUEST_USER);
}

static void assert_source(u64 source, const char *expected)
{
	__cleanup(writer_free) struct writer out = {};

	for (enum data_source_part part = 0; part < NR_SOURCE_PARTS; part++) {
		data_source_write(source, part, &out);
		writer_char(&out, '|');
	}
	assert_string_equal(writer_text(&out), expected);
}

#define P(field, value) PERF_MEM_S(field, value)

static void a_data_source_is_put_in_words(void **state)
{
	assert_source(P(LVL, NA) | P(LVLNUM, NA) | P(SNOOP, NA) | P(LOCK, NA) | P(TLB, NA),
		      "n/a|n/a|n/a|n/a|n/a|");
	assert_source(P(LVL, HIT) | P(LVL, L1) | P(LVLNUM, L1) | P(SNOOP, NONE) | P(TLB, HIT) |
			      P(TLB, L1) | P(TLB, L2),
		      "L1 hit|none|L1 or L2 hit|no|n/a|");
	assert_source(P(LVL, MISS) | P(LVL, L3) | P(SNOOP, HITM) | P(LOCK, LOCKED) | P(TLB, MISS) |
			      P(BLK, DATA) | P(BLK, ADDR),
		      "L3 miss|hit modified|miss|yes|data or address|");
	assert_source(P(LVL, HIT) | P(LVLNUM, RAM) | P(REMOTE, REMOTE) | P(HOPS, 1) |
			      P(SNOOPX, FWD),
		      "remote RAM (same socket) hit|forward|n/a|no|n/a|");
	assert_source(P(LVL, UNC) | P(TLB, WK), "uncached|n/a|walker|no|n/a|");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(terms_land_in_the_bits_that_sysfs_gives),
		scratch_test(any_split_field_holds_its_value),
		scratch_test(a_generic_event_names_its_kind_of_core_only_among_several),
		scratch_test(arm_cores_never_get_an_extended_type),
		cmocka_unit_test(a_count_is_scaled_by_its_share_of_the_time),
		cmocka_unit_test(a_memory_sample_is_read_past_its_other_parts),
		cmocka_unit_test(a_data_source_is_put_in_words),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
