// SPDX-License-Identifier: GPL-2.0-only
#include "workshop.h"

#include "runtime/python/python.h"
#include "stack/stacks.h"

#define PID ABSENT_PID

static void call(struct workshop *w, pid_t pid, pid_t tid, const char *function)
{
	python_call(spaces_find(w->spaces, pid), tid,
		    stacks_script_frame(w->stacks, function, "app.py", 1));
}

static const char *frames_of(struct workshop *w, pid_t pid, pid_t tid)
{
	struct raw_stack raw;

	raw_stack_init(&raw, spaces_find(w->spaces, pid));
	runtimes_add_frames(raw.space, tid, &raw);
	return names_of(w, stacks_intern(w->stacks, &raw));
}

static void a_runtime_follows_its_process_through_fork_exec_and_exit(void **state)
{
	const struct thread worker = { PID, PID + 1 }, child = { PID + 2, PID + 2 };
	struct workshop *w = *state;

	call(w, PID, PID, "main");
	call(w, PID, worker.tid, "run");
	call(w, PID, worker.tid, "spawn");
	spaces_fork(w->spaces, worker, child);
	spaces_fork(w->spaces, worker, (struct thread){ PID, PID + 3 });
	python_return(spaces_find(w->spaces, PID), worker.tid);
	assert_string_equal(frames_of(w, PID, worker.tid), "run");
	assert_string_equal(frames_of(w, child.pid, child.tid), "spawn;run");
	assert_string_equal(frames_of(w, PID, PID + 3), "");

	spaces_exec(w->spaces, child.pid);
	assert_string_equal(frames_of(w, child.pid, child.tid), "");
	spaces_exit(w->spaces, PID, worker.tid);
	assert_string_equal(frames_of(w, PID, worker.tid), "");
	assert_string_equal(frames_of(w, PID, PID), "main");
	spaces_lose(w->spaces);
	assert_string_equal(frames_of(w, PID, PID), "");
}

static void a_space_attaches_only_where_it_is_mapped(void **state)
{
	struct workshop *w = *state;
	struct generated_code code;

	build_library(w, "libjvm.so", "inner", "");
	build_library(w, "libother.so", "inner", "");
	load(w, PID, "libjvm.so");
	load(w, PID + 1, "libother.so");
	spaces_fork(w->spaces, (struct thread){ PID, PID }, (struct thread){ PID + 2, PID + 2 });
	assert_int_equal(runtimes_describe_code(spaces_find(w->spaces, PID + 1), 1).cut, CUT_NONE);

	/* No such process answers. */
	code = runtimes_describe_code(spaces_find(w->spaces, PID + 2), 1);
	assert_int_equal(code.cut, CUT_JAVA_UNREAD);
	assert_true(code.has_frame_at_calls);
	spaces_exec(w->spaces, PID + 2);
	assert_int_equal(runtimes_describe_code(spaces_find(w->spaces, PID + 2), 1).cut, CUT_NONE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		workshop_test(a_runtime_follows_its_process_through_fork_exec_and_exit),
		workshop_test(a_space_attaches_only_where_it_is_mapped),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
