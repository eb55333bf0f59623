/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Stacks. A sample has a stack_id, which is cheap to keep, to compare and to use as a key. Most
 * profilers only hand it on, to report_stack() or prof_dev_export().
 *
 * An address is tied to its module as it arrives, while its process is known, and is named once,
 * when a frame is first asked for. The functions here take dev->machine->stacks.
 */
#pragma once

#include <kscope/base.h>

struct module;
struct space;
struct spaces;
struct stacks;

/* ==== Ids, and what to take ==== */

/* Equal code in any process gives equal ids. */
typedef u32 stack_id;
#define NO_STACK 0

/* UNWIND_CALLER is for a uprobe at a function's entry: the function, and its return address. */
enum user_unwind { UNWIND_NONE, UNWIND_FP, UNWIND_DWARF, UNWIND_CALLER };

struct stack_request {
	bool kernel, script;
	enum user_unwind user;
	u32 copy_bytes; /* for UNWIND_DWARF, if perf has to copy the stack */
	u32 max_frames; /* 0 for as many as there are */
	bool bursts;	/* perf's copies would come back to back, so the rings should be large */
	bool copied;	/* perf copies the stack even where BPF could take it */
};

/* From `hold_stacks`: keeps @stack, and its frames, from being freed by this sweep. */
void stacks_hold(struct stacks *stacks, stack_id stack);

/* ==== Modules ==== */
/* A piece of code that addresses can lie in. It lasts as long as a mapping or a frame has it. */

/* Recordings hold these numbers, so add new ones at the end. */
enum module_kind {
	MODULE_FILE,
	MODULE_VDSO,   /* or other code that the kernel puts into a process */
	MODULE_JIT,    /* one process's anonymous code, named by its perf-PID.map */
	MODULE_KERNEL, /* the kernel itself, one of its modules, or its BPF programs */
};

enum module_kind module_kind(const struct module *module);
/* As the process saw it; "[vdso]", "[kernel.kallsyms]", "[ext4]" and so on for the rest. */
const char *module_path(const struct module *module);
/* Whether the mapped file has @len bytes at @offset. Unlike libelf, this keeps no copy of them. */
bool module_read(struct module *module, u64 offset, void *bytes, size_t len);

/* ==== Frames ==== */

/* A range of a process's executable memory. */
struct mapping {
	u64 start, end;
	u64 file_offset;
	u64 bias; /* an address less this is the ELF file's own virtual address */
	struct module *module;
	bool has_bias; /* if the file is lost it has none, and `bias` gives offsets in the file */
	bool copied;   /* the memory is anonymous, and has yet to be compared with the file */
};

/* Why a stack ends in [truncated]. Recordings hold these numbers, so add new ones at the end. */
enum cut_cause {
	CUT_NONE,
	CUT_COPY,	  /* deeper than the copy */
	CUT_LARGEST_COPY, /* deeper than any copy */
	CUT_UNCOPIED,	  /* the kernel could not copy as much as was asked */
	CUT_SWITCHED,
	CUT_NO_CFI,
	CUT_STALLED,
	CUT_GENERATED,
	CUT_JAVA,
	CUT_JAVA_UNREAD,
	CUT_UNMAPPED,
	CUT_COMPAT,
	CUT_FRAMES, /* more than kscope holds */
	CUT_SYSCTL, /* more than the kernel walks */
	CUT_BPF,
	CUT_SCRIPT,
	CUT_OTHER, /* from a recording by a later version */
	/* Of the stack taker. */
	CUT_DEEP,
	CUT_REACH,
	CUT_BEHIND,
	CUT_BASE,
	CUT_LOST,
	CUT_REMAPPED,
	CUT_UNLEARNED,
	NR_CUT_CAUSES
};

/* Recordings hold these numbers, so add new ones at the end. */
enum frame_kind {
	FRAME_KERNEL,
	FRAME_USER,
	FRAME_SCRIPT,
	FRAME_NOTE, /* no code: "[truncated]" as the outermost frame of a cut stack, and the like */
};

struct frame {
	u32 id; /* small and dense, from 0; a sweep may change it */
	enum frame_kind kind;
	u64 address;		     /* in the first process that had it */
	const struct module *module; /* NULL if nothing was mapped there */
	u64 module_address;	/* the file's own virtual address; for a caller, inside its call */
	struct mapping mapping; /* that held `address` */

	const char *symbol; /* demangled; NULL if unknown */
	u64 symbol_offset;
	const char *file; /* with `inlines`, if there is debug information; else NULL */
	unsigned int line;
	bool inlined;	    /* into the next frame, which has the same address */
	enum cut_cause cut; /* for "[truncated]" */
};

typedef VEC(const struct frame *) frame_vec;

/* Replaces the contents of @frames, innermost first. A frame lives until the next sweep. */
void stacks_frames(struct stacks *stacks, stack_id stack, frame_vec *frames);

/* ==== Stacks made from others ==== */

/* The stack of one instruction, in the kernel or in @space. */
stack_id stacks_at(struct stacks *stacks, struct space *space, u64 address);
/* @stack (which may be NO_STACK) with a FRAME_NOTE, such as "[off-cpu]", as its innermost frame. */
stack_id stacks_with_note(struct stacks *stacks, stack_id stack, const char *note);
/* A stack of some of what stacks_frames() gave. A NULL stands for frames that are left out. */
stack_id stacks_of_frames(struct stacks *stacks, const frame_vec *frames);

/* Loads an unknown process from /proc. Never NULL; valid until the next call that changes spaces. */
struct space *spaces_find(struct spaces *spaces, pid_t pid);
