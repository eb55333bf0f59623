// SPDX-License-Identifier: GPL-2.0-only
/* Traces of constructed records, for sources that the test machines lack. protoc reads them. */
#include "scratch.h"

#include <ctype.h>
#include <event-parse.h>

#include "sched/bpf_dsq.h"
#include "bpf/dsq.h"
#include "event/fields.h"
#include "export/perfetto/perfetto_wire.h"
#include "event/event.h"
#include "target/load.h"
#include "event/machine.h"
#include "export/perfetto/perfetto.h"

#define FIELD(declaration, offset, size, is_signed) \
	"\tfield:" declaration ";\toffset:" #offset ";\tsize:" #size ";\tsigned:" #is_signed ";\n"

struct fixture {
	void *scratch;
	struct writer text;
	struct machine *machine;
	struct event_clock clock;
	struct outfile *file;
	struct perfetto *trace;
	event_vec events;
};

static int setup(void **state)
{
	struct fixture *f = *state = NEW(struct fixture);
	struct error err = {};

	assert_int_equal(scratch_enter(&f->scratch), 0);
	f->machine = machine_new(&f->text);
	f->clock.monotonic = true;
	assert_int_equal(outfile_open("t.pftrace", 0, &f->file, &err), 0);
	f->trace = perfetto_new(
		&(struct perfetto_spec){ f->file, .machine = f->machine, .clock = &f->clock });
	return 0;
}

static int teardown(void **state)
{
	__autofree struct fixture *f = *state;

	perfetto_free(f->trace);
	outfile_free(f->file);
	events_free(&f->events);
	machine_free(f->machine);
	writer_free(&f->text);
	return scratch_leave(&f->scratch);
}

static struct event *make_event(struct fixture *f, const char *system, const char *name,
				const char *fields)
{
	__autofree char *text =
		xasprintf("name: %s\nID: %zu\nformat:\n%s\n%s\nprint fmt: \"\"\n", name,
			  f->events.len + 1, FIELD("int common_pid", 4, 4, 1), fields);
	struct event *event = NEW(struct event);

	event->name = xstrdup(name);
	event->full_name = xasprintf("%s:%s", system, name);
	assert_int_equal(
		tep_parse_format(f->machine->tep, &event->format, text, strlen(text), system), 0);
	fields_add_to_scope(event->format, &event->scope);
	vec_push(&f->events, event);
	return event;
}

static void hit(struct fixture *f, struct event *event, int cpu, const u32 *record, size_t size)
{
	struct sample sample = { .event = event, .time_ns = NSEC_PER_SEC };

	sample.cpu = cpu;
	sample.record = record;
	sample.record_size = size;
	perfetto_add_event(f->trace, &sample);
}

/* The words that follow the common fields. */
#define HIT(f, event, cpu, ...) \
	hit(f, event, cpu, (u32[]){ 0, 0, __VA_ARGS__ }, sizeof((u32[]){ 0, 0, __VA_ARGS__ }))

/* What protoc makes of the file, on one line. */
static const char *decode(struct fixture *f)
{
	__cleanup(string_vec_free) string_vec written = {};
	__autofree char *text = NULL;
	struct error err = {};

	assert_int_equal(perfetto_finish(f->trace, 0, &written, &err), 0);
	assert_int_equal(system("protoc --decode=Trace -I\"$SCHEMA\" perfetto.proto <t.pftrace >t"),
			 0);
	text = scratch_read("t", NULL);
	for (const char *at = text; *at; at++)
		if (!isspace((u8)*at))
			writer_char(&f->text, *at);
		else if (!isspace((u8)at[1]))
			writer_char(&f->text, ' ');
	return writer_text(&f->text);
}

static void gpu_memory_keeps_all_64_bits(void **state)
{
	struct fixture *f = *state;
	struct event *event =
		make_event(f, "gpu_mem", "gpu_mem_total",
			   FIELD("uint32_t gpu_id", 8, 4, 0) FIELD("uint32_t pid", 12, 4, 0)
				   FIELD("uint64_t size", 16, 8, 0));

	perfetto_declare(f->trace, &f->events, true);
	HIT(f, event, 0, 2, 812, 5, 1);
	assert_contains(decode(f), "gpu_mem_total { gpu_id: 2 pid: 812 size: 4294967301 }");
}

static void a_hung_task_is_named_even_if_its_record_is_cut(void **state)
{
	struct fixture *f = *state;
	struct event *event =
		make_event(f, "sched", "sched_process_hang",
			   FIELD("__data_loc char[] comm", 8, 4, 0) FIELD("pid_t pid", 12, 4, 1));

	perfetto_declare(f->trace, &f->events, true);
	HIT(f, event, 0, 100 << 16 | 16, 812, 0x61616161);
	assert_contains(decode(f), "sched_process_hang { comm: \"aaaa\" pid: 812 }");
}

