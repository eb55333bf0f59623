// SPDX-License-Identifier: GPL-2.0-only
/* The unwinder on this program's own stack, against glibc's. It needs no perf event. */
#include <dlfcn.h>
#include <signal.h>

#include "arch/unwind.h"
#include "stack/spaces.h"
#include "stack_samples.h"
#include "unit.h"

/* Signal handlers take no argument. */
static struct {
	const char *stack_end;
	struct backtrace ours;
	void *theirs[MAX_FRAMES];
	size_t nr_theirs;
} found;

#ifdef __aarch64__
#define SA_RESTORER 0x04000000

/* As in the vDSO, which qemu-user lacks. */
void trampoline(void);
__asm__(".pushsection .text; .globl trampoline; nop; trampoline: mov x8, #139; svc #0; .popsection");
#endif

static void unwind_interrupted(int signal, siginfo_t *info, void *context)
{
	const char *frame = MIN((char *)info, (char *)context);
	struct spaces *spaces = spaces_new(NULL);
	struct unwinder *unwinder = unwinder_new();
	/* libunwind has a function of that name too. */
	int (*backtrace)(void **, int) =
		dlsym(dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD), "backtrace");
	u64 registers[ARCH_NR_REGISTERS];
	const char *sp;

	for (unsigned int number = 0; number < ARCH_NR_REGISTERS; number++)
		memcpy(&registers[arch_sample_index[number]], frame + arch_signal_offset(number),
		       sizeof(u64));
	memcpy(&sp, &registers[arch_sample_index[ARCH_SP]], sizeof(sp));
	found.ours = backtrace_of(unwinder,
				  &(struct unwind_input){ spaces_find(spaces, getpid()), registers,
							  sp, found.stack_end - sp });
	found.nr_theirs = backtrace(found.theirs, MAX_FRAMES);
	unwinder_free(unwinder);
	spaces_free(spaces);
}

static void interrupt(int signal)
{
	sigaction(SIGUSR2,
		  &(struct sigaction){ .sa_sigaction = unwind_interrupted, .sa_flags = SA_SIGINFO },
		  NULL);
	raise(SIGUSR2);
}

/* Theirs starts in the handler, so the two are laid end to end. */
static void compare(size_t nr_uncalled)
{
	size_t nr_raised = 0;

	assert_true(found.ours.whole);
	assert_in_range(found.ours.len, 6, found.nr_theirs - 2);
	for (size_t i = 0; i < found.ours.len; i++) {
		u64 theirs = (uintptr_t)found.theirs[found.nr_theirs - found.ours.len + i];

		assert_in_range(found.ours.addresses[i], theirs, theirs + 1);
		nr_raised += found.ours.addresses[i] - theirs;
	}
	assert_int_equal(nr_raised, nr_uncalled);
}

static void a_stack_through_libraries_agrees_with_backtrace(void **state)
{
	interrupt(0);
	compare(0);
}

static void a_stack_through_a_signal_frame_agrees_with_backtrace(void **state)
{
	struct sigaction action = { .sa_handler = interrupt };

#ifdef __aarch64__
	if (is_emulated()) {
		action.sa_flags = SA_RESTORER;
		action.sa_restorer = trampoline;
	}
#endif
	sigaction(SIGUSR1, &action, NULL);
	raise(SIGUSR1);
	compare(2);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_stack_through_libraries_agrees_with_backtrace),
		cmocka_unit_test(a_stack_through_a_signal_frame_agrees_with_backtrace),
	};

	found.stack_end = (const char *)argv;
	return cmocka_run_group_tests(tests, NULL, NULL);
}
