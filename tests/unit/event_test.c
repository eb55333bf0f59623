// SPDX-License-Identifier: GPL-2.0-only
/* Events as events_parse() makes them from this kernel's tracefs. */
#include "unit.h"

#include <event-parse.h>
#include <glob.h>

#include "event/event.h"
#include "event/fields.h"
#include "event/machine.h"
#include "probe/probe_definition.h"
#include "probe/registers.h"

#define PROBED "probed@build/workloads/known"

struct fixture {
	struct writer out;
	struct event_parser parser;
	event_vec events;
	struct error err;
};

static int set_up(void **state)
{
	static const char *const profilers[] = { "profile", "sched:sched_switch", "bpf:x", NULL };
	struct fixture *fixture = NEW(struct fixture);

	fixture->parser = (struct event_parser){ machine_new(&fixture->out), profilers };
	*state = fixture;
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *fixture = *state;

	events_free(&fixture->events);
	machine_free(fixture->parser.machine);
	writer_free(&fixture->out);
	error_clear(&fixture->err);
	free(fixture);
	return 0;
}

/* The last event of @text. */
static struct event *parse(struct fixture *fixture, const char *text)
{
	if (events_parse(&fixture->parser, text, 7, &fixture->events, &fixture->err))
		fail_msg("%s: %s", text, fixture->err.text);
	return *vec_last(&fixture->events);
}

static const struct expr_var *find_var(const struct expr_scope *scope, const char *name)
{
	vec_for_each(var, &scope->vars)
		if (streq(var->name, name))
			return var;
	fail_msg("no variable %s", name);
	abort();
}

static void the_list_has_every_directory_with_an_id(void **state)
{
	__cleanup(string_vec_free) string_vec names = {};
	struct fixture *fixture = *state;
	__autofree char *pattern = NULL;
	size_t listed = 0, found = 0;
	glob_t ids;

	assert_int_equal(tracefs_list_events(&names, &fixture->err), 0);
	for (size_t i = 0; i < names.len; i++) {
		assert_true(!i || strcmp(names.at[i - 1], names.at[i]) < 0);
		listed += !skip_prefix(names.at[i], PROBE_GROUP_PREFIX);
	}
	assert_int_equal(tracefs_path("events/*/*/id", &pattern, &fixture->err), 0);
	assert_int_equal(glob(pattern, 0, NULL, &ids), 0);
	for (size_t i = 0; i < ids.gl_pathc; i++)
		found += !strstr(ids.gl_pathv[i], PROBE_GROUP_PREFIX);
	globfree(&ids);
	assert_int_equal(listed, found);
}

/* @line is "\tfield:TYPE NAME[LENGTH];\toffset:N;\tsize:N;\tsigned:N;". */
static void check_field(const struct event *event, char *line)
{
	u32 offset = strtoul(strstr(line, "offset:") + 7, NULL, 10);
	u32 size = strtoul(strstr(line, "\tsize:") + 6, NULL, 10);
	bool is_signed = strstr(line, "signed:1"), is_array;
	char *end = strchr(line, ';');
	const struct expr_var *var;

	is_array = end[-1] == ']';
	*end = '\0';
	*(is_array ? strrchr(line, '[') : end) = '\0';
	var = find_var(&event->scope, strrchr(line, ' ') + 1);

	assert_int_equal(var->offset, offset);
	assert_int_equal(var->is_signed, is_signed);
	assert_true(var->size == 1 || var->size == 2 || var->size == 4 || var->size == 8);
	if (strstr(line, "_loc "))
		assert_int_equal(var->source, strstr(line, "__rel") ? EXPR_REL_LOC : EXPR_DATA_LOC);
	else if (is_array || var->source == EXPR_ARRAY)
		assert_int_equal(var->size * var->count, size);
	else
		assert_int_equal(var->size, size);
}

static void every_field_of_every_tracepoint_is_a_variable(void **state)
{
	struct fixture *fixture = *state;
	size_t fields = 0;

	parse(fixture, "*:*");
	vec_for_each(event, &fixture->events) {
		char *rest, *line;

		fixture->out.len = 0;
		assert_int_equal(event_write_format(*event, &fixture->out, &fixture->err), 0);
		writer_text(&fixture->out);
		for (rest = fixture->out.buf; (line = strsep(&rest, "\n"));) {
			if (skip_prefix(line, "\tfield:")) {
				check_field(*event, line);
				fields++;
			}
		}
	}
	assert_true(fields > 4 * fixture->events.len && fixture->events.len > 500);
}

