// SPDX-License-Identifier: GPL-2.0-only
#include "event/sleeper.h"

#include <kscope/sampling.h>
#include "arch/unwind.h"
#include "unwind/unwind.h"
#include "target/proc.h"
#include "stack/stacks.h"

#define COPY_BYTES (128 * 1024UL)

stack_id sleeper_stack(struct machine *machine, const struct sleeper_state *state)
{
	u64 registers[ARCH_NR_REGISTERS] = {}, user[STACK_MAX_FRAMES / 2];
	__autofree char *copy = xreallocarray(NULL, COPY_BYTES, 1);
	ssize_t size = proc_read_memory(state->thread.tid, state->sp, copy, COPY_BYTES);
	struct raw_stack raw;
	size_t nr_user = 0;
	bool whole = true;

	registers[arch_sample_index[ARCH_RA]] = state->link;
	registers[arch_sample_index[ARCH_PC]] = state->pc;
	registers[arch_sample_index[ARCH_SP]] = state->sp;
	registers[arch_sample_index[ARCH_FP]] = state->fp;
	raw_stack_init(&raw, spaces_find(machine->spaces, state->thread.pid));
	if (size > 0)
		nr_user = unwind(machine->unwinder,
				 &(struct unwind_input){ raw.space, registers, copy, size }, user,
				 ARRAY_SIZE(user), &whole);
	raw.cut = whole ? CUT_NONE : unwinder_last_end(machine->unwinder).cut;
	raw_stack_add_calls(&raw, RAW_KERNEL, state->kernel, state->nr_kernel);
	raw_stack_add_calls(&raw, RAW_NATIVE, user, nr_user);
	return raw.len ? stacks_intern(machine->stacks, &raw) : NO_STACK;
}

/* Takes the last number off @text; 0 if there is none. */
static u64 take_last(char *text)
{
	char *space = strrchr(text, ' ');

	if (!space)
		return 0;
	*space = '\0';
	return strtoull(space + 1, NULL, 16);
}

stack_id sleeper_stack_from_proc(struct machine *machine, struct thread thread)
{
	struct sleeper_state state = { thread };
	char text[256];

	/* It is "running", or ends in the stack pointer and the instruction. */
	proc_read(thread.tid, "syscall", text, sizeof(text));
	state.pc = take_last(text);
	state.sp = take_last(text);
	return state.sp ? sleeper_stack(machine, &state) : NO_STACK;
}
