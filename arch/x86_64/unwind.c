// SPDX-License-Identifier: GPL-2.0-only
/* Registers, signal frames and frameless code on x86-64. */
#include "arch/unwind.h"

#include <asm/perf_regs.h>
#include <sys/reg.h>
#include <ucontext.h>

/* A sample packs its registers, and this leaves out the flags and segments between ip and r8. */
#define LOW(name) PERF_REG_X86_##name
#define HIGH(name) (PERF_REG_X86_##name - PERF_REG_X86_R8 + PERF_REG_X86_IP + 1)

const u64 arch_sample_mask = ((2ULL << PERF_REG_X86_IP) - 1) | 0xffULL << PERF_REG_X86_R8;

const u8 arch_sample_index[ARCH_NR_REGISTERS] = {
	LOW(AX),   LOW(DX),   LOW(CX),	 LOW(BX),   LOW(SI),   LOW(DI),
	LOW(BP),   LOW(SP),   HIGH(R8),	 HIGH(R9),  HIGH(R10), HIGH(R11),
	HIGH(R12), HIGH(R13), HIGH(R14), HIGH(R15), LOW(IP),
};

const struct arch_pt_regs arch_pt_regs = {
	.nr_words = SS + 1,
	.index = { RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8, R9, R10, R11, R12, R13, R14, R15,
		   RIP },
	.goroutine = R14,
	.mmap_protection = RDX,
	.mmap_flags = R10,
	.mode = CS,
	.compat_mask = 0xff,
	.compat_value = 0x23,
	.thread_pointer = "thread.fsbase",
	.has_self_pointer = true,
};

size_t arch_signal_offset(unsigned int number)
{
	static const u8 slots[ARCH_NR_REGISTERS] = {
		REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
		REG_R9,	 REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
	};

	return offsetof(ucontext_t, uc_mcontext.gregs) + slots[number] * sizeof(greg_t);
}

#define STARTS(code, bytes) (memcmp(code, bytes, sizeof(bytes) - 1) == 0)

#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define JUMP "\xe9"
#define JUMP_GOT "\xff\x25"
#define LOAD_LINK "\x48\x89\xdc\x48\x8b\x3c\x24" /* mov %rbx,%rsp; mov (%rsp),%rdi */
#define LOAD_SIGRETURN "\x48\xc7\xc0\x0f\0\0\0"
#define PUSH_BP "\x55"
#define PUSH_GOT "\xff\x35"
#define PUSH_NUMBER "\x68"
#define RETURN "\xc3"
#define SET_BP "\x48\x89\xe5"
#define SYSCALL "\x0f\x05"
#define TEST_RESULT "\x48\x85\xc0"

bool arch_is_signal_trampoline(const u8 *code)
{
	return STARTS(code, LOAD_SIGRETURN SYSCALL) || STARTS(code - 7, LOAD_SIGRETURN SYSCALL) ||
	       STARTS(code - 9, LOAD_SIGRETURN SYSCALL);
}

bool arch_is_context_start(const u8 *code)
{
	return STARTS(code, LOAD_LINK) || STARTS(code, ENDBR64 LOAD_LINK);
}

/* How many words lie on top of the return address, or -ENOENT. */
static int pushed_words(const u8 *code)
{
	/* A lazy PLT entry pushes its number, and then the first entry pushes the link map. */
	if (STARTS(code, JUMP_GOT))
		return STARTS(code - 6, PUSH_GOT) ? 2 : 0;
	if (STARTS(code, PUSH_NUMBER) && STARTS(code + 5, JUMP))
		return 0;
	if (STARTS(code - 5, PUSH_NUMBER) && STARTS(code, JUMP))
		return 1;
	if (STARTS(code, PUSH_GOT) && STARTS(code + 6, JUMP_GOT))
		return 1;

	if (STARTS(code, ENDBR64) || STARTS(code, PUSH_BP SET_BP) || STARTS(code, RETURN))
		return 0;
	if (STARTS(code - 1, PUSH_BP SET_BP))
		return 1;

	/* glibc ends the CFI of clone() before the system call, since two threads return from it. */
	if (STARTS(code, SYSCALL TEST_RESULT) || STARTS(code - 2, SYSCALL TEST_RESULT))
		return 0;
	return -ENOENT;
}

bool arch_frameless_layout(const u8 *code, struct frame_layout *layout)
{
	int words = pushed_words(code);

	if (words < 0)
		return false;
	*layout = (struct frame_layout){ .size_bytes = 8 * (words + 1), .ra_offset = -8 };
	return true;
}