static void a_record_that_lacks_a_field_is_generic(void **state)
{
	struct fixture *f = *state;
	struct event *event =
		make_event(f, "gpu_mem", "gpu_mem_total", FIELD("int gpu_id", 8, 4, 1));

	perfetto_declare(f->trace, &f->events, true);
	HIT(f, event, 0, -3);
	assert_contains(decode(f), "generic { event_name: \"gpu_mem_total\" "
				   "field { name: \"gpu_id\" int_value: -3 } }");
}

static void an_ipi_beyond_the_mask_is_generic(void **state)
{
	struct fixture *f = *state;
	struct event *one =
		make_event(f, "ipi", "ipi_send_cpu",
			   FIELD("unsigned int cpu", 8, 4, 0) FIELD("void * callback", 12, 8, 0));
	struct event *many = make_event(f, "ipi", "ipi_raise",
					FIELD("__data_loc unsigned long[] target_cpus", 8, 4, 0));
	const char *text;

	perfetto_declare(f->trace, &f->events, true);
	HIT(f, one, 0, 31, 0, 0);
	HIT(f, one, 0, 32, 0, 0);
	HIT(f, many, 0, 8 << 16 | 12, 6, 0);
	HIT(f, many, 0, 8 << 16 | 12, 6, 1);
	text = decode(f);
	assert_contains(text, "ipi_raise { target_cpus: 2147483648 reason: \"reschedule\" }");
	assert_contains(text, "field { name: \"cpu\" uint_value: 32 }");
	assert_contains(text, "ipi_raise { target_cpus: 6 }");
	assert_contains(text, "field { name: \"target_cpus\" str_value: \"4294967302\" }");
}

static void each_dispatch_queue_has_two_counters(void **state)
{
	struct fixture *f = *state;
	const char *text;

	bpf_dsq_export(f->trace, &(struct dsq_record){ 1000, 7, 2500, 3 });
	bpf_dsq_export(f->trace, &(struct dsq_record){ 2000, UINT64_MAX, 90, 0 });
	bpf_dsq_export(f->trace, &(struct dsq_record){ 3000, 7, 40, 9 });
	text = decode(f);
	assert_contains(text, "uuid: 1 name: \"DSQ 7 latency ns\" counter { unit: 1 }");
	assert_contains(text, "uuid: 2 name: \"DSQ 7 nr_queued\" counter { unit: 2 }");
	assert_contains(text, "uuid: 3 name: \"DSQ 18446744073709551615 latency ns\"");
	assert_null(strstr(text, "uuid: 5"));
	assert_contains(text, "type: 4 track_uuid: 1 counter_value: 2500 }");
	assert_contains(text, "type: 4 track_uuid: 3 counter_value: 90 }");
	assert_contains(text, "type: 4 track_uuid: 2 counter_value: 9 }");
	assert_true(strstr(text, "nr_queued") < strstr(text, "track_event"));
}

static void what_does_not_fit_is_counted(void **state)
{
	__cleanup(string_vec_free) string_vec gaps = {};
	static const int cpus[] = { PERFETTO_MAX_CPUS, UINT16_MAX + 1, INT32_MAX, -1 };
	struct fixture *f = *state;
	struct event *event = make_event(f, "s", "e", FIELD("int n", 8, 4, 1));

	for (u64 queue = 0; queue < PERFETTO_MAX_QUEUES + 5; queue++)
		perfetto_add_dispatch(f->trace, 1000, queue, 1, 1);
	for (size_t i = 0; i < ARRAY_SIZE(cpus); i++) {
		HIT(f, event, cpus[i], 1);
		perfetto_add_stack(f->trace, &(struct profile_sample){ .cpu = cpus[i] });
		perfetto_add_loss(f->trace, &(struct loss){ .cpu = cpus[i] }, 1);
	}
	HIT(f, event, PERFETTO_MAX_CPUS - 1, 1);
	perfetto_gaps(f->trace, &gaps);
	assert_int_equal(gaps.len, 2);
	assert_contains(gaps.at[0], "8 events were left out");
	assert_contains(gaps.at[1], "5 dispatches were left out");
}

