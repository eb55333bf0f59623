// SPDX-License-Identifier: GPL-2.0-only
/* Registers, signal frames and frameless code on arm64. */
#include "arch/unwind.h"

#include <signal.h>
#include <ucontext.h>

/* perf, DWARF and the signal context all have x0 to x30, then sp and pc. */
const u64 arch_sample_mask = (1ULL << ARCH_NR_REGISTERS) - 1;

const u8 arch_sample_index[ARCH_NR_REGISTERS] = {
	0,  1,	2,  3,	4,  5,	6,  7,	8,  9,	10, 11, 12, 13, 14, 15, 16,
	17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32,
};

const struct arch_pt_regs arch_pt_regs = {
	.nr_words = 34,
	.index = { 0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16,
		   17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32 },
	.goroutine = 28,
	.mmap_protection = 2,
	.mmap_flags = 3,
	.mode = 33,
	.compat_mask = 0x10,
	.compat_value = 0x10,
	.thread_pointer = "thread.uw.tp_value",
};

size_t arch_signal_offset(unsigned int number)
{
	return sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs) + number * sizeof(u64);
}

#define LOAD_SIGRETURN 0xd2801168 /* mov x8, #__NR_rt_sigreturn */
#define SYSCALL 0xd4000001	  /* svc #0 */
#define PLT_PUSH 0xa9bf7bf0	  /* stp x16, x30, [sp, #-16]! */
#define PLT_LENGTH 4		  /* adrp, ldr, add, br */
#define PLT_JUMP 0xd61f0220	  /* br x17 */

static u32 instruction(const u8 *code, int index)
{
	u32 word;

	memcpy(&word, code + index * (int)sizeof(word), sizeof(word));
	return word;
}

bool arch_is_signal_trampoline(const u8 *code)
{
	for (int start = 0; start >= -2; start--)
		if (instruction(code, start) == LOAD_SIGRETURN &&
		    instruction(code, start + 1) == SYSCALL)
			return true;
	return false;
}

bool arch_is_context_start(const u8 *code)
{
	u32 before = instruction(code, -1);

	/* mov x0, x19; cbnz x0, setcontext. Other code does that after a bl or a blr. */
	return instruction(code, 0) == 0xaa1303e0 &&
	       (instruction(code, 1) & 0xff00001f) == 0xb5000000 && before >> 26 != 0x25 &&
	       before >> 16 != 0xd63f;
}

static bool is_plt_start(u32 word)
{
	return (word & 0x9f00001f) == 0x90000010; /* adrp x16, ... */
}

static bool is_first_or_last(u32 word)
{
	return word == 0xd503245f ||		    /* bti c */
	       word == 0xd503233f ||		    /* paciasp */
	       word == 0xd50323bf ||		    /* autiasp */
	       word == 0xd65f03c0 ||		    /* ret */
	       (word & 0xffc07fff) == 0xa9807bfd || /* stp x29, x30, [sp, #N]! */
	       word == PLT_PUSH;
}

bool arch_frameless_layout(const u8 *code, struct frame_layout *layout)
{
	*layout = (struct frame_layout){};
	for (int start = 0; start > -PLT_LENGTH; start--) {
		if (!is_plt_start(instruction(code, start)) ||
		    instruction(code, start + PLT_LENGTH - 1) != PLT_JUMP)
			continue;
		if (instruction(code, start - 1) == PLT_PUSH)
			layout->size_bytes = 16;
		return true;
	}
	return is_first_or_last(instruction(code, 0));
}

/* The ABI asks every function that calls another to keep a frame pointer. */
enum inferred arch_infer_frame(const struct code_source *source, u64 pc, bool exact,
			       struct frame_layout *layout)
{
	return INFERRED_NOTHING;
}
