// SPDX-License-Identifier: GPL-2.0-only
/*
 * The end of each path. It appends to the file $NESTED_LOG:
 *
 *	stack ID LABEL PATH ADDRESS:FILE:NAME...	the callers of mark(), if they are new
 *	hit ID TID TIME_NS TURN				TURN counts the thread's hits, modulo 3
 *
 * Then it spins $NESTED_SPIN times, for samplers, and calls readahead(-1, ID, TURN).
 */
#include "nested.h"

#define UNW_LOCAL_ONLY
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <libunwind.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define NR_SEEN 65536

void *trampoline, *coroutine_exit;
__thread void *outermost;

static int log_fd;
static long spins;
static __thread long id, turn;

void open_log(void)
{
	const char *path = getenv("NESTED_LOG");

	CHECK(path);
	log_fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
	CHECK(log_fd >= 0);
	spins = strtol(getenv("NESTED_SPIN") ?: "0", NULL, 10);
}

void forget_code(void)
{
	unw_flush_cache(unw_local_addr_space, 0, 0);
}

static unsigned long mix(unsigned long hash, unsigned long word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 29;
}

static unsigned long mix_text(unsigned long hash, const char *text)
{
	while (*text)
		hash = mix(hash, *text++);
	return hash;
}

/* libc's functions have several names, so they get none. */
static void print_frame(FILE *out, unsigned long address)
{
	Dl_info info;

	CHECK(dladdr((void *)(address - 1), &info));
	fprintf(out, " %lx:%s:%s", address, basename(info.dli_fname),
		info.dli_sname && !strstr(info.dli_fname, "/libc.so") ? info.dli_sname : "");
}

/* Returns a hash of the frames from @first outwards, and prints them if there is an @out. */
__attribute__((noinline)) static unsigned long walk(void *first, FILE *out)
{
	bool began = false, interrupted = false;
	unsigned long hash = 0;
	unw_context_t context;
	unw_cursor_t cursor;
	unw_word_t address;

	CHECK(!unw_getcontext(&context) && !unw_init_local(&cursor, &context));
	while (unw_step(&cursor) > 0 && !unw_get_reg(&cursor, UNW_REG_IP, &address)) {
		bool is_last = address == (unw_word_t)outermost;
		bool is_trampoline = address == (unw_word_t)trampoline;

		began |= address == (unw_word_t)first;
		if (!began)
			continue;
		/* kscope shows these one byte past their address. */
		address += is_trampoline || interrupted || address == (unw_word_t)coroutine_exit;
		interrupted = is_trampoline;
		hash = mix(hash, address);
		if (out)
			print_frame(out, address);
		if (is_last)
			break;
	}
	return hash;
}

static void append(const char *text, size_t size)
{
	CHECK(write(log_fd, text, size) == (ssize_t)size);
}

__attribute__((noinline)) static void log_hit(void *caller)
{
	static atomic_long seen[NR_SEEN];
	unsigned long hash = mix_text(walk(caller, NULL), program_invocation_name);
	struct timespec now;
	char line[96], *text;
	size_t size;

	/* Positive, and like no pointer. */
	id = (long)(mix_text(mix_text(hash, label), path_text) >> 2 | 1UL << 62);
	if (atomic_exchange(&seen[id % NR_SEEN], id) != id) {
		FILE *out = open_memstream(&text, &size);

		fprintf(out, "stack %ld %s %s", id, label, path_text);
		walk(caller, out);
		fputc('\n', out);
		fclose(out);
		append(text, size);
		free(text);
	}
	turn = (turn + 1) % 3;
	clock_gettime(CLOCK_MONOTONIC, &now);
	append(line, snprintf(line, sizeof(line), "hit %ld %d %ld %ld\n", id, gettid(),
			      now.tv_sec * 1000000000 + now.tv_nsec, turn));
}

/* Each round waits for a multiplication, so that it takes about a nanosecond on any processor. */
STEP(spin)
{
	unsigned long value = id;

	for (long i = 0; i < spins; i++)
		value = value * value + 1;
	ESCAPE(value);
}

void mark(void)
{
	log_hit(__builtin_return_address(0));
	spin();
	readahead(-1, id, turn);
}
