// SPDX-License-Identifier: GPL-2.0-only
/* Constructed profiles, in every format. */
#include <fcntl.h>
#include <sys/stat.h>

#include "export/export.h"
#include "export/profile.h"
#include "export/profile_private.h"
#include "pprof.pb-c.h"
#include "scratch.h"
#include "stack/spaces.h"
#include "stack/stacks.h"
#include "symbol/kallsyms.h"

#define PERIOD_NS 1000

struct fixture {
	struct kallsyms *kallsyms;
	struct spaces *spaces;
	struct stacks *stacks;
	struct profile *profile;
	struct exports *exports;
	struct writer text;
	u64 now_ns;
};

#define FIXTURE(name, unit, flame_graph)                  \
	__cleanup(fixture_free) struct fixture name = {}; \
	fixture_init(&name, unit, flame_graph)

/* Without a @flame_graph, it exports to p.SUFFIX in every format. */
static void fixture_init(struct fixture *f, enum profile_unit unit, const char *flame_graph)
{
	static const char *const paths[] = { "p.folded", "p.svg", "p.pb.gz", "p.json.gz" };
	struct export_options options = { paths, flame_graph ? 0 : ARRAY_SIZE(paths), flame_graph,
					  &f->text };
	struct profile_spec spec = { "title", "event", unit, PERIOD_NS };
	__autoerror struct error err = {};

	assert_int_equal(exports_open(&options, &f->exports, &err), 0);
	spec.timeline = exports_need_timeline(f->exports);
	f->kallsyms = kallsyms_new();
	f->spaces = spaces_new(f->kallsyms);
	f->stacks = stacks_new(f->spaces, false);
	f->profile = profile_new(&spec, f->stacks);
}

static void fixture_free(struct fixture *f)
{
	exports_free(f->exports);
	profile_free(f->profile);
	stacks_free(f->stacks);
	spaces_free(f->spaces);
	kallsyms_free(f->kallsyms);
	writer_free(&f->text);
}

/* @names are outermost first, with slashes between them. */
static stack_id stack_of(struct fixture *f, const char *names)
{
	__autofree char *copy = xstrdup(names);
	struct raw_stack raw = {};

	for (char *rest = copy, *name; (name = strsep(&rest, "/")) && *name;) {
		memmove(raw.frames + 1, raw.frames, raw.len++ * sizeof(*raw.frames));
		raw.frames[0] = (struct raw_frame){ stacks_script_frame(f->stacks, name, "file", 1),
						    RAW_PYTHON };
	}
	return stacks_intern(f->stacks, &raw);
}

static void add_stack(struct fixture *f, pid_t tid, const char *comm, stack_id stack, u64 count,
		      bool off_cpu)
{
	f->now_ns += 200000;
	profile_add(f->profile, &(struct profile_sample){ f->now_ns, tid, tid, comm, stack, count,
							  count * PERIOD_NS, 0, off_cpu });
}

static void add(struct fixture *f, pid_t tid, const char *comm, const char *names, u64 count)
{
	add_stack(f, tid, comm, stack_of(f, names), count, strstr(names, "[off-cpu]"));
}

static void write_files(struct fixture *f)
{
	__cleanup(string_vec_free) string_vec written = {};
	__autoerror struct error err = {};

	assert_int_equal(exports_write(f->exports, f->profile, &written, &err), 0);
}

static void end_interval(struct fixture *f)
{
	__autoerror struct error err = {};

	assert_int_equal(exports_end_interval(f->exports, f->profile, &err), 0);
}

#define assert_file_contains(path, part)                             \
	do {                                                         \
		__autofree char *content = scratch_read(path, NULL); \
                                                                     \
		assert_contains(content, part);                      \
	} while (0)

/* Also checks that the lines are sorted and distinct. */
static u64 folded_total(void)
{
	__autofree char *text = scratch_read("p.folded", NULL);
	const char *previous = "";
	u64 total = 0;

	for (char *rest = text, *line; *(line = strsep(&rest, "\n")); previous = line) {
		char *count = strrchr(line, ' ');

		*count++ = '\0';
		total += strtoull(count, NULL, 10);
		assert_true(strcmp(previous, line) < 0);
	}
	return total;
}

static u64 pprof_total(const char *type)
{
	size_t len, index = 0;
	__autofree char *bytes = scratch_read("p.pb.gz", &len);
	Pprof__Profile *profile = pprof__profile__unpack(NULL, len, (u8 *)bytes);
	u64 total = 0;

	assert_non_null(profile);
	assert_string_equal(profile->string_table[0], "");
	while (!streq(profile->string_table[profile->sample_type[index]->type], type))
		assert_true(++index < profile->n_sample_type);
	for (size_t i = 0; i < profile->n_sample; i++) {
		assert_int_equal(profile->sample[i]->n_value, profile->n_sample_type);
		total += profile->sample[i]->value[index];
	}
	pprof__profile__free_unpacked(profile, NULL);
	return total;
}

