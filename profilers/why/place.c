// SPDX-License-Identifier: GPL-2.0-only
/* Says in a few words where a stack is: its system call, and the program's innermost functions. */
#include <kscope/sampling.h>

#include "findings.h"

static bool is_in_libc(const struct frame *frame)
{
	const char *name = frame->module ? basename(module_path(frame->module)) : "";

	return skip_prefix(name, "libc.so") || skip_prefix(name, "libc-2") ||
	       skip_prefix(name, "libpthread") || skip_prefix(name, "ld-musl") ||
	       streq(name, "[vdso]");
}

static bool is_start(const struct frame *frame)
{
	return streq(frame->symbol ?: "", "_start");
}

/* A tick has only its stack to tell which call it is in. */
static const char *call_in(const struct frame *frame)
{
	const char *symbol = frame->symbol ?: "";

	return skip_prefix(symbol, "__x64_sys_")	   ?:
		       skip_prefix(symbol, "__arm64_sys_") ?:
		       skip_prefix(symbol, "__se_sys_")	   ?:
							     skip_prefix(symbol, "__do_sys_");
}

/* The C library's wrapper only repeats the call, and a name says more than a stripped frame. */
static size_t first_caller(const frame_vec *frames, size_t user)
{
	for (int need_name = 1; need_name >= 0; need_name--)
		for (size_t i = user; i < frames->len && frames->at[i]->kind != FRAME_NOTE; i++)
			if (!is_in_libc(frames->at[i]) && !is_start(frames->at[i]) &&
			    (frames->at[i]->symbol || !need_name))
				return i;
	return user;
}

void place_read(struct place *place, const struct ledger *ledger, const struct entry *entry)
{
	const struct entry_key *key = entry_key(ledger, entry);
	frame_vec *frames = &place->frames;
	size_t user = 0;

	place->call = key->call >= 0 ? arch_syscall_name(key->call) : NULL;
	stacks_frames(ledger->dev->machine->stacks, key->stack, frames);
	place->in_fault = key->cause == CAUSE_PAGE_FAULT;
	for (; user < frames->len && frames->at[user]->kind == FRAME_KERNEL; user++) {
		place->call = place->call ?: call_in(frames->at[user]);
		place->in_fault |= strstr(frames->at[user]->symbol ?: "", "_page_fault") != NULL;
	}
	place->first = place->call ? first_caller(frames, user) : user;
}

static void write_frame(const struct frame *frame, struct writer *out)
{
	const char *name = frame->symbol	 ?:
				   frame->module ? basename(module_path(frame->module)) :
						   "unknown";
	/* The parameters of a C++ function would fill the line. */
	size_t len = *name == '(' ? strlen(name) : strcspn(name, "(");

	writer_string(out, frame->symbol ? "" : "[");
	write_escaped(out, name, len);
	writer_string(out, frame->symbol ? "" : "]");
}

static void write_entrance(const struct place *place, const struct entry_key *key,
			   struct writer *out)
{
	if (place->call)
		writer_printf(out, "%s()", place->call);
	else if (place->in_fault)
		writer_string(out, "a page fault");
	else if (key->cause != CAUSE_RUNNING || key->in_kernel)
		writer_string(out, "the kernel");
	if (key->object == WAITS_ON_MUTEX || key->object == WAITS_ON_CONDITION)
		writer_string(out,
			      key->object == WAITS_ON_MUTEX ? " on a mutex" : " on a condition");
}

void place_write(const struct place *place, const struct entry_key *key, size_t nr_frames,
		 struct writer *out)
{
	size_t start = out->len;
	const char *before;

	write_entrance(place, key, out);
	before = out->len > start ? " from " : "";
	for (size_t i = place->first; nr_frames && i < place->frames.len; i++) {
		const struct frame *frame = place->frames.at[i];

		/* Callers in the C library start a thread or sort an array, and say little. */
		if (i > place->first && (frame->kind == FRAME_NOTE || !frame->symbol ||
					 is_in_libc(frame) || is_start(frame)))
			continue;
		writer_string(out, before);
		write_frame(frame, out);
		before = " < ";
		nr_frames--;
	}
	if (out->len == start)
		writer_string(out, "unknown code");
}
