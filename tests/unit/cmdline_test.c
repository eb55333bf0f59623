// SPDX-License-Identifier: GPL-2.0-only
/* The command line, against profilers that exist only here. */
#include "unit.h"

#include "cli/cmdline.h"
#include "cli/cmdline_parser.h"
#include "cli/complete.h"
#include "cli/usage.h"

struct own {
	bool detail;
	const char *key;
	s64 depth;
	u64 than_ns;
};

static const struct option_spec own_options[] = {
	OPTION_FLAG(struct own, detail, "detail", "Say it all", .letter = 'D'),
	OPTION_STRING(struct own, key, "key", "EXPR", "The key", .letter = 'k'),
	OPTION_INTEGER(struct own, depth, "depth", "N", "How deep"),
	OPTION_TIME(struct own, than_ns, "than", "How slow"),
	{},
};

static int run_nothing(const struct cmdline *cmdline, struct output *output, struct error *err)
{
	return 0;
}

MONITOR(count) = {
	.name = "count",
	.summary = "Has options",
	.flags = MONITOR_EVENTS | MONITOR_PLAN,
	.options = own_options,
	.state_size = sizeof(struct own),
	.defaults = &(const struct own){ .depth = 7 },
	.interval_ns = NSEC_PER_SEC,
};
MONITOR(watch) = { .name = "watch", .summary = "Has none", .max_events = 5 };
MONITOR(eval) = {
	.name = "eval",
	.summary = "Needs a word",
	.min_words = 1,
	.max_words = 1,
	.words_hint = "EXPRESSION",
};
MONITOR(show) = { .name = "show", .summary = "A tool", .max_words = 1, .run = run_nothing };
MONITOR(about) = {
	.name = "about",
	.summary = "A keyword",
	.flags = MONITOR_KEYWORD,
	.run = run_nothing,
};

struct fixture {
	char *text;
	word_vec words;
	struct cmdline *cmdline;
	struct error err;
	struct writer joined;
};

static void reset(struct fixture *f)
{
	free(f->text);
	vec_free(&f->words);
	cmdline_free(f->cmdline);
	error_clear(&f->err);
	writer_free(&f->joined);
	*f = (struct fixture){};
}

#define FIXTURE(f) __cleanup(reset) struct fixture f = {}

static void split(struct fixture *f, const char *line)
{
	char *rest, *word;

	reset(f);
	rest = f->text = xstrdup(line);
	while ((word = strtok_r(rest, " ", &rest)))
		vec_push(&f->words, word);
}

static const struct common_options *parse(struct fixture *f, const char *line)
{
	split(f, line);
	if (cmdline_parse(&f->words, &f->cmdline, &f->err) < 0)
		fail_msg("%s: %s", line, f->err.text);
	return &f->cmdline->options;
}

static const char *refusal(struct fixture *f, const char *line)
{
	split(f, line);
	assert_int_equal(cmdline_parse(&f->words, &f->cmdline, &f->err), -EINVAL);
	assert_int_equal(f->err.status, STATUS_USAGE);
	return f->err.text;
}

static const char *join(struct fixture *f, const word_vec *words)
{
	f->joined.len = 0;
	vec_for_each(word, words)
		writer_printf(&f->joined, "%s%s", word == words->at ? "" : " ", *word);
	return writer_text(&f->joined);
}

static void registry_goes_by_name(void **state)
{
	__autovec word_vec names = {};
	FIXTURE(f);

	monitor_for_each(monitor)
		vec_push(&names, monitor->name);
	assert_string_equal(join(&f, &names), "about count eval show watch");
	assert_ptr_equal(monitor_find("watch"), &monitor_watch);
	assert_null(monitor_find("wat"));
}

static void defaults_come_from_the_profiler(void **state)
{
	FIXTURE(f);
	const struct common_options *options = parse(&f, "count -e a");

	assert_int_equal(options->interval_ns, NSEC_PER_SEC);
	assert_int_equal(options->max_keys, 32768);
	assert_int_equal(options->watermark, -1);
	assert_int_equal(((struct own *)f.cmdline->state)->depth, 7);
	assert_int_equal(parse(&f, "count -e a -i 0")->interval_ns, 0);
	assert_int_equal(parse(&f, "watch")->max_events, 5);
	assert_int_equal(parse(&f, "watch -N 0")->max_events, 0);
}

