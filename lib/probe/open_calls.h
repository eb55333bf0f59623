/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The calls that have yet to return, by their place on a stack. Threads and counts of depth would
 * mislead: coroutines share a thread or move to another, and longjmp() and exceptions skip returns.
 */
#pragma once

#include "arch/call.h"
#include "base/hash.h"
#include "probe/probe_sites.h"

/* Where a goroutine's descriptor has the end of its stack. */
#define GO_STACK_END_OFFSET 8

/* What the kernel fetches at an entry or an exit. */
struct call_fields {
	u64 sp, return_address;
	u64 preserved[ARCH_NR_PRESERVED];
	u64 goroutine, stack_end;
};

/* Append those to the fields of an event, as NAME0 and so on, and to the operands of one of its sites. */
void call_fields_declare(struct probe_sites *sites, const char *name);
void call_fields_fetch(struct probe_site *site, enum exit_kind kind, bool goroutine);

/* What an entry and its return have in common. */
struct call_place {
	struct call_key {
		u32 pid, function;
		u64 goroutine;
		u64 frame; /* the stack pointer; less the end of its stack if that can move, as Go's */
		u64 aside; /* 0 for the latest call at this place */
	} key;
	u64 return_address;
	u64 registers; /* a digest of the preserved ones */
};

#define CALL_DIGEST_FACTOR UINT64_C(0x9e3779b97f4a7c15)

/* @kind is EXIT_NONE at an entry. @function is any number that tells the functions apart. */
struct call_place call_place_of(const struct call_fields *fields, pid_t pid, u32 function,
				enum exit_kind kind, bool goroutine);

struct open_call {
	u64 return_address, registers;
	u64 time_ns, entry_ip;
};

struct open_calls {
	struct hash calls;
	size_t max_calls;
	u64 forgotten;	/* the older half goes when there are too many */
	u64 mismatched; /* returns that fitted a call in all but the registers */
};

void open_calls_init(struct open_calls *open, size_t max_calls);
void open_calls_free(struct open_calls *open);

void open_calls_enter(struct open_calls *open, const struct call_place *place, u64 time_ns,
		      u64 entry_ip);
/* Takes away the call that a hit at an exit ends. False if it ends none. */
bool open_calls_leave(struct open_calls *open, const struct call_place *place, enum exit_kind kind,
		      struct open_call *call);
