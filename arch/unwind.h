/* SPDX-License-Identifier: GPL-2.0-only */
/* What unwinding needs to know of a processor. Registers go by their DWARF numbers. */
#pragma once

#include <kscope/base.h>

#if defined(__x86_64__)

enum { ARCH_FP = 6, ARCH_SP = 7, ARCH_RA = 16, ARCH_PC = 16, ARCH_NR_REGISTERS };

/* Whether the saved frame pointer and return address always lie right below the caller's sp. */
#define ARCH_RECORD_ENDS_FRAME true

static inline u64 arch_code_address(u64 return_address)
{
	return return_address;
}

#elif defined(__aarch64__)

enum { ARCH_FP = 29, ARCH_RA = 30, ARCH_SP = 31, ARCH_PC = 32, ARCH_NR_REGISTERS };

#define ARCH_RECORD_ENDS_FRAME false

/* XPACLRI knows which bits this kernel gives to pointer authentication; older cores ignore it. */
static inline u64 arch_code_address(u64 return_address)
{
	register u64 link __asm__("x30") = return_address;

	__asm__("hint #7" : "+r"(link));
	return link;
}

#endif

/* For sample_regs_user, and where each register then is in a sample. */
extern const u64 arch_sample_mask;
extern const u8 arch_sample_index[ARCH_NR_REGISTERS];

/* The kernel's struct pt_regs, as an array of words. */
struct arch_pt_regs {
	u8 nr_words;
	u8 index[ARCH_NR_REGISTERS];
	u8 goroutine;
	u8 mmap_protection, mmap_flags; /* the third and fourth arguments of a system call */
	/* The task is a 32-bit one if the word `mode`, masked, has this value. */
	u8 mode, compat_mask, compat_value;
	const char *thread_pointer; /* which is not there, but in this member of task_struct */
	bool has_self_pointer;	    /* the ABI has that point to itself */
};

extern const struct arch_pt_regs arch_pt_regs;

/* From the signal trampoline's sp to where the kernel saved an interrupted register. */
size_t arch_signal_offset(unsigned int number);

/* The functions below may look this many bytes to either side of @code. */
#define ARCH_CODE_REACH 16

/* Just past its end too, which is where a thread is while it runs rt_sigreturn(). */
bool arch_is_signal_trampoline(const u8 *code);
/* The code of glibc that the function of a makecontext() returns to. */
bool arch_is_context_start(const u8 *code);

/* The offsets are from the caller's sp; 0 says that the value is still in its register. */
struct frame_layout {
	s32 size_bytes; /* from the base register to the caller's sp */
	s32 ra_offset, fp_offset;
};

/*
 * Recognises the instructions at which the frame pointer is the caller's, such as a PLT stub's or
 * the first and last of a function. The base of @layout is sp.
 */
bool arch_frameless_layout(const u8 *code, struct frame_layout *layout);

struct code_source {
	size_t (*read)(void *arg, u64 address, u8 *bytes, size_t len); /* as much as there is */
	void *arg;
	bool generated;
	u64 entry; /* of the function that holds the pc, or 0 */
};

enum inferred {
	INFERRED_NOTHING, /* or that the function has set the frame pointer */
	INFERRED_LIKELY,  /* the layout holds if it leads to code */
	INFERRED_LAYOUT,
	INFERRED_OUTERMOST,
};

/* Reads the instructions around @pc, for code without CFI. The base of @layout is sp. */
enum inferred arch_infer_frame(const struct code_source *source, u64 pc, bool exact,
			       struct frame_layout *layout);
