// SPDX-License-Identifier: GPL-2.0-only
/* Containers, numbers, text and task names. */
#include <inttypes.h>

#include <kscope/machine.h>
#include "target/comms.h"
#include "unit.h"

static void the_hash_table_agrees_with_an_array(void **state)
{
	enum { KEYS = 500 };
	u64 seed = 7;

	for (size_t key_size = 2; key_size <= 20; key_size += 2) {
		__cleanup(hash_free) struct hash hash;
		u64 model[KEYS] = {}, *value;
		size_t len = 0, visited = 0;

		hash_init(&hash, key_size, sizeof(u64));
		for (int step = 0; step < 20000; step++) {
			u16 index = random_below(&seed, KEYS);
			char key[20] = {};

			memcpy(key + key_size - 2, &index, 2);
			value = hash_find(&hash, key);
			assert_int_equal(value ? *value : 0, model[index]);
			len -= model[index] != 0;
			if (random_below(&seed, 2)) {
				assert_int_equal(++*(u64 *)hash_insert(&hash, key), ++model[index]);
				len++;
			} else {
				assert_int_equal(hash_remove(&hash, key), model[index] != 0);
				model[index] = 0;
			}
		}
		hash_for_each(value, &hash)
			visited++;
		assert_int_equal(visited, len);
		assert_int_equal(hash.len, len);
	}
}

static void digits_agree_with_printf(void **state)
{
	u64 seed = 3;

	for (int i = 0; i < 20000; i++) {
		__cleanup(writer_free) struct writer out = {};
		u64 value = i ? random_next(&seed) >> random_below(&seed, 64) : 1UL << 63;
		__autofree char *expected =
			xasprintf("%" PRIu64 " %" PRId64 " %" PRIx64, value, (s64)-value, value);

		writer_u64(&out, value);
		writer_char(&out, ' ');
		writer_s64(&out, -value);
		writer_char(&out, ' ');
		writer_commit(&out, put_hex(writer_reserve(&out, DIGITS_MAX), value));
		assert_string_equal(writer_text(&out), expected);
	}
}

static void traced_text_is_escaped(void **state)
{
	static const struct {
		const char *raw, *text, *json;
	} cases[] = {
		{ "a\n\t\x1b[2J\x7f", "a\\n\\t\\x1b[2J\\x7f", "\"a\\n\\t\\u001b[2J\\u007f\"" },
		{ "\"\\", "\"\\", "\"\\\"\\\\\"" },
		{ "caf\xc3\xa9", "caf\xc3\xa9", "\"caf\xc3\xa9\"" },
		{ "\xc2\x9b", "\\xc2\\x9b", "\"\\u009b\"" },
		{ "\xff\xe2\x82", "\\xff\\xe2\\x82", "\"\xef\xbf\xbd\xef\xbf\xbd\xef\xbf\xbd\"" },
		{ "\xc0\x80", "\\xc0\\x80", "\"\xef\xbf\xbd\xef\xbf\xbd\"" },
		{ "\xed\xa0\x80", "\\xed\\xa0\\x80", "\"\xef\xbf\xbd\xef\xbf\xbd\xef\xbf\xbd\"" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		__cleanup(writer_free) struct writer text = {}, json = {};

		write_escaped(&text, cases[i].raw, strlen(cases[i].raw));
		write_json_string(&json, cases[i].raw, strlen(cases[i].raw));
		assert_string_equal(writer_text(&text), cases[i].text);
		assert_string_equal(writer_text(&json), cases[i].json);
	}
}

static void times_are_read_as_typed(void **state)
{
	static const struct {
		const char *text;
		u64 ns;
	} good[] = {
		{ "1.5ms", 1500000 }, { "0.1s", 100000000 }, { "10m", 600000000000 },
		{ "7", 7000 },	      { ".5 s", 500000000 }, { "0", 0 },
	};
	static const char *const bad[] = { "",	  "ms", "-1s",	 "1.2.3",
					   "1e3", "5x", "0.1ns", "9999999h" };
	__autoerror struct error err = {};
	u64 ns;

	for (size_t i = 0; i < ARRAY_SIZE(good); i++) {
		assert_int_equal(parse_time(good[i].text, 1000, &ns, &err), 0);
		assert_int_equal(ns, good[i].ns);
	}
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		assert_int_equal(parse_time(bad[i], 1000, &ns, &err), -EINVAL);
		assert_contains(err.text, bad[i]);
	}
}

