// SPDX-License-Identifier: GPL-2.0-only
/*
 * Kernel filters against the kernel. One perf event records this thread's hits of a tracepoint,
 * while many others count them, each through a filter of its own.
 */
#include <event-parse.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include "event/event.h"
#include "event/machine.h"
#include "expr/expr.h"
#include "expr_fixture.h"
#include "target/comms.h"

#define NR_FILTERS 400
#define NR_HITS 40
#define RING_PAGES 8

struct subject {
	const char *event;
	const char *numbers[8], *texts[4];
	void (*hit)(u64 *seed);
	const char *comm_field; /* holds the name that the task has as the event fires */
};

struct counter {
	struct expr *filter;
	int fd;
};

typedef VEC(struct counter) counter_vec;

struct raw_sample {
	struct perf_event_header header;
	u32 size;
	char record[];
};

static int open_event(const struct event *event, u64 sample_period)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_TRACEPOINT,
		.size = sizeof(attr),
		.config = event->format->id,
		.sample_period = sample_period,
		.sample_type = PERF_SAMPLE_RAW,
		.inherit = true,
	};
	int fd = syscall(SYS_perf_event_open, &attr, 0, sched_getcpu(), -1, PERF_FLAG_FD_CLOEXEC);

	assert_true(fd >= 0);
	return fd;
}

static void add_counter(counter_vec *counters, const struct event *event, const char *text)
{
	struct counter counter = { .fd = open_event(event, 0) };
	__autoerror struct error err = {};
	int r = expr_compile_ftrace(&event->scope, text, &counter.filter, &err);
	bool accepted = !ioctl(counter.fd, PERF_EVENT_IOC_SET_FILTER,
			       r < 0 ? text : expr_kernel_text(counter.filter));

	if (accepted ? r < 0 && !strstr(err.text, "wider than") : r == 0)
		fail_msg("the kernel %s %s", accepted ? "accepts" : "refuses", text);
	if (r == 0)
		vec_push(counters, counter);
	else
		close(counter.fd);
}

static u64 count_matches(const struct subject *subject, const struct event *event,
			 const struct perf_event_mmap_page *ring, struct expr *filter)
{
	const char *at = (const char *)ring + ring->data_offset, *end = at + ring->data_head;
	const struct tep_format_field *comm =
		subject->comm_field ? tep_find_field(event->format, subject->comm_field) : NULL;
	u64 matches = 0, hits = 0;

	for (const struct raw_sample *sample; at < end; at += sample->header.size, hits++) {
		struct expr_input input = { .cpu = sched_getcpu(), .tid = gettid() };
		struct expr_value value;

		sample = (const void *)at;
		input.record = sample->record;
		input.record_size = sample->size;
		if (comm)
			comms_set(event->scope.env->comms, input.tid,
				  sample->record + comm->offset);
		assert_int_equal(expr_eval(filter, &input, &value), 0);
		matches += value.number != 0;
	}
	assert_int_equal(hits, NR_HITS);
	return matches;
}

/* In Linux 6.1, [!a] takes the final NUL for a character, and the match reads on past it. */
static bool class_matches_nul(void)
{
	struct utsname system;

	uname(&system);
	return strverscmp(system.release, "6.12") < 0;
}

static void compare_filters(const struct subject *subject, const struct event *event, u64 *seed)
{
	size_t ring_bytes = (1 + RING_PAGES) * getpagesize(), nr_selective = 0;
	__autoclose int recorder = open_event(event, 1);
	void *ring = mmap(NULL, ring_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, recorder, 0);
	__autovec counter_vec counters = {};

	assert_true(ring != MAP_FAILED);
	for (int i = 0; i < NR_FILTERS; i++) {
		__cleanup(writer_free) struct writer text = {};

		generate_filter(seed, &text, subject->numbers, subject->texts, i % 4 ? 0 : 2);
		if (!strstr(writer_text(&text), "[!") || !class_matches_nul())
			add_counter(&counters, event, writer_text(&text));
	}
	for (int i = 0; i < NR_HITS; i++)
		subject->hit(seed);

	vec_for_each(counter, &counters) {
		u64 ours = count_matches(subject, event, ring, counter->filter), theirs;

		assert_int_equal(read(counter->fd, &theirs, sizeof(theirs)), sizeof(theirs));
		if (ours != theirs)
			fail_msg("%s passes %lu hits, and in the kernel %lu",
				 expr_text(counter->filter), ours, theirs);
		nr_selective += ours > 0 && ours < NR_HITS;
		expr_free(counter->filter);
		close(counter->fd);
	}
	assert_true(nr_selective > NR_FILTERS / 20);
	munmap(ring, ring_bytes);
}