static void unusual_fields_get_their_element_size(void **state)
{
	static const struct {
		const char *declaration;
		u32 bytes;
		struct expr_var var;
	} cases[] = {
		{ "char f[30+1]", 31, { "f", EXPR_ARRAY, 8, 1, 31, .is_text = true } },
		{ "__u8 f[sizeof(struct in6_addr)]", 16, { "f", EXPR_ARRAY, 8, 1, 16 } },
		{ "u32 f[2+2]", 16, { "f", EXPR_ARRAY, 8, 4, 4 } },
		{ "sector_t f[3]", 24, { "f", EXPR_ARRAY, 8, 8, 3 } },
		{ "const char * f[2]", 16, { "f", EXPR_ARRAY, 8, 8, 2 } },
		{ "unsigned long f[]", 0, { "f", EXPR_ARRAY, 8, 8, 0 } },
		{ "struct odd f", 12, { "f", EXPR_ARRAY, 8, 1, 12 } },
		{ "const char * f", 8, { "f", EXPR_FIELD, 8, 8 } },
		{ "__rel_loc char[] f", 4, { "f", EXPR_REL_LOC, 8, 1, .is_text = true } },
		{ "__data_loc unsigned int[] f", 4, { "f", EXPR_DATA_LOC, 8, 4 } },
		{ "__data_loc cpumask_t f", 4, { "f", EXPR_DATA_LOC, 8, 1 } },
	};
	struct fixture *fixture = *state;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		__cleanup(expr_scope_free) struct expr_scope scope = {};
		__autofree char *text = xasprintf(
			"name: e\nID: 1\nformat:\n"
			"\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
			"\tfield:%s;\toffset:8;\tsize:%u;\tsigned:0;\n\nprint fmt: \"\"\n",
			cases[i].declaration, cases[i].bytes);
		const struct expr_var *var, *expected = &cases[i].var;
		struct tep_event *format;

		assert_int_equal(tep_parse_format(fixture->parser.machine->tep, &format, text,
						  strlen(text), "s"),
				 0);
		fields_add_to_scope(format, &scope);
		var = find_var(&scope, "f");
		if (var->source != expected->source || var->size != expected->size ||
		    var->count != expected->count || var->is_text != expected->is_text)
			fail_msg("%s: source %d, %u of size %u", cases[i].declaration, var->source,
				 var->count, var->size);
	}
}

static void attributes_keep_their_order_and_the_last_value_wins(void **state)
{
	const struct event *event = parse(
		*state, "sched:sched_waking,sched:sched_wakeup//top_by=a/alias=x/stack/alias=y/");

	assert_int_equal(event->index, 1);
	assert_int_equal(event->stage, 7);
	assert_int_equal(event->attributes.len, 4);
	assert_int_equal(event->attributes.at[0].id, ATTR_TOP_BY);
	assert_string_equal(event_label(event), "y");
	assert_string_equal(event_attribute(event, ATTR_STACK), "");
	assert_null(event_attribute(event, ATTR_KEY));
}

static void wakeups_are_about_a_task_and_runtime_is_weighted(void **state)
{
	const struct event *event = parse(*state, "sched:sched_wakeup");

	assert_string_equal(event->about->name, "pid");
	assert_false(event->weighted);
	event = parse(*state, "sched:sched_stat_runtime");
	assert_null(event->about);
	assert_true(event->weighted);
}

static void a_filter_goes_to_whoever_can_run_it(void **state)
{
	const struct event *event = parse(*state, "sched:sched_wakeup/pid>1 && comm~\"a=*\"/");

	assert_true(event->filter && event->kernel_filter);
	event = parse(*state, "sched:sched_wakeup/pid>prio+1/");
	assert_true(event->filter && !event->kernel_filter);
	event = parse(*state, "syscalls:sys_enter_openat/filename.ustring==\"/x\"/");
	assert_true(!event->filter && event->kernel_filter);
	event = parse(*state, "uprobe:" PROBED "/common_pid>1/");
	assert_true(event->filter && !event->kernel_filter);
}

