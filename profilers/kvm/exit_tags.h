/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A start's tag is the reason, the instruction set above that, and two flags. A halt lasts as long
 * as the guest is idle, so it is a mark: never an outlier, nor overdue. A row's kind is the tag
 * without the flags; the bits from EXIT_KIND_BITS up are the profiler's.
 */
#pragma once

#include <kscope/base.h>

#define EXIT_KIND_BITS 34
#define EXIT_KIND "(_tag & 0x3ffffffff)"
#define EXIT_IN_GUEST_KERNEL "(_tag >> 34 & 1)"

#define GUEST_KERNEL_START "0xffff000000000000"

enum { ISA_VMX = 1, ISA_SVM, ISA_ARM };
/* From Zen 5 and Linux 6.15 on, a guest that halts leaves with SVM_IDLE_HLT. */
enum { VMX_HLT = 12, SVM_HLT = 0x78, SVM_IDLE_HLT = 0xa6, ARM_WFX = 1 };
/* An arm64 exit that is no trap has no class; its exception code is kept above the classes. */
enum { ARM_TRAP = 2, ARM_EXCEPTIONS = 0x100 };

/* These two give the tag as an expression over kvm:kvm_exit. Free it. */
static inline char *exit_tag_x86(void)
{
	/* VMX keeps flags above the low 16 bits. */
	return xasprintf("(isa == %d ? exit_reason & 0xffff : exit_reason) | isa << 32 | "
			 "(guest_rip >= " GUEST_KERNEL_START ") << %d | "
			 "(isa == %d ? (exit_reason & 0xffff) == %d : "
			 "exit_reason == %d || exit_reason == %d) << 63",
			 ISA_VMX, EXIT_KIND_BITS, ISA_VMX, VMX_HLT, SVM_HLT, SVM_IDLE_HLT);
}

static inline char *exit_tag_arm(void)
{
	return xasprintf("(ret == %d ? esr_ec : %d | ret & 0xff) | %d << 32 | "
			 "(vcpu_pc >= " GUEST_KERNEL_START ") << %d | (esr_ec == %d) << 63",
			 ARM_TRAP, ARM_EXCEPTIONS, ISA_ARM, EXIT_KIND_BITS, ARM_WFX);
}

static inline unsigned int exit_isa(u64 kind)
{
	return kind >> 32 & 3;
}

static inline bool exit_is_halt(u64 kind)
{
	u32 reason = kind;

	if (exit_isa(kind) == ISA_SVM)
		return reason == SVM_HLT || reason == SVM_IDLE_HLT;
	return reason == (exit_isa(kind) == ISA_VMX ? VMX_HLT : ARM_WFX);
}
