// SPDX-License-Identifier: GPL-2.0-only
/* Why a guest left VMX or SVM, as the kvm_exit tracepoint words it. */
#include <asm/kvm.h>
#include <asm/svm.h>
#include <asm/vmx.h>

#include <kscope/arch.h>

enum { ISA_VMX = 1, ISA_SVM = 2 };

/* The bits above these are flags. */
#define VMX_BASIC_REASON 0xffff

struct reason {
	s64 number;
	const char *name;
};

/* The kernel that runs may be newer than the headers. */
static const struct reason vmx_reasons[] = {
	VMX_EXIT_REASONS,	{ 76, "SEAMCALL" },	 { 77, "TDCALL" },
	{ 84, "MSR_READ_IMM" }, { 85, "MSR_WRITE_IMM" }, {},
};
static const struct reason svm_reasons[] = {
	SVM_EXIT_REASONS,
	{ 0xa5, "buslock" },
	{ 0xa6, "idle-halt" },
	{},
};

/* The tracepoint's field has 32 bits, in which SVM's -1 is not negative. */
static const char *find(const struct reason *reason, u32 number)
{
	while (reason->name && (u32)reason->number != number)
		reason++;
	return reason->name;
}

const char *arch_exit_reason(u64 isa, u64 reason)
{
	if (isa == ISA_VMX)
		return find(vmx_reasons, reason & VMX_BASIC_REASON);
	return isa == ISA_SVM ? find(svm_reasons, reason) : NULL;
}