static void an_offline_cpu_has_no_times_and_a_frequency_of_0(void **state)
{
	__cleanup(load_free) struct load load = {};
	struct fixture *f = *state;
	const char *text;

	assert_int_equal(system("mkdir -p proc sys/devices/system/cpu/cpu0/cpufreq "
				"sys/devices/system/cpu/cpu2/cpufreq"),
			 0);
	scratch_write("sys/devices/system/cpu/cpu0/cpufreq/scaling_cur_freq", "800000\n");
	scratch_write("sys/devices/system/cpu/cpu2/cpufreq/scaling_cur_freq", "3100000\n");
	scratch_write("proc/stat", "cpu  9 9 9 9 9 9 9 9\ncpu0 0 0 0 0 0 0 0 0\n"
				   "cpu2 1 2 3 4 5 6 7 8\nintr 5\n");
	scratch_write("proc/meminfo", "MemTotal: 800 kB\nMemFree: 200 kB\nSwapTotal: 50 kB\n"
				      "SwapFree: 40 kB\n");
	load_read(&load, ".");
	perfetto_add_load(f->trace, 1000, &load);
	assert_int_equal(system("rm -r proc sys"), 0);
	text = decode(f);
	assert_contains(text, "meminfo { key: 2 value: 200 } meminfo { key: 16 value: 40 } "
			      "cpu_stat { cpu_id: 0 ");
	assert_contains(text, "cpu_id: 2 user_ns: 10000000 user_nice_ns: 20000000 "
			      "system_mode_ns: 30000000 idle_ns: 40000000 io_wait_ns: 50000000 "
			      "irq_ns: 60000000 softirq_ns: 70000000 } "
			      "cpufreq_khz: 800000 cpufreq_khz: 0 cpufreq_khz: 3100000 }");
	assert_contains(text, "track_uuid: 1 double_counter_value: 25 }");
	assert_contains(text, "track_uuid: 2 double_counter_value: 80 }");
}

/* Entries, exits and losses at random, over several bundles. */
static void only_whole_interrupts_are_written(void **state)
{
	struct fixture *f = *state;
	struct event *halves[] = {
		make_event(f, "irq", "softirq_entry", FIELD("unsigned int vec", 8, 4, 0)),
		make_event(f, "irq", "softirq_exit", FIELD("unsigned int vec", 8, 4, 0)),
	};
	__autovec VEC(u32) expected = {};
	u32 entered = 0;
	const char *at;
	u64 seed = 1;

	perfetto_declare(f->trace, &f->events, true);
	for (u32 number = 1; number < 30000; number++) {
		bool leaves = random_below(&seed, 2);

		if (!random_below(&seed, 10000)) {
			perfetto_add_loss(f->trace, &(struct loss){}, 0);
			entered = 0;
		}
		HIT(f, halves[leaves], 0, number);
		if (leaves && entered) {
			vec_push(&expected, entered);
			vec_push(&expected, number);
		}
		entered = leaves ? 0 : number;
	}
	at = decode(f);
	vec_for_each(number, &expected) {
		at = memmem(at, f->text.buf + f->text.len - at, "vec: ", strlen("vec: "));
		assert_non_null(at);
		at += strlen("vec: ");
		assert_int_equal(strtoul(at, NULL, 10), *number);
	}
	assert_null(strstr(at, "vec: "));
}

static void a_message_of_any_length_gets_its_prefix(void **state)
{
	static const size_t lengths[] = { 0, 1, 127, 128, 16383, 16384, 2097151, 2097152 };
	u64 seed = 2;

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		__cleanup(writer_free) struct writer patched = {}, direct = {};
		size_t start = wire_begin(&patched, 542);

		for (size_t n = 0; n < lengths[i]; n++)
			writer_char(&patched, (char)random_next(&seed));
		wire_bytes(&direct, 542, patched.buf + start, lengths[i]);
		wire_end(&patched, start);
		assert_int_equal(patched.len, direct.len);
		assert_memory_equal(patched.buf, direct.buf, direct.len);
	}
}

/* Before any test leaves the top of the checkout. */
static int find_schema(void **state)
{
	__autofree char *directory = realpath("tests/cli", NULL);

	return directory ? setenv("SCHEMA", directory, true) : -errno;
}

#define trace_test(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		trace_test(gpu_memory_keeps_all_64_bits),
		trace_test(a_hung_task_is_named_even_if_its_record_is_cut),
		trace_test(a_record_that_lacks_a_field_is_generic),
		trace_test(an_ipi_beyond_the_mask_is_generic),
		trace_test(each_dispatch_queue_has_two_counters),
		trace_test(what_does_not_fit_is_counted),
		trace_test(an_offline_cpu_has_no_times_and_a_frequency_of_0),
		trace_test(only_whole_interrupts_are_written),
		cmocka_unit_test(a_message_of_any_length_gets_its_prefix),
	};

	return cmocka_run_group_tests(tests, find_schema, NULL);
}
