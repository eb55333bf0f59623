// SPDX-License-Identifier: GPL-2.0-only
/* The stream's parser, the translation of records, stamps, and the window of --overwrite. */
#include "unit.h"

#include <kscope/window.h>
#include "event/clock.h"
#include "event/layout.h"
#include "source/recording/stream.h"

#define NR_SAMPLES 5

static const char theirs[] = "\tfield:short n;\toffset:0;\tsize:2;\tsigned:1;\n"
			     "\tfield:char name[2];\toffset:2;\tsize:2;\tsigned:0;\n"
			     "\tfield:__rel_loc u8[] bytes;\toffset:4;\tsize:4;\tsigned:0;\n";
static const char ours[] = "\tfield:__data_loc char[] name;\toffset:0;\tsize:4;\tsigned:0;\n"
			   "\tfield:int n;\toffset:4;\tsize:4;\tsigned:1;\n"
			   "\tfield:u8 bytes[4];\toffset:8;\tsize:4;\tsigned:0;\n";
static const char record[] = { -2, -1, 'h', 'i', 0, 0, 2, 0, 7, 8 };
static const char translated[] = { 12, 0, 3, 0, -2, -1, -1, -1, 7, 8, 0, 0, 'h', 'i', 0 };

static void write_stream(struct writer *out)
{
	struct stream_sample sample = { .record_size = sizeof(record) };

	stream_write_preamble(out, STREAM_PUSHED);
	stream_write(out, STREAM_EVENT, NULL, 0, theirs, sizeof(theirs));
	for (int i = 0; i < NR_SAMPLES; i++)
		stream_write(out, STREAM_SAMPLE, &sample, sizeof(sample), record, sizeof(record));
	stream_write(out, STREAM_END, &(u64){ NR_SAMPLES }, sizeof(u64), NULL, 0);
}

/* How many records came out right, or a negative errno. The sanitizer guards the copy's ends. */
static int receive(const char *stream, size_t len)
{
	__autofree char *bytes = memcpy(xcalloc(len ?: 1, 1), stream, len);
	__cleanup(translation_freep) struct translation *translation = NULL;
	__cleanup(writer_free) struct writer out = {};
	__autoerror struct error err = {};
	struct stream_parser parser = {};
	struct stream_item item;
	int right = 0, r = 0;
	ssize_t taken = 0;

	while (r == 0 && (taken = stream_parse(&parser, bytes + parser.offset, len - parser.offset,
					       &item, &err)) > 0) {
		if (item.type == STREAM_EVENT && !translation)
			r = translation_new(item.data, ours, &translation, &err);
		if (item.type != STREAM_SAMPLE || !translation)
			continue;
		r = translate(translation, item.data, item.sample.record_size, &out, &err);
		right += out.len == sizeof(translated) && !memcmp(out.buf, translated, out.len);
	}
	r = r ?: (int)taken ?: stream_check_end(&parser, len - parser.offset, &err);
	assert_int_equal(r < 0, err.text != NULL);
	return r ?: right;
}

static void a_stream_is_whole_only_with_its_last_byte(void **state)
{
	__cleanup(writer_free) struct writer stream = {};

	write_stream(&stream);
	assert_int_equal(receive(stream.buf, stream.len), NR_SAMPLES);
	for (size_t len = 0; len < stream.len; len++)
		assert_int_equal(receive(stream.buf, len), -EBADMSG);
}

static void damage_is_read_or_refused_with_a_reason(void **state)
{
	static const char likely_bytes[] = "\0\1\x08\xff 09[];\n";
	size_t refused = 0, rounds = 20000;
	u64 seed = 1;

	for (size_t round = 0; round < rounds; round++) {
		__cleanup(writer_free) struct writer stream = {};

		write_stream(&stream);
		for (u64 left = 1 + random_below(&seed, 3); left; left--)
			stream.buf[random_below(&seed, stream.len)] =
				likely_bytes[random_below(&seed, sizeof(likely_bytes))];
		refused += receive(stream.buf, stream.len) < 0;
	}
	assert_in_range(refused, rounds / 10, rounds - rounds / 10);
}

/* A host at 2 GHz; a guest whose TSC runs at 1.5 times that, 1000 behind, and reads 7 s at 2000. */
static void stamps_pass_through_each_scale_and_back(void **state)
{
	const struct event_clock clock = {
		.scales = { { (u64)-500, 0, 1 << 10, 1 << 9 },
			    { 0, (u64)-1000, 3ULL << 47, 1ULL << 48 },
			    { 2000, 7 * NSEC_PER_SEC, 1U << 31, 3ULL << 31 } },
		.nr_scales = NR_SCALES,
		.stamp_offset = 5,
	};
	u64 year_ns = NSEC_PER_SEC * 86400 * 365;

	assert_int_equal(event_clock_stamp(&clock, 500), 7 * NSEC_PER_SEC + 5);
	assert_int_equal(event_clock_stamp(&clock, 0), 7 * NSEC_PER_SEC - 495);
	assert_int_equal(event_clock_stamp(&clock, year_ns), year_ns + 7 * NSEC_PER_SEC - 495);
	assert_int_equal(event_clock_from_stamp(&clock, year_ns + 7 * NSEC_PER_SEC - 495), year_ns);
}

static void the_window_keeps_an_unbroken_run_of_the_newest(void **state)
{
	static const char payload[6000], comm[COMM_BYTES] = "task";
	struct sample_window *window = sample_window_new(4096, NULL);
	u64 seed = 2, added = 0, taken = 0;

	for (int round = 0; round < 2000; round++) {
		const struct sample *oldest;

		for (u64 left = 1 + random_below(&seed, 60); left; left--) {
			struct sample sample = { .time_ns = added++ };

			sample.comm = comm;
			sample.record = payload;
			sample.record_size = random_below(&seed, round % 4 ? 100 : sizeof(payload));
			sample_window_add(window, &sample);
		}
		assert_true(taken + sample_window_overwritten(window) < added);
		while ((oldest = sample_window_take(window)))
			assert_int_equal(oldest->time_ns,
					 taken++ + sample_window_overwritten(window));
		assert_int_equal(taken + sample_window_overwritten(window), added);
	}
	sample_window_free(window);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_stream_is_whole_only_with_its_last_byte),
		cmocka_unit_test(damage_is_read_or_refused_with_a_reason),
		cmocka_unit_test(stamps_pass_through_each_scale_and_back),
		cmocka_unit_test(the_window_keeps_an_unbroken_run_of_the_newest),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
