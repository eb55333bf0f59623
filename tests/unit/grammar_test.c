// SPDX-License-Identifier: GPL-2.0-only
/* Splitting the text of an -e. */
#include "unit.h"

#include "event/grammar.h"

static bool is_known_directory(const char *path)
{
	return streq(path, ".") || streq(path, "/usr") || streq(path, "/usr/bin") ||
	       streq(path, "my dir");
}

static void check_position(const char *text, const struct token *token)
{
	assert_true(token->offset + token->len <= strlen(text));
}

/* Writes each entry as <SOURCE>[FILTER]{NAME}{NAME|VALUE}. */
static int split(const char *text, struct writer *out, struct error *err)
{
	struct grammar grammar = { .text = text, .is_directory = is_known_directory };

	for (;;) {
		__cleanup(grammar_entry_free) struct grammar_entry entry = {};
		size_t before = grammar.at;
		int ret = grammar_next(&grammar, &entry, err);

		if (ret <= 0)
			return ret;
		assert_in_range(grammar.at, before + 1, strlen(text));
		check_position(text, &entry.source);
		check_position(text, &entry.filter);
		writer_printf(out, "<%s>", entry.source.text);
		if (entry.filter.text)
			writer_printf(out, "[%s]", entry.filter.text);
		vec_for_each(pair, &entry.attributes) {
			check_position(text, &pair->name);
			check_position(text, &pair->value);
			writer_printf(out, "{%s%s%s}", pair->name.text, pair->value.text ? "|" : "",
				      pair->value.text ?: "");
		}
	}
}

static void expect(const char *text, const char *parts)
{
	__cleanup(writer_free) struct writer out = {};
	__autoerror struct error err = {};

	if (split(text, &out, &err))
		fail_msg("%s: %s", text, err.text);
	assert_string_equal(writer_text(&out), parts);
}

static void expect_fault(const char *text, const char *message, size_t column)
{
	__cleanup(writer_free) struct writer out = {};
	__autofree char *caret = xasprintf("\n  %s\n  %*s^", text, (int)column, "");
	__autoerror struct error err = {};

	assert_int_equal(split(text, &out, &err), -EINVAL);
	assert_int_equal(err.status, STATUS_USAGE);
	assert_contains(err.text, message);
	assert_contains(err.text, caret);
}

static void lists_split_into_sources_filters_and_attributes(void **state)
{
	expect("a:b", "<a:b>");
	expect("a:b/pid>1/,c:d", "<a:b>[pid>1]<c:d>");
	expect("a:b//stack/key=x==1/", "<a:b>{stack}{key|x==1}");
	expect("a:b////stack///key=/", "<a:b>{stack}{key|}");
	expect("profile/-F 99 -g/", "<profile>[-F 99 -g]");
	expect("a:b//cpus=0-3,8/,9p:c", "<a:b>{cpus|0-3,8}<9p:c>");
}

static void spaces_and_spare_commas_are_dropped(void **state)
{
	expect(" a:b, c:d / x > 1 / key = y / ,,\n e:f,", "<a:b><c:d>[x > 1]{key|y}<e:f>");
	expect("a:b/ /", "<a:b>");
	expect(" , ", "");
}

static void quotes_and_brackets_hold_separators(void **state)
{
	expect("a:b/name==\"/x,y\"/num=(a/(b,c))/", "<a:b>[name==\"/x,y\"]{num|(a/(b,c))}");
	expect("a:b/cpu & CPUS{0,2}/", "<a:b>[cpu & CPUS{0,2}]");
	expect("a:b/c=='\"'/exec=f(\"\\\"/)\")/", "<a:b>[c=='\"']{exec|f(\"\\\"/)\")}");
}

static void one_pair_of_quotes_around_a_whole_part_is_removed(void **state)
{
	expect("\"a:b\"/'x/2'/alias=\"'y'\"/", "<a:b>[x/2]{alias|'y'}");
	expect("a:b/\"x\"==\"y\"/", "<a:b>[\"x\"==\"y\"]");
	expect("uprobe:f@\"/a,b/c\"//stack/", "<uprobe:f@/a,b/c>{stack}");
	expect("uprobe:'f@/a/c'", "<uprobe:f@/a/c>");
	expect("uprobe:f@@V2@\"/usr\"/x/", "<uprobe:f@@V2@/usr>[x]");
}

static void a_bare_path_ends_at_the_first_thing_that_is_no_directory(void **state)
{
	expect("uprobe:f@/usr/bin/app", "<uprobe:f@/usr/bin/app>");
	expect("uretprobe:f@./app/retval>1/stack/,a:b",
	       "<uretprobe:f@./app>[retval>1]{stack}<a:b>");
	expect("uprobe:f@app//key=arg1/", "<uprobe:f@app>{key|arg1}");
	expect("uprobe:f@V1@my dir/app,a:b", "<uprobe:f@V1@my dir/app><a:b>");
	expect("a:b@./x/", "<a:b@.>[x]");
}