static void every_spelling_gives_the_same_value(void **state)
{
	static const char *const lines[] = {
		"watch -N 16",	      "watch -N16",	"watch -vN16",	    "watch -qvN 0x10",
		"watch --exit-N 020", "watch --exi=16", "watch -N 3 -N 16", "-N 16 watch",
	};
	FIXTURE(f);

	for (size_t i = 0; i < ARRAY_SIZE(lines); i++)
		assert_int_equal(parse(&f, lines[i])->max_events, 16);
}

static void own_options_fill_the_state(void **state)
{
	FIXTURE(f);
	const struct own *own;

	parse(&f, "count -Dk pid -e a --depth=-9 --than 15 -eb");
	own = f.cmdline->state;
	assert_true(own->detail);
	assert_string_equal(own->key, "pid");
	assert_int_equal(own->depth, -9);
	assert_int_equal(own->than_ns, 15);
	assert_string_equal(join(&f, &f.cmdline->options.events), "a b");
}

static void values_have_their_units(void **state)
{
	FIXTURE(f);

	assert_int_equal(parse(&f, "watch -i 250")->interval_ns, 250000000);
	assert_int_equal(parse(&f, "watch -i 0x10")->interval_ns, 16000000);
	assert_int_equal(parse(&f, "watch -i 0.5s")->interval_ns, 500000000);
	assert_int_equal(parse(&f, "watch --usage-self 20")->usage_self_ns, 20000000);
	assert_int_equal(parse(&f, "watch --duration 2")->duration_ns, 2000000000);
	assert_int_equal(parse(&f, "watch -m 65")->mmap_pages, 128);
	assert_int_equal(parse(&f, "watch -m 64")->mmap_pages, 64);
	assert_int_equal(parse(&f, "watch -vvv -q")->output.verbosity, 2);
	assert_int_equal(parse(&f, "watch --engine=bpf")->engine, ENGINE_BPF);
	assert_null(parse(&f, "watch -o log -o -")->output.path);
	assert_true(parse(&f, "watch --inherit --no-inherit")->target.no_inherit);
	assert_false(parse(&f, "watch --no-inherit --inherit")->target.no_inherit);
}

static void pids_are_lists_however_they_arrive(void **state)
{
	static const char *const lines[] = {
		"watch -p 5,6,7",    "watch -p 5\n6\t7\n",	    "watch -p 5 6 7 sleep 1",
		"watch -p 5,6,5,7,", "watch -p 5 -p 5, 6 --pids=7",
	};
	static const pid_t expected[] = { 5, 6, 7 };
	FIXTURE(f);

	for (size_t i = 0; i < ARRAY_SIZE(lines); i++) {
		const pid_vec *pids = &parse(&f, lines[i])->target.pids;

		assert_int_equal(pids->len, 3);
		assert_memory_equal(pids->at, expected, sizeof(expected));
	}
}

static void repeated_lists_add_up(void **state)
{
	FIXTURE(f);
	const struct common_options *options =
		parse(&f, "watch -C 0 -t 7 --cgroups a -C 2-3 -t 8 --cgroups b,c -C5 "
			  "--perfeval-cpus 1 --perfeval-cpus 4");

	assert_string_equal(options->target.cpus, "0,2-3,5");
	assert_string_equal(options->target.cgroups, "a,b,c");
	assert_string_equal(options->perfeval_cpus, "1,4");
	assert_int_equal(options->target.tids.len, 2);
}

