// SPDX-License-Identifier: GPL-2.0-only
/* The kernel sees the same futex call for a lock, a queue and a pause. The callers know better. */
#include "sched/stack_hint.h"

#include <kscope/waits.h>
#include "symbol/modules.h"

/* By a part of a function's name. The first row that any frame has wins. */
static const struct {
	const char *name;
	u8 object;
} futexes[] = {
	{ "take_gil", ON_GIL },
	{ "drop_gil", ON_GIL },
	{ "ObjectMonitor::enter", ON_MONITOR },
	{ "ObjectMonitor::EnterI", ON_MONITOR },
	{ "ObjectMonitor::ReenterI", ON_MONITOR },
	{ "ObjectMonitor::reenter", ON_MONITOR },
};

/* Likewise, for the functions of the C library at the inner end of the stack. */
static const struct {
	const char *name;
	u8 object;
} libc_futexes[] = {
	{ "pthread_mutex_", WAITS_ON_MUTEX },
	{ "pthread_rwlock_", WAITS_ON_MUTEX },
	{ "lll_lock_wait", WAITS_ON_MUTEX },
	{ "pthread_cond_", WAITS_ON_CONDITION },
	{ "pthread_barrier_", WAITS_ON_CONDITION },
	{ "pthread_join", WAITS_ON_EXIT },
	{ "sem_", ON_SEMAPHORE },
};

const char *frame_file(const struct frame *frame)
{
	return frame->module ? basename(module_path(frame->module)) : "";
}

bool frame_in_libc(const struct frame *frame)
{
	const char *name = frame_file(frame);

	return skip_prefix(name, "libc.so") || skip_prefix(name, "libc-2") ||
	       skip_prefix(name, "libpthread") || skip_prefix(name, "ld-musl") ||
	       streq(name, "[vdso]");
}

size_t frames_first_user(const frame_vec *frames)
{
	size_t user = 0;

	while (user < frames->len && frames->at[user]->kind == FRAME_KERNEL)
		user++;
	return user;
}

size_t frames_first_caller(const frame_vec *frames)
{
	size_t caller = frames_first_user(frames);

	while (caller < frames->len && frame_in_libc(frames->at[caller]))
		caller++;
	return caller;
}

bool frames_have_function(const frame_vec *frames, size_t first, size_t count, const char *name)
{
	for (size_t i = first; i < frames->len && i - first < count; i++)
		if (strstr(frames->at[i]->symbol ?: "", name))
			return true;
	return false;
}

/* The C library's frames are those from @user to @caller. */
static u8 futex_in_libc(const frame_vec *frames, size_t user, size_t caller)
{
	for (size_t i = 0; i < ARRAY_SIZE(libc_futexes); i++)
		if (frames_have_function(frames, user, caller - user, libc_futexes[i].name))
			return libc_futexes[i].object;
	for (size_t i = user; i < caller; i++)
		if (frames->at[i]->symbol)
			return WAITS_ON_UNKNOWN;
	/* Of glibc's waits, only sem_wait() leaves no exported function on the stack. */
	return caller > user + 1 ? ON_SEMAPHORE : WAITS_ON_UNKNOWN;
}

static u8 futex_of(const frame_vec *frames, size_t user, size_t caller)
{
	const char *file = caller < frames->len ? frame_file(frames->at[caller]) : "";
	u8 object = futex_in_libc(frames, user, caller);

	/* A function further out may have called something that waits for a reason of its own. */
	for (size_t i = 0; i < ARRAY_SIZE(futexes); i++)
		if (frames_have_function(frames, caller, 4, futexes[i].name))
			return futexes[i].object;
	/* take_gil() is stripped or inlined. Python's own locks are semaphores. */
	if (object == WAITS_ON_CONDITION &&
	    (skip_prefix(file, "python") || skip_prefix(file, "libpython")))
		return ON_GIL;
	/* Rust's counts its signals, and so passes through the values of a mutex. */
	return !object && frames_have_function(frames, caller, 3, "Condvar") ? WAITS_ON_CONDITION :
									       object;
}

struct stack_hint stack_hint_read(const frame_vec *frames)
{
	size_t user = frames_first_user(frames);

	return (struct stack_hint){
		.futex = futex_of(frames, user, frames_first_caller(frames)),
		.polls_again = frames_have_function(frames, 0, user, "do_restart_poll"),
	};
}