static void faults_are_shown_where_they_are(void **state)
{
	expect_fault("a:b/pid>1", "missing '/' after the filter", 9);
	expect_fault("a:b/pid>1,c:d/x/", "missing '/' after the filter", 9);
	expect_fault("a:b//stack", "missing '/' after the attribute", 10);
	expect_fault("a:b//key=x,y/", "quotes around text that holds a comma", 10);
	expect_fault("a:b/comm==\"x/", "quote is never closed", 10);
	expect_fault("a:b/x&&((y)/", "bracket is never closed", 7);
	expect_fault("a:b/x)/", "bracket was never opened", 5);
	expect_fault("a:b,/x/", "an event has to come first", 4);
}

static void the_length_limit_is_exact(void **state)
{
	__cleanup(writer_free) struct writer text = {}, out = {};
	__autoerror struct error err = {};

	writer_repeat(&text, 'a', GRAMMAR_MAX_BYTES);
	assert_int_equal(split(writer_text(&text), &out, &err), 0);
	writer_char(&text, 'a');
	assert_int_equal(split(writer_text(&text), &out, &err), -EINVAL);
	assert_contains(err.text, "the limit is 65536 bytes");
}

static void write_random(struct writer *out, u64 *seed, const char *alphabet, size_t len)
{
	while (len--)
		writer_char(out, alphabet[random_below(seed, strlen(alphabet))]);
}

/* A plain, quoted or bracketed part, as it is typed and as it has to come out. */
static void write_part(struct writer *typed, struct writer *parts, u64 *seed)
{
	static const struct {
		const char *open, *alphabet, *close;
		bool kept;
	} styles[] = {
		{ "", "ab1_:<&*", "" },
		{ "\"", "a,/=()' ", "\"" },
		{ "'", "a,/={}\" ", "'" },
		{ "(", "a,/= ", ")", .kept = true },
	};
	typeof(&styles[0]) style = &styles[random_below(seed, ARRAY_SIZE(styles))];
	__cleanup(writer_free) struct writer body = {};

	writer_char(&body, 'x');
	write_random(&body, seed, style->alphabet, random_below(seed, 6));
	write_random(typed, seed, " ", random_below(seed, 2));
	writer_printf(typed, "%s%s%s", style->open, writer_text(&body), style->close);
	write_random(typed, seed, " ", random_below(seed, 2));
	writer_printf(parts, style->kept ? "(%s)" : "%s", writer_text(&body));
}

static void write_both(struct writer *typed, const char *as_typed, struct writer *parts,
		       const char *as_part)
{
	writer_string(typed, as_typed);
	writer_string(parts, as_part);
}

static void write_entry(struct writer *typed, struct writer *parts, u64 *seed)
{
	writer_char(parts, '<');
	write_part(typed, parts, seed);
	writer_char(parts, '>');
	if (!random_below(seed, 4))
		return;
	write_both(typed, "/", parts, "[");
	write_part(typed, parts, seed);
	write_both(typed, "/", parts, "]");
	for (u64 left = random_below(seed, 4); left; left--) {
		writer_char(parts, '{');
		write_part(typed, parts, seed);
		if (random_below(seed, 2)) {
			write_both(typed, "=", parts, "|");
			write_part(typed, parts, seed);
		}
		write_both(typed, "/", parts, "}");
	}
}

static void generated_lists_split_into_what_they_were_made_of(void **state)
{
	for (u64 round = 0, seed = 1; round < 5000; round++) {
		__cleanup(writer_free) struct writer typed = {}, parts = {};

		for (u64 left = 1 + random_below(&seed, 3); left; left--) {
			write_entry(&typed, &parts, &seed);
			writer_string(&typed, left > 1 ? "," : "");
		}
		expect(writer_text(&typed), writer_text(&parts));
	}
}

static void garbage_is_split_or_refused_with_a_caret(void **state)
{
	size_t refused = 0, rounds = 50000;

	for (u64 round = 0, seed = 2; round < rounds; round++) {
		__cleanup(writer_free) struct writer text = {}, out = {};
		__autoerror struct error err = {};
		__autofree char *exact = NULL;

		writer_string(&text, round % 3 ? "" : "uprobe:");
		write_random(&text, &seed, "a1:.@//,=\"'\\(){} \n\xff", random_below(&seed, 16));
		/* With no room to spare, so that the sanitizer sees a read past the end. */
		exact = xstrdup(writer_text(&text));
		if (split(exact, &out, &err)) {
			assert_int_equal(err.status, STATUS_USAGE);
			assert_contains(err.text, "^");
			refused++;
		}
	}
	assert_in_range(refused, rounds / 10, rounds - rounds / 10);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lists_split_into_sources_filters_and_attributes),
		cmocka_unit_test(spaces_and_spare_commas_are_dropped),
		cmocka_unit_test(quotes_and_brackets_hold_separators),
		cmocka_unit_test(one_pair_of_quotes_around_a_whole_part_is_removed),
		cmocka_unit_test(a_bare_path_ends_at_the_first_thing_that_is_no_directory),
		cmocka_unit_test(faults_are_shown_where_they_are),
		cmocka_unit_test(the_length_limit_is_exact),
		cmocka_unit_test(generated_lists_split_into_what_they_were_made_of),
		cmocka_unit_test(garbage_is_split_or_refused_with_a_caret),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