static void cpu_lists_may_overlap_and_come_in_any_order(void **state)
{
	__cleanup(perf_cpu_map__putp) struct perf_cpu_map *cpus = NULL;
	__cleanup(writer_free) struct writer out = {};
	__autoerror struct error err = {};
	__autovec pid_vec list = {};
	struct perf_cpu cpu;
	int i;

	assert_int_equal(cpus_parse("8, 0-2,1-3,", &cpus, &err), 0);
	perf_cpu_map__for_each_cpu(cpu, i, cpus)
		vec_push(&list, cpu.cpu);
	write_ranges(&out, &list);
	assert_string_equal(writer_text(&out), "0-3,8\n");
}

static void the_nearest_word_is_near(void **state)
{
	static const char *const words[] = { "duration", "interval", "order", "output" };
	static const char *const cases[][2] = { { "intreval", "interval" },
						{ "ORDER", "order" },
						{ "dur", "duration" },
						{ "zzz", "" } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct nearest nearest = { .word = cases[i][0] };

		for (size_t j = 0; j < ARRAY_SIZE(words); j++)
			nearest_offer(&nearest, words[j]);
		assert_string_equal(nearest.best ?: "", cases[i][1]);
	}
}

static void the_caret_stands_under_the_word(void **state)
{
	__autoerror struct error err = {};

	error_set(&err, STATUS_USAGE, "bad");
	error_point_at(&err, "a\tcaf\xc3\xa9 word", 8, 4);
	assert_string_equal(err.text, "bad\n  a\\tcaf\xc3\xa9 word\n          ^~~~");
}

static void dead_names_last_a_bounded_while(void **state)
{
	/* Above any pid_max, so /proc knows none of them. */
	const pid_t first = 1 << 23, reborn = first + 1;
	struct comms *comms = comms_new();

	for (pid_t tid = first; tid < first + COMMS_DEAD_MAX; tid++) {
		comms_set(comms, tid, "old");
		comms_exit(comms, tid);
	}
	comms_set(comms, reborn, "a name that is too long");
	assert_string_equal(comms_get(comms, first, 0), "old");
	for (pid_t tid = first - 2; tid < first; tid++) {
		comms_set(comms, tid, "new");
		comms_exit(comms, tid);
	}
	assert_string_equal(comms_get(comms, reborn, 0), "a name that is ");
	assert_string_equal(comms_get(comms, first, 0), "<...>");
	assert_string_equal(comms_get(comms, getpid(), 0),
			    is_emulated() ? "qemu-aarch64" : "base_test");
	assert_string_equal(comms_get(comms, 0, 3), "swapper/3");
	comms_free(comms);
}

static void a_report_leaves_only_the_latest_dead_names(void **state)
{
	const pid_t first = 1 << 23, last = first + COMMS_DEAD_KEPT;
	struct comms *comms = comms_new();

	for (pid_t tid = first; tid <= last; tid++) {
		comms_rename(comms, tid, "gone");
		comms_exit(comms, tid);
	}
	assert_string_equal(comms_renamed(comms, first), "gone");
	comms_trim(comms);
	assert_null(comms_renamed(comms, first));
	assert_string_equal(comms_renamed(comms, first + 1), "gone");
	comms_fork(comms, first + 1, last);
	assert_null(comms_renamed(comms, last));
	comms_free(comms);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_hash_table_agrees_with_an_array),
		cmocka_unit_test(digits_agree_with_printf),
		cmocka_unit_test(traced_text_is_escaped),
		cmocka_unit_test(times_are_read_as_typed),
		cmocka_unit_test(cpu_lists_may_overlap_and_come_in_any_order),
		cmocka_unit_test(the_nearest_word_is_near),
		cmocka_unit_test(the_caret_stands_under_the_word),
		cmocka_unit_test(dead_names_last_a_bounded_while),
		cmocka_unit_test(a_report_leaves_only_the_latest_dead_names),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
