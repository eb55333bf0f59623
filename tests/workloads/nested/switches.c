// SPDX-License-Identifier: GPL-2.0-only
/* Steps that go on in a signal handler or on another stack. NUMBER says where that stack is. */
#include "nested.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>

#define STACK_BYTES (96 << 10)

enum place { MAPPED, HEAP, SECOND_MAPPED, NR_PLACES };

static char *stacks[NR_PLACES];
static volatile sig_atomic_t handled;

static void handle(int number)
{
	trampoline = __builtin_return_address(0);
	NEXT();
	handled = true;
}

/* Mapped this early, a stack lies above those of all threads but the first. */
__attribute__((constructor)) static void prepare(void)
{
	struct sigaction action = { .sa_handler = handle, .sa_flags = SA_ONSTACK | SA_NODEFER };

	for (int place = 0; place < NR_PLACES; place++)
		stacks[place] = place == HEAP ? malloc(STACK_BYTES) :
						mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE,
						     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	sigaction(SIGUSR1, &action, NULL);
	sigaction(SIGALRM, &action, NULL);
}

STEP(signalled)
{
	raise(SIGUSR1);
}

STEP(idle_call)
{
	char room[40];

	ESCAPE(room);
}

/* The signal comes at any instruction of the loop. */
STEP(interrupted)
{
	handled = false;
	setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 100 }, NULL);
	while (!handled)
		idle_call();
}

static void with_signal_stack(char *stack, size_t size)
{
	CHECK(!sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = size }, NULL));
	NEXT();
	CHECK(!sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, NULL));
}

/* A later signal is handled on another stack. */
STEP(signal_stack)
{
	with_signal_stack(stacks[NUMBER], STACK_BYTES);
}

/* That stack is part of the thread's own, above the code that the signal interrupts. */
STEP(local_signal_stack)
{
	char stack[STACK_BYTES];

	with_signal_stack(stack, sizeof(stack));
}

static void begin_coroutine(void)
{
	outermost = coroutine_exit = __builtin_return_address(0);
	NEXT();
	outermost = NULL;
}

STEP(coroutine)
{
	ucontext_t here, there;

	CHECK(!getcontext(&there));
	there.uc_stack = (stack_t){ .ss_sp = stacks[NUMBER], .ss_size = STACK_BYTES };
	there.uc_link = &here;
	makecontext(&there, begin_coroutine, 0);
	CHECK(!swapcontext(&here, &there));
}

void call_on_stack(void (*function)(void), char *top);
/* Its CFI leads back to the first stack through the frame pointer. */
__asm__(".pushsection .text\n"
	".globl call_on_stack\n"
	".type call_on_stack, @function\n"
	"call_on_stack:\n"
	"	.cfi_startproc\n"
	"	push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16\n"
	"	mov %rsp, %rbp; .cfi_def_cfa_register %rbp\n"
	"	mov %rsi, %rsp; call *%rdi\n"
	"	leave; .cfi_def_cfa %rsp, 8\n"
	"	ret\n"
	"	.cfi_endproc\n"
	".size call_on_stack, . - call_on_stack\n"
	".popsection");

STEP(switched)
{
	char *top = stacks[NUMBER] + STACK_BYTES;

	call_on_stack((next_step++)->run, top);
}
