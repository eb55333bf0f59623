// SPDX-License-Identifier: GPL-2.0-only
/* The kernel sees the same futex call for a lock, a queue and a pause. The callers know better. */
#include "cause.h"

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

static const char *const go_schedulers[] = {
	"runtime.stopm",  "runtime.stoplockedm",    "runtime.findRunnable", "runtime.findrunnable",
	"runtime.sysmon", "runtime.templateThread", "runtime.notetsleepg",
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

static bool has_function(const frame_vec *frames, size_t from, size_t to, const char *name)
{
	for (size_t i = from; i < to; i++)
		if (strstr(frames->at[i]->symbol ?: "", name))
			return true;
	return false;
}

/* The C library's frames are those from @user to @caller. */
static u8 futex_in_libc(const frame_vec *frames, size_t user, size_t caller)
{
	for (size_t i = 0; i < ARRAY_SIZE(libc_futexes); i++)
		if (has_function(frames, user, caller, libc_futexes[i].name))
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
		if (has_function(frames, caller, MIN(caller + 4, frames->len), futexes[i].name))
			return futexes[i].object;
	/* take_gil() is stripped or inlined. Python's own locks are semaphores. */
	if (object == WAITS_ON_CONDITION &&
	    (skip_prefix(file, "python") || skip_prefix(file, "libpython")))
		return ON_GIL;
	/* Rust's counts its signals, and so passes through the values of a mutex. */
	return !object && has_function(frames, caller, MIN(caller + 3, frames->len), "Condvar") ?
		       WAITS_ON_CONDITION :
		       object;
}

/* The compiler, the collector and the like never leave the JVM's own code. */
static bool is_jvm_service(const frame_vec *frames, size_t caller)
{
	for (size_t i = caller; i < frames->len; i++)
		if (!frame_in_libc(frames->at[i]) && !streq(frame_file(frames->at[i]), "libjvm.so"))
			return false;
	return caller < frames->len;
}

struct stack_hint hint_read(const frame_vec *frames)
{
	struct stack_hint hint = {};
	size_t user = 0, caller;

	while (user < frames->len && frames->at[user]->kind == FRAME_KERNEL)
		user++;
	for (caller = user; caller < frames->len && frame_in_libc(frames->at[caller]);)
		caller++;
	hint.futex = futex_of(frames, user, caller);
	hint.polls_again = has_function(frames, 0, user, "do_restart_poll");
	if (is_jvm_service(frames, caller))
		hint.runtime = RUNTIME_JVM;
	/* A task that it runs would be further in. */
	if (has_function(frames, caller, MIN(caller + 2, frames->len), "PlatformWorkerThread"))
		hint.runtime = RUNTIME_NODE;
	for (size_t i = 0; i < ARRAY_SIZE(go_schedulers); i++)
		if (has_function(frames, user, frames->len, go_schedulers[i]))
			hint.runtime = RUNTIME_GO;
	return hint;
}