/* The next one in an array. A fraction means milliseconds, which become nanoseconds. */
static u64 take_weight(char **at)
{
	u64 whole = strtoull(*at + 1, at, 10);

	return **at == '.' ? whole * 1000000 + strtoull(*at + 1, at, 10) : whole;
}

static u64 firefox_total(void)
{
	__autofree char *text = scratch_read("p.json.gz", NULL);
	u64 total = 0;

	for (char *at = text; (at = strstr(at, "\"weight\":["));)
		for (at = strchr(at, '['); *at != ']';)
			total += take_weight(&at);
	return total;
}

/* The root's weight: the sixth number of the first frame. */
static u64 picture_total(void)
{
	__autofree char *text = scratch_read("p.svg", NULL);
	const char *at = strstr(text, "\"frames\":[");

	for (int i = 0; at && i < 5; i++)
		at = strchr(at, ',') + 1;
	return at ? strtoull(at, NULL, 10) : 0;
}

static void folded_lines_are_merged_and_sorted(void **state)
{
	FIXTURE(f, PROFILE_EVENTS, NULL);

	add(&f, 1, "app", "main/f/g", 1);
	add(&f, 2, "app", "main/f/g", 2);
	add(&f, 1, "app", "main/f.cold", 4);
	add(&f, 1, "app", "main/f", 8);
	add(&f, 7, NULL, "", 16);
	write_files(&f);
	assert_file_holds("p.folded",
			  "7;[no stack] 16\napp;main;f 8\napp;main;f.cold 4\napp;main;f;g 3\n");
	assert_file_contains("p.svg", "<title>f (11 events, 35.48%)</title>");
}

static void samples_go_under_the_name_at_their_time(void **state)
{
	FIXTURE(f, PROFILE_EVENTS, NULL);

	add(&f, 5, "sh", "main", 1);
	add(&f, 5, "app", "main", 2);
	write_files(&f);
	assert_file_holds("p.folded", "app;main 2\nsh;main 1\n");
	assert_file_contains("p.json.gz", "\"isMainThread\":false,\"tid\":\"5.0\",\"name\":\"sh\"");
	assert_file_contains("p.json.gz", "\"isMainThread\":true,\"tid\":5,\"name\":\"app\"");
}

static void names_stay_data(void **state)
{
	FIXTURE(f, PROFILE_EVENTS, NULL);

	add(&f, 1, "a;b\n", "<i>&\"]]>\033\xff\xef\xbf\xbf", 1);
	write_files(&f);
	assert_file_holds("p.folded", "a:b\\n;<i>&\"]]>\\x1b\\xff\xef\xbf\xbf 1\n");
	assert_file_contains("p.svg", ">&lt;i&gt;&amp;\"]]&gt;\\x1b\\xff\xef\xbf\xbd</text>");
	assert_file_contains("p.json.gz", "\"<i>&\\\"]]>\\u001b\xef\xbf\xbd\xef\xbf\xbf\"");
}

static void time_off_the_cpu_is_not_cpu_time(void **state)
{
	FIXTURE(f, PROFILE_SAMPLED_NS, NULL);

	add(&f, 1, "app", "main/work", 3);
	add(&f, 1, "app", "main/nap/[off-cpu]", 5);
	write_files(&f);
	assert_int_equal(pprof_total("samples"), 8);
	assert_int_equal(pprof_total("cpu"), 3 * PERIOD_NS);
	assert_int_equal(pprof_total("off-cpu"), 5 * PERIOD_NS);
	assert_file_contains("p.svg", "62.5% off-CPU");
}

static void an_unnamed_frame_shows_its_module(void **state)
{
	FIXTURE(f, PROFILE_EVENTS, NULL);
	struct raw_stack raw = { .space = spaces_find(f.spaces, getpid()) };
	const struct mapping *code = space_find(raw.space, (uintptr_t)add);

	/* The padding after the code, then an address in no mapping. */
	raw_stack_add_calls(&raw, RAW_NATIVE, (u64[]){ code->end - 1, 16 }, 2);
	add_stack(&f, 1, "app", stacks_intern(f.stacks, &raw), 1, false);
	write_files(&f);
	assert_file_holds("p.folded", "app;[unknown];[export_test] 1\n");
}

