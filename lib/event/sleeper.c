// SPDX-License-Identifier: GPL-2.0-only
#include "event/sleeper.h"

#include <kscope/sampling.h>
#include "arch/unwind.h"
#include "unwind/unwind.h"
#include "target/proc.h"
#include "stack/stacks.h"

/* Most stacks fit in one, and each read is an errand. */
#define WINDOW_BYTES (32 * 1024UL)

/* Only what the walk asks for is read, so a stack may be of any size, and in several places. */
struct window {
	struct unwind_memory memory;
	pid_t tid;
	u64 address;
	size_t size;
	char bytes[WINDOW_BYTES];
};

static bool has_word(const struct window *window, u64 address)
{
	return window->size >= sizeof(u64) &&
	       address - window->address <= window->size - sizeof(u64);
}

static bool read_word(struct unwind_memory *memory, u64 address, u64 *value)
{
	struct window *window = container_of(memory, struct window, memory);

	if (!has_word(window, address)) {
		ssize_t size;

		/* A frame's saved registers are read downwards. */
		window->address = address & -4096ULL;
		size = proc_read_memory(window->tid, window->address, window->bytes, WINDOW_BYTES);
		window->size = MAX(size, 0);
	}
	if (!has_word(window, address))
		return false;
	memcpy(value, window->bytes + (address - window->address), sizeof(*value));
	return true;
}

static enum cut_cause explain(struct unwind_memory *memory, u64 address)
{
	return CUT_NONE;
}

stack_id sleeper_stack(struct machine *machine, const struct sleeper_state *state)
{
	u64 registers[ARCH_NR_REGISTERS] = {}, user[STACK_MAX_FRAMES], word;
	__autofree struct window *window = NEW(struct window);
	struct raw_stack raw;
	size_t nr_user = 0;

	window->memory = (struct unwind_memory){ read_word, explain };
	window->tid = state->thread.tid;
	registers[arch_sample_index[ARCH_RA]] = state->link;
	registers[arch_sample_index[ARCH_PC]] = state->pc;
	registers[arch_sample_index[ARCH_SP]] = state->sp;
	registers[arch_sample_index[ARCH_FP]] = state->fp;
	raw_stack_init(&raw, spaces_find(machine->spaces, state->thread.pid));
	if (state->sp && read_word(&window->memory, state->sp, &word))
		nr_user = unwind_process(
			machine->unwinder, machine->spaces, state->thread.pid,
			&(struct unwind_input){ raw.space, registers, .more = &window->memory },
			user, ARRAY_SIZE(user), &raw.cut);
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

long sleeper_count_waits(pid_t tid)
{
	return proc_status(tid, "voluntary_ctxt_switches");
}

stack_id sleeper_stack_from_proc(struct machine *machine, struct thread thread, long nr_waits)
{
	struct sleeper_state state = { thread };
	char text[256];
	stack_id stack;

	/* It is "running", or ends in the stack pointer and the instruction. */
	proc_read(thread.tid, "syscall", text, sizeof(text));
	state.pc = take_last(text);
	state.sp = take_last(text);
	stack = state.sp ? sleeper_stack(machine, &state) : NO_STACK;
	/* If it has run meanwhile, the stack is that of another wait. */
	if (stack && (proc_state(thread.tid) == 'R' || sleeper_count_waits(thread.tid) != nr_waits))
		return NO_STACK;
	return stack;
}