static void words_and_command_are_told_apart(void **state)
{
	static const struct {
		const char *line, *words, *command;
		int verbosity;
	} cases[] = {
		{ "watch ls -l", "", "ls -l" },
		{ "watch -v ls -v -l dir -o x -p 5", "", "ls -v -l dir -o x -p 5", 1 },
		{ "eval a ls -v", "a", "ls -v" },
		{ "watch ls -vl", "", "ls -vl" },
		{ "watch ls -h --help -vh --color=auto --p", "",
		  "ls -h --help -vh --color=auto --p" },
		{ "watch java -version", "", "java -version" },
		{ "watch -- ls -v -- x", "", "ls -v -- x" },
		{ "watch rm -- -v", "", "rm -- -v" },
		{ "watch count -k x", "", "count -k x" },
		{ "watch make about", "", "make about" },
		{ "watch -- about", "", "about" },
		{ "watch -o about cat -", "", "cat -" },
		{ "watch -p 5 sleep 6", "", "sleep 6" },
		{ "eval -p 5 6", "6", "" },
		{ "eval a -v ls", "a", "ls", 1 },
		{ "eval a -- ls", "a", "ls" },
		{ "eval -- -v", "-v", "" },
		{ "eval -- -v ls -v", "-v", "ls -v" },
		{ "eval -- -v -- ls", "-v", "ls" },
		{ "show -- -v", "-v", "" },
	};
	FIXTURE(f);

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(parse(&f, cases[i].line)->output.verbosity, cases[i].verbosity);
		assert_string_equal(join(&f, &f.cmdline->words), cases[i].words);
		assert_string_equal(join(&f, &f.cmdline->command), cases[i].command);
	}
}

static void keyword_runs_in_place_of_the_profiler(void **state)
{
	static const struct {
		const char *line;
		const struct monitor *subject;
	} cases[] = {
		{ "about" },
		{ "-e a -k count about" },
		{ "about count", &monitor_count },
		{ "count -e a about -k x --format json", &monitor_count },
		{ "eval about", &monitor_eval },
	};
	FIXTURE(f);

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(parse(&f, cases[i].line)->output.format, FORMAT_TEXT);
		assert_ptr_equal(f.cmdline->monitor, &monitor_about);
		assert_ptr_equal(f.cmdline->subject, cases[i].subject);
	}
}

static void mistakes_are_named(void **state)
{
	static const char *const cases[][2] = {
		{ "wacth", "unknown profiler 'wacth'; did you mean watch?" },
		{ "watch --ordre",
		  "did you mean --order?\n  kscope watch --ordre\n               ^~~~~~~" },
		{ "watch -order", "did you mean --order?" },
		{ "watch -vZ", "unknown option -Z" },
		{ "watch --p", "--pids or --ptrace or --pause" },
		{ "watch --key=x", "watch does not take --key; it is an option of count" },
		{ "watch --perins", "it is an option of count" },
		{ "watch --order=1", "--order takes no value" },
		{ "watch -p -v", "-p needs a value" },
		{ "watch -p ,", "the list is empty" },
		{ "watch -p 0", "1 to 2147483647" },
		{ "watch -p=-1", "not a whole number" },
		{ "watch -p 5 2147483648", "1 to 2147483647" },
		{ "watch -i 999us", "at least 1ms" },
		{ "watch -i 5x", "not a time" },
		{ "watch --duration 0", "leave the option out" },
		{ "watch --watermark 101", "0 to 100" },
		{ "watch -m 0", "out of range" },
		{ "watch -C 3-1", "not a list of CPUs" },
		{ "watch --format jsno", "did you mean json?" },
		{ "count -e a -k x --key y", "--key: it was already given as 'x'" },
		{ "watch --listen 1 --listen 2", "give one address" },
		{ "count -e a --depth -1", "--depth=-1" },
		{ "count", "add -e" },
		{ "eval", "needs EXPRESSION" },
		{ "eval -prio", "if this is EXPRESSION, put -- before it" },
		{ "show a b", "'b' is one word too many" },
		{ "-v -- ls", "name a profiler" },
	};
	FIXTURE(f);

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_contains(refusal(&f, cases[i][0]), cases[i][1]);
}

static void source_takes_no_target_output_or_command(void **state)
{
	static const char *const cases[][2] = {
		{ "-e a -p 5", "an event source takes no -p" },
		{ "-e a --format json", "an event source takes no --format" },
		{ "-e a ls", "launches no command" },
		{ "-e a about", "launches no command" },
		{ "-N 3", "add -e" },
	};
	FIXTURE(f);

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		split(&f, cases[i][0]);
		assert_int_equal(cmdline_parse_source(&monitor_count, &f.words, &f.cmdline, &f.err),
				 -EINVAL);
		assert_contains(f.err.text, cases[i][1]);
	}
	split(&f, "-e a -N 3 -D");
	assert_int_equal(cmdline_parse_source(&monitor_count, &f.words, &f.cmdline, &f.err), 0);
	assert_int_equal(f.cmdline->options.max_events, 3);
}