static void every_format_has_the_same_total(void **state)
{
	static const char *const words[] = { "f", "f.cold", "f g", "fa", "g", "[off-cpu]" };
	static const char *const measures[] = { "samples", "samples", "time", "space" };

	for (u64 seed = 0; seed < 40; seed++) {
		enum profile_unit unit = seed % ARRAY_SIZE(measures);
		u64 random = seed, total = 0;
		FIXTURE(f, unit, NULL);

		for (u64 i = 0; i < seed / 4 * 100; i++) {
			__cleanup(writer_free) struct writer names = {};
			u64 count = random_below(&random, 1000), tid = random_below(&random, 5);

			for (u64 depth = random_below(&random, 6); depth; depth--)
				writer_printf(&names, "%s/",
					      words[random_below(&random, ARRAY_SIZE(words))]);
			add(&f, tid, words[random_below(&random, 3)], writer_text(&names), count);
			total += unit == PROFILE_NS || unit == PROFILE_BYTES ? count * PERIOD_NS :
									       count;
		}
		write_files(&f);
		assert_int_equal(folded_total(), total);
		assert_int_equal(pprof_total(measures[unit]), total);
		assert_int_equal(firefox_total(), total);
		assert_int_equal(picture_total(), total);
	}
}

static void a_timeline_is_exact_and_takes_a_few_bytes_a_sample(void **state)
{
	FIXTURE(f, PROFILE_SAMPLED_NS, NULL);
	__autovec VEC(struct profile_sample) samples = {};
	__autovec timeline_vec timeline = {};
	u64 random = 1;

	for (int i = 0; i < 10000; i++) {
		struct profile_sample sample = { .count = i % 50 ? 1 : 900,
						 .off_cpu = i % 50 == 0 };

		sample.cpu_ns = 200000 + random_below(&random, 9000);
		sample.time_ns = f.now_ns += sample.cpu_ns;
		sample.stack = random_below(&random, 2000);
		profile_add(f.profile, &sample);
		vec_push(&samples, sample);
	}
	assert_in_range(f.profile->threads.at[0].timeline.len, 1, 9 * samples.len);
	thread_timeline(&f.profile->threads.at[0], &timeline);
	assert_int_equal(timeline.len, samples.len);
	for (size_t i = 0; i < samples.len; i++) {
		assert_int_equal(timeline.at[i].time_ns, samples.at[i].time_ns);
		assert_int_equal(timeline.at[i].cpu_ns, samples.at[i].cpu_ns);
		assert_int_equal(timeline.at[i].weight, samples.at[i].count);
		assert_int_equal(timeline.at[i].stack, samples.at[i].stack);
		assert_int_equal(timeline.at[i].off_cpu, samples.at[i].off_cpu);
	}
}

static void a_fork_storm_is_merged_by_name(void **state)
{
	FIXTURE(f, PROFILE_EVENTS, "");
	__cleanup(string_vec_free) string_vec gaps = {};
	pid_t tid = 1;

	while (tid <= PROFILE_MAX_THREADS + 100)
		add(&f, tid++, "cc", "main", 1);
	for (int i = 0; i < PROFILE_MAX_MERGED_NAMES + 6; i++) {
		__autofree char *name = xasprintf("worker%d", i);

		add(&f, tid++, name, "main", 1);
	}
	write_files(&f);
	assert_int_equal(f.profile->threads.len,
			 PROFILE_MAX_THREADS + PROFILE_MAX_MERGED_NAMES + 1);
	assert_contains(writer_text(&f.text), "[other threads];main 7\ncc;main 16484\n");
	profile_gaps(f.profile, &gaps);
	assert_int_equal(gaps.len, 1);
	assert_contains(gaps.at[0], " 1130 samples ");
}

static void stacks_past_the_limit_are_still_counted(void **state)
{
	FIXTURE(f, PROFILE_EVENTS, "");
	__cleanup(string_vec_free) string_vec gaps = {};

	/* Nothing is written, so the ids need not stand for stacks. */
	for (u32 i = 0; i < PROFILE_MAX_TALLIES + 9; i++)
		add_stack(&f, 1, "app", 100 + i, 1, false);
	add_stack(&f, 1, "app", 100, 1, false);
	assert_int_equal(f.profile->tallies.len, PROFILE_MAX_TALLIES + 1);
	profile_gaps(f.profile, &gaps);
	assert_int_equal(gaps.len, 1);
	assert_contains(gaps.at[0], " 9 samples ");
}

static void a_huge_picture_drops_narrow_frames_and_says_so(void **state)
{
	FIXTURE(f, PROFILE_EVENTS, "p");
	struct stat status;

	add(&f, 1, "app", "wide", 50000);
	for (int i = 0; i < 20000; i++) {
		__autofree char *names = xasprintf("%d/a/b/c/d/e/f/g/h/i/j", i);

		add(&f, 1, "app", names, 1);
	}
	write_files(&f);
	assert_int_equal(picture_total(), 70000);
	assert_file_contains("p.svg", "frames under 2 events are left out");
	assert_int_equal(stat("p.svg", &status), 0);
	assert_in_range(status.st_size, 1, 30000);
}

