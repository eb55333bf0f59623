// SPDX-License-Identifier: GPL-2.0-only
/* Single-steps a program, notes each call and return, and unwinds at every instruction. */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "stack/spaces.h"
#include "stack_samples.h"
#include "unit.h"

#ifdef __x86_64__

#define LONGEST_INSTRUCTION 15

struct call {
	u64 resumes_at, sp;
	bool uncalled; /* a signal's trampoline, or what it interrupted */
};

struct tracee {
	pid_t pid;
	int memory;
	struct user_regs_struct regs;
	u64 stack[STACK_COPY_BYTES / sizeof(u64)];
	size_t stack_bytes;
	VEC(struct call) calls;
	bool started_up;
	struct spaces *spaces;
	struct unwinder *unwinder;
};

static void read_state(struct tracee *tracee)
{
	assert_int_equal(ptrace(PTRACE_GETREGS, tracee->pid, NULL, &tracee->regs), 0);
	tracee->stack_bytes =
		pread(tracee->memory, tracee->stack, sizeof(tracee->stack), tracee->regs.rsp);
	assert_in_range(tracee->stack_bytes, sizeof(u64), sizeof(tracee->stack));
}

static void start(struct tracee *tracee, const char *program)
{
	__autofree char *memory = NULL;
	int status;

	*tracee = (struct tracee){ fork(), .spaces = spaces_new(NULL), .unwinder = unwinder_new() };
	if (!tracee->pid) {
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		execle(program, program, "steps", NULL, (char *[]){ NULL });
		_exit(127);
	}
	assert_int_equal(waitpid(tracee->pid, &status, 0), tracee->pid);
	assert_true(WIFSTOPPED(status));
	ptrace(PTRACE_SETOPTIONS, tracee->pid, NULL, PTRACE_O_EXITKILL);
	memory = xasprintf("/proc/%d/mem", tracee->pid);
	tracee->memory = open(memory, O_RDONLY | O_CLOEXEC);
	read_state(tracee);
}

static void finish(struct tracee *tracee)
{
	close(tracee->memory);
	vec_free(&tracee->calls);
	unwinder_free(tracee->unwinder);
	spaces_free(tracee->spaces);
}

/* The signal that stopped it, or 0 once it has exited. */
static int single_step(struct tracee *tracee, long signal)
{
	int status;

	assert_int_equal(ptrace(PTRACE_SINGLESTEP, tracee->pid, NULL, signal), 0);
	assert_int_equal(waitpid(tracee->pid, &status, 0), tracee->pid);
	if (!WIFSTOPPED(status)) {
		assert_int_equal(status, 0);
		return 0;
	}
	read_state(tracee);
	return WSTOPSIG(status);
}

static bool advance(struct tracee *tracee)
{
	const struct user_regs_struct before = tracee->regs, *now = &tracee->regs;
	int signal = single_step(tracee, 0);
	size_t depth = tracee->calls.len;

	if (signal == SIGURG) {
		tracee->started_up = true;
	} else if (signal == SIGUSR1) {
		vec_push(&tracee->calls, ((struct call){ now->rip, now->rsp, true }));
		single_step(tracee, signal);
		vec_push(&tracee->calls, ((struct call){ tracee->stack[0], now->rsp + 8, true }));
	} else if (now->rsp == before.rsp - 8 && tracee->stack[0] != now->rip &&
		   tracee->stack[0] - before.rip - 1 < LONGEST_INSTRUCTION &&
		   now->rip - before.rip > tracee->stack[0] - before.rip) {
		vec_push(&tracee->calls, ((struct call){ tracee->stack[0], before.rsp }));
	} else if (depth && tracee->calls.at[depth - 1].resumes_at == now->rip &&
		   tracee->calls.at[depth - 1].sp == now->rsp) {
		tracee->calls.len--;
	}
	if (signal && (s64)now->orig_rax >= 0)
		spaces_load(tracee->spaces, tracee->pid);
	return signal;
}

static struct backtrace true_backtrace(const struct tracee *tracee)
{
	struct backtrace trace = { { tracee->regs.rip }, 1, true };

	for (size_t i = tracee->calls.len; i--;)
		trace.addresses[trace.len++] =
			tracee->calls.at[i].resumes_at + tracee->calls.at[i].uncalled;
	return trace;
}

static struct backtrace unwound_backtrace(struct tracee *tracee)
{
	const struct user_regs_struct *r = &tracee->regs;
	/* In the order of enum perf_event_x86_regs. */
	const u64 registers[] = { r->rax, r->rbx, r->rcx, r->rdx, r->rsi, r->rdi,
				  r->rbp, r->rsp, r->rip, r->r8,  r->r9,  r->r10,
				  r->r11, r->r12, r->r13, r->r14, r->r15 };

	return backtrace_of(tracee->unwinder,
			    &(struct unwind_input){ spaces_find(tracee->spaces, tracee->pid),
						    registers, tracee->stack,
						    tracee->stack_bytes });
}

static void every_instruction_has_its_true_stack(void **state)
{
	__cleanup(finish) struct tracee tracee;
	size_t nr_steps[2] = {}, nr_wrong[2] = {};

	start(&tracee, *state);
	do {
		struct backtrace expected = true_backtrace(&tracee);
		struct backtrace found = unwound_backtrace(&tracee);
		struct space *space = spaces_find(tracee.spaces, tracee.pid);

		nr_steps[tracee.started_up]++;
		if (backtraces_equal(&found, &expected))
			continue;
		nr_wrong[tracee.started_up]++;
		if (tracee.started_up && nr_wrong[true] == 1) {
			backtrace_print("found", space, &found);
			backtrace_print("expected", space, &expected);
		}
	} while (advance(&tracee));

	assert_in_range(nr_steps[true], 1000, SIZE_MAX);
	assert_int_equal(nr_wrong[true], 0);
	/* This has all of the dynamic loader, but also _init() and its like, which have no CFI. */
	assert_in_range(nr_wrong[false], 0, 50);
}

#else

static void every_instruction_has_its_true_stack(void **state)
{
	print_message("this test follows calls only on x86-64\n");
	skip();
}

#endif

#define BUILD(suffix)                                                    \
	{                                                                \
		"every_instruction_has_its_true_stack: frames" suffix,   \
			every_instruction_has_its_true_stack,            \
			.initial_state = "build/workloads/frames" suffix \
	}

int main(void)
{
	const struct CMUnitTest tests[] = {
		BUILD(""),	BUILD("-static"),      BUILD("-lld"),
		BUILD("-gold"), BUILD("-debug-frame"), BUILD("-no-cfi"),
		BUILD("-bare"), BUILD("-musl"),
	};
	cpu_set_t cpus = {};

	/* A step is then a context switch, not two wake-ups of idle CPUs. */
	CPU_SET(sched_getcpu(), &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