static void a_profiler_is_a_source_only_if_no_tracepoint_has_its_name(void **state)
{
	const struct event *event = parse(*state, "profile/-F 99 --engine=ring/");

	assert_int_equal(event->kind, EVENT_PROFILER);
	assert_string_equal(event->filter_text, "-F 99 --engine=ring");
	assert_int_equal(parse(*state, "bpf:x")->kind, EVENT_PROFILER);
	assert_int_equal(parse(*state, "sched:sched_switch")->kind, EVENT_TRACEPOINT);
}

static void registers_are_sampled_only_when_they_are_read(void **state)
{
	const struct event *event = parse(*state, "uprobe:" PROBED "/arg2==3/");

	assert_int_equal(event->registers, registers_mask());
	for (int i = 0; i < ARCH_NR_ARGUMENTS; i++) {
		char name[] = { 'a', 'r', 'g', '1' + i, '\0' };

		assert_int_equal(registers_pt_regs_offset(find_var(&event->scope, name)->offset),
				 arch_arguments[i].pt_regs_offset);
	}
	event = parse(*state, "uretprobe:" PROBED "/_cpu==0/");
	assert_int_equal(event->registers, 0);
	assert_int_equal(registers_pt_regs_offset(find_var(&event->scope, "retval")->offset),
			 arch_return_value.pt_regs_offset);
}

static void an_inherited_probe_is_defined_once_until_the_machine_is_freed(void **state)
{
	struct fixture *fixture = *state;
	struct event *event = parse(fixture, "uprobe:" PROBED);
	struct machine *machine = machine_new(&fixture->out);
	struct perf_event_attr pmu = {}, first = { .inherit = 1 }, second = first;
	__autofree char *mine = xasprintf("events/" PROBE_GROUP_PREFIX "%d_*/*/id", getpid());
	__autofree char *pattern = NULL;
	glob_t ids;

	assert_int_equal(tracefs_path(mine, &pattern, &fixture->err), 0);
	assert_int_equal(event_select(event, machine, &pmu, &fixture->err), 0);
	assert_true(pmu.type >= PERF_TYPE_MAX);
	assert_int_equal(glob(pattern, 0, NULL, &ids), GLOB_NOMATCH);

	assert_int_equal(event_select(event, machine, &first, &fixture->err), 0);
	assert_int_equal(event_select(event, machine, &second, &fixture->err), 0);
	assert_int_equal(first.type, PERF_TYPE_TRACEPOINT);
	assert_int_equal(first.config, second.config);
	assert_int_equal(glob(pattern, 0, NULL, &ids), 0);
	assert_int_equal(ids.gl_pathc, 1);
	globfree(&ids);

	machine_free(machine);
	assert_int_equal(glob(pattern, 0, NULL, &ids), GLOB_NOMATCH);
}

static void a_refusal_to_open_names_its_remedy(void **state)
{
	struct fixture *fixture = *state;
	const struct event *event = parse(fixture, "sched:sched_switch");

	assert_int_equal(event_open_error(event, -EMFILE, &fixture->err), -EMFILE);
	assert_contains(fixture->err.text, "cannot open sched:sched_switch");
	assert_contains(fixture->err.text, "takes a descriptor");
	assert_int_equal(event_open_error(NULL, -EACCES, &fixture->err), -EACCES);
	assert_contains(fixture->err.text, "perf_event_paranoid is ");
	assert_contains(fixture->err.text, "CAP_PERFMON");
	assert_int_equal(fixture->err.status, STATUS_FAILED);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(the_list_has_every_directory_with_an_id),
		TEST(every_field_of_every_tracepoint_is_a_variable),
		TEST(unusual_fields_get_their_element_size),
		TEST(attributes_keep_their_order_and_the_last_value_wins),
		TEST(wakeups_are_about_a_task_and_runtime_is_weighted),
		TEST(a_filter_goes_to_whoever_can_run_it),
		TEST(a_profiler_is_a_source_only_if_no_tracepoint_has_its_name),
		TEST(registers_are_sampled_only_when_they_are_read),
		TEST(an_inherited_probe_is_defined_once_until_the_machine_is_freed),
		TEST(a_refusal_to_open_names_its_remedy),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