static void intervals_go_under_their_date_and_time(void **state)
{
	FIXTURE(f, PROFILE_EVENTS, "p");
	__autofree char *text = NULL;

	setenv("TZ", "UTC", 1);
	tzset();
	add(&f, 1, "app", "a", 1);
	exports_set_time(f.exports, 61 * NSEC_PER_SEC, 0);
	end_interval(&f);
	end_interval(&f);
	add(&f, 1, "app", "a", 2);
	exports_set_time(f.exports, 86403 * NSEC_PER_SEC, 0);
	write_files(&f);
	text = scratch_read("p.folded", NULL);
	assert_string_equal(text, "1970-01-01;00:01:01;app;a 1\n1970-01-02;00:00:03;app;a 2\n");
	text[strlen("YYYY-MM-DD")] = '\0';
	assert_file_contains("p.svg", text);
	assert_int_equal(picture_total(), 3);
}

static void many_intervals_are_pictured_as_one_run(void **state)
{
	FIXTURE(f, PROFILE_EVENTS, "p");

	for (int i = 0; i < 150; i++) {
		add(&f, 1, "app", "a", 1);
		end_interval(&f);
	}
	write_files(&f);
	assert_file_contains("p.svg", "\"names\":[\"all\",\"app\",\"a\"]");
	assert_int_equal(picture_total(), 150);
}

static void a_fifo_gets_a_frame_to_a_line(void **state)
{
	__autoclose int reader = mkfifo("fifo", 0600) ?: open("fifo", O_RDONLY | O_NONBLOCK);
	FIXTURE(f, PROFILE_EVENTS, "fifo");
	struct raw_stack raw = { .space = spaces_find(f.spaces, getpid()) };
	char text[128] = {};

	raw_stack_add_calls(&raw, RAW_NATIVE,
			    (u64[]){ (uintptr_t)fixture_free + 2, (uintptr_t)fixture_init + 4 }, 2);
	add_stack(&f, 1, "app", stacks_intern(f.stacks, &raw), 3, false);
	write_files(&f);
	assert_true(read(reader, text, sizeof(text) - 1) > 0);
	assert_string_equal(text, "fixture_free+0x2\nfixture_init+0x4\napp\n3\n\n");
	assert_directory_holds("fifo ");
}

static void one_failed_file_does_not_stop_the_others(void **state)
{
	FIXTURE(f, PROFILE_EVENTS, NULL);
	__cleanup(string_vec_free) string_vec written = {};
	__autoerror struct error err = {};

	assert_int_equal(mkdir("p.folded", 0700) || mkdir("p.pb.gz", 0700), 0);
	assert_int_equal(exports_write(f.exports, f.profile, &written, &err), -EISDIR);
	assert_contains(err.text, "cannot write p.folded");
	assert_contains(err.text, "\ncannot write p.pb.gz");
	assert_int_equal(written.len, 2);
	assert_directory_holds("p.folded p.json.gz p.pb.gz p.svg ");
}

static void wrong_names_are_usage_errors(void **state)
{
	static const struct {
		const char *path, *flame_graph, *message;
	} cases[] = {
		{ "p.jsn", NULL, "did you mean .json?\n  p.jsn\n   ^~~~" },
		{ "p.pb", NULL, ".pb.gz    pprof" },
		{ "a.svg/p", NULL, "names no format" },
		{ "", NULL, "names no format" },
		{ "./p.svg", "p", "p.svg would be written twice" },
		{ "p.svg", "./", "names a directory" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct export_options options = { &cases[i].path, 1, cases[i].flame_graph };
		__autoerror struct error err = {};
		struct exports *exports;

		assert_int_equal(exports_open(&options, &exports, &err), -EINVAL);
		assert_int_equal(err.status, STATUS_USAGE);
		assert_contains(err.text, cases[i].message);
	}
	assert_directory_holds("");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(folded_lines_are_merged_and_sorted),
		scratch_test(samples_go_under_the_name_at_their_time),
		scratch_test(names_stay_data),
		scratch_test(time_off_the_cpu_is_not_cpu_time),
		scratch_test(an_unnamed_frame_shows_its_module),
		scratch_test(every_format_has_the_same_total),
		scratch_test(a_timeline_is_exact_and_takes_a_few_bytes_a_sample),
		scratch_test(a_fork_storm_is_merged_by_name),
		scratch_test(stacks_past_the_limit_are_still_counted),
		scratch_test(a_huge_picture_drops_narrow_frames_and_says_so),
		scratch_test(intervals_go_under_their_date_and_time),
		scratch_test(many_intervals_are_pictured_as_one_run),
		scratch_test(a_fifo_gets_a_frame_to_a_line),
		scratch_test(one_failed_file_does_not_stop_the_others),
		scratch_test(wrong_names_are_usage_errors),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
