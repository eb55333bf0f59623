// SPDX-License-Identifier: GPL-2.0-only
/* Steps that go on in another thread, process, program or library. */
#include "nested.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/personality.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_THREADS 256

static void *begin_thread(void *rest)
{
	next_step = rest;
	NEXT();
	return NULL;
}

STEP(threads)
{
	static pthread_t started[MAX_THREADS];

	CHECK(NUMBER <= MAX_THREADS);
	for (long i = 0; i < NUMBER; i++)
		CHECK(!pthread_create(&started[i], NULL, begin_thread, (void *)next_step));
	for (long i = 0; i < NUMBER; i++)
		pthread_join(started[i], NULL);
}

static void *rest_for_ever(void *unused)
{
	pause();
	return unused;
}

/* Leaves NUMBER threads that do nothing, and ends the path. */
STEP(crowd)
{
	sigset_t all, usual;
	pthread_t thread;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &usual);
	for (long i = 0; i < NUMBER; i++)
		CHECK(!pthread_create(&thread, NULL, rest_for_ever, NULL));
	pthread_sigmask(SIG_SETMASK, &usual, NULL);
}

static void reap(pid_t child)
{
	int status;

	CHECK(waitpid(child, &status, 0) == child && !status);
}

STEP(forked)
{
	pid_t child = fork();

	if (!child) {
		NEXT();
		_exit(0);
	}
	reap(child);
}

/* The rest of the path is all that a new process does. */
STEP(spawned)
{
	pid_t child = fork();
	char *line;

	if (!child) {
		CHECK(asprintf(&line, "%s 1 %s", label, next_step->text) > 0);
		execl("/proc/self/exe", program_invocation_name, line, NULL);
		abort();
	}
	reap(child);
}

/* The file of twin NUMBER, which lies beside this program. */
static const char *twin_file(const char *suffix)
{
	static char path[PATH_MAX + 32];
	char *name;

	CHECK(realpath("/proc/self/exe", path));
	name = strrchr(path, '/');
	snprintf(name, 32, "/nested-%ld%s", NUMBER, suffix);
	return path;
}

/* Becomes twin NUMBER, in which every address is as in the other twin. */
STEP(become)
{
	const char *path = twin_file("");

	personality(ADDR_NO_RANDOMIZE);
	execl(path, path, NULL);
	abort();
}

/* A twin calls this twice. */
static void proceed(void)
{
	const struct step *rest = next_step;

	NEXT();
	next_step = rest;
}

/* Goes through the twin that this program was linked with. */
STEP(linked)
{
	twin_entry(proceed);
}

/* Goes through library NUMBER, which takes the other's place. */
STEP(library)
{
	static void (*const *entry)(void (*)(void));
	static void *handle;
	static long loaded;

	if (!entry || loaded != NUMBER) {
		if (handle)
			dlclose(handle);
		handle = dlopen(twin_file(".so"), RTLD_NOW);
		CHECK(handle);
		entry = dlsym(handle, "twin_entry");
		loaded = NUMBER;
		forget_code();
	}
	(*entry)(proceed);
}