static void usage_fits_the_terminal_and_shows_defaults(void **state)
{
	for (unsigned int columns = 60; columns <= 100; columns++) {
		__cleanup(writer_free) struct writer out = {};

		usage_write(&monitor_count, columns, &out);
		for (const char *line = writer_text(&out); *line; line = strchr(line, '\n') + 1)
			assert_in_range(strcspn(line, "\n"), 0, columns);
		assert_contains(out.buf, "How deep (default: 7)\n");
	}
}

static void random_line(struct fixture *f, u64 *seed)
{
	static const char *const pieces[] = {
		" ",	   " ",	     " ",
		" ",	   " -",     " --",
		" -- ",	   "-",	     "=",
		",",	   "/",	     "'",
		"(",	   "\xff",   "\n",
		" count ", " eval ", " show ",
		" about ", " -e ",   " -p ",
		"e",	   "p",	     "k",
		"v",	   "h",	     "i",
		"D",	   "m",	     "0",
		"0x",	   "7",	     "99999999999999999999",
		"ms",	   ".",	     "than",
		"format",  "or",
	};
	__cleanup(writer_free) struct writer line = {};

	writer_string(&line, random_below(seed, 2) ? "watch " : "");
	for (u64 n = random_below(seed, 12); n; n--)
		writer_string(&line, pieces[random_below(seed, ARRAY_SIZE(pieces))]);
	split(f, writer_text(&line));
}

static void garbage_is_parsed_or_explained(void **state)
{
	unsigned int nr_parsed = 0;
	u64 seed = 1;
	FIXTURE(f);

	for (int i = 0; i < 20000; i++) {
		random_line(&f, &seed);
		if (cmdline_parse(&f.words, &f.cmdline, &f.err) < 0) {
			assert_int_equal(f.err.status, STATUS_USAGE);
			assert_non_null(f.err.text);
			continue;
		}
		nr_parsed++;
		assert_null(f.err.text);
		if (f.cmdline->command.len)
			assert_null(f.cmdline->command.at[f.cmdline->command.len]);
		vec_for_each(pid, &f.cmdline->options.target.pids)
			assert_true(*pid > 0);
	}
	assert_in_range(nr_parsed, 2000, 18000);
}

static void garbage_before_the_cursor_does_not_stop_completion(void **state)
{
	u64 seed = 2;
	FIXTURE(f);

	for (int i = 0; i < 5000; i++) {
		__cleanup(cmdline_parser_free) struct cmdline_parser parser = {};
		bool past_options;

		random_line(&f, &seed);
		cmdline_parse_leniently(&parser, &f.words);
		past_options = parser.dashes || parser.cmdline->command.len;
		vec_push(&f.words, "--vers");
		complete(&f.words, &f.joined);
		assert_string_equal(writer_text(&f.joined), past_options ? "" : "--version\n");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(registry_goes_by_name),
		cmocka_unit_test(defaults_come_from_the_profiler),
		cmocka_unit_test(every_spelling_gives_the_same_value),
		cmocka_unit_test(own_options_fill_the_state),
		cmocka_unit_test(values_have_their_units),
		cmocka_unit_test(pids_are_lists_however_they_arrive),
		cmocka_unit_test(repeated_lists_add_up),
		cmocka_unit_test(words_and_command_are_told_apart),
		cmocka_unit_test(keyword_runs_in_place_of_the_profiler),
		cmocka_unit_test(mistakes_are_named),
		cmocka_unit_test(source_takes_no_target_output_or_command),
		cmocka_unit_test(usage_fits_the_terminal_and_shows_defaults),
		cmocka_unit_test(garbage_is_parsed_or_explained),
		cmocka_unit_test(garbage_before_the_cursor_does_not_stop_completion),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