static void compare_with_kernel(struct fixture *fixture, const struct subject *subject)
{
	struct event_parser parser = {};
	__autoerror struct error err = {};
	event_vec events = {};
	cpu_set_t here = {};

	skip_if_emulated("perf_event_open");
	if (geteuid()) {
		print_message("tracepoints need root\n");
		skip();
	}
	/* Only an event that is bound to a CPU can have both a ring and heirs. */
	CPU_SET(sched_getcpu(), &here);
	assert_int_equal(sched_setaffinity(0, sizeof(here), &here), 0);
	parser.machine = machine_new(&fixture->out);
	if (events_parse(&parser, subject->event, 0, &events, &err) < 0)
		fail_msg("%s", err.text);
	compare_filters(subject, events.at[0], &fixture->seed);
	events_free(&events);
	machine_free(parser.machine);
}

static void rename_self(u64 *seed)
{
	__cleanup(writer_free) struct writer name = {};

	generate_word(seed, &name, COMM_BYTES - 1);
	prctl(PR_SET_NAME, writer_text(&name));
}

/* SIGURG is ignored unless it is asked for. */
static void signal_self(u64 *seed)
{
	siginfo_t info = { .si_errno = generate_integer(seed), .si_code = SI_QUEUE };

	rename_self(seed);
	assert_int_equal(syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), SIGURG, &info), 0);
}

static void seek_nowhere(u64 *seed)
{
	u64 offset = generate_integer(seed);

	syscall(SYS_lseek, -1L, offset, generate_integer(seed));
}

static void run_under_some_name(u64 *seed)
{
	char directory[] = "/tmp/kscope-expr-XXXXXX";
	__cleanup(writer_free) struct writer name = {};
	__autoclose int fd = open(mkdtemp(directory), O_DIRECTORY | O_CLOEXEC);
	posix_spawn_file_actions_t actions;
	pid_t pid;

	while (!name.len)
		generate_word(seed, &name, 100);
	assert_int_equal(symlinkat("/bin/true", fd, writer_text(&name)), 0);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addfchdir_np(&actions, fd);
	assert_int_equal(
		posix_spawn(&pid, name.buf, &actions, NULL, (char *[]){ "true", NULL }, NULL), 0);
	waitpid(pid, NULL, 0);
	posix_spawn_file_actions_destroy(&actions);
	unlinkat(fd, name.buf, 0);
	rmdir(directory);
}

static void signed_fields_mean_what_they_do_in_the_kernel(void **state)
{
	compare_with_kernel(*state, &(struct subject){ "signal:signal_generate",
						       { "errno", "errno", "errno", "code", "cpu",
							 "common_type" },
						       { "comm" },
						       signal_self });
}

static void unsigned_fields_mean_what_they_do_in_the_kernel(void **state)
{
	compare_with_kernel(*state, &(struct subject){ "syscalls:sys_enter_lseek",
						       { "offset", "whence", "fd", "CPU" },
						       { "__syscall_nr" },
						       seek_nowhere });
}

static void arrays_and_the_tasks_name_match_as_in_the_kernel(void **state)
{
	compare_with_kernel(*state, &(struct subject){ "task:task_rename",
						       { "oom_score_adj" },
						       { "oldcomm", "comm", "COMM" },
						       rename_self,
						       "oldcomm" });
}

static void dynamic_strings_match_as_in_the_kernel(void **state)
{
	compare_with_kernel(*state, &(struct subject){ "sched:sched_process_exec",
						       { "pid", "filename_len", "_cpu" },
						       { "filename" },
						       run_under_some_name });
}

static void other_dialects_and_kernel_features_are_told_apart(void **state)
{
	static const struct {
		const char *text;
		int result;
	} cases[] = {
		{ "ubig.function == schedule", -EOPNOTSUPP },
		{ "ubig.ustring ~ \"/etc/*\"", -EOPNOTSUPP },
		{ "ubig == \"text\"", -EOPNOTSUPP },
		{ "pid > 0 && cpu & CPUS{1-3}", -EOPNOTSUPP },
		{ "args == 1", -EOPNOTSUPP },
		{ "pid", -EINVAL },
		{ "1 == pid", -EINVAL },
		{ "pid == flags", -EINVAL },
		{ "pid == 1 + 1", -EINVAL },
		{ "pid & 1 == 1", -EINVAL },
		{ "pid == 1u", -EINVAL },
		{ "pid == -", -EINVAL },
		{ "pid == 0x100000001", -EINVAL },
		{ "flags == -1", -EINVAL },
		{ "(pid == 1", -EINVAL },
		{ "pid == 1 &&", -EINVAL },
	};
	struct fixture *fixture = *state;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		__autoerror struct error err = {};
		struct expr *expr;

		assert_int_equal(expr_compile_ftrace(&fixture->scope, cases[i].text, &expr, &err),
				 cases[i].result);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		fixture_test(signed_fields_mean_what_they_do_in_the_kernel),
		fixture_test(unsigned_fields_mean_what_they_do_in_the_kernel),
		fixture_test(arrays_and_the_tasks_name_match_as_in_the_kernel),
		fixture_test(dynamic_strings_match_as_in_the_kernel),
		fixture_test(other_dialects_and_kernel_features_are_told_apart),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
