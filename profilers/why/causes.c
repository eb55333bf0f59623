// SPDX-License-Identifier: GPL-2.0-only
#include "causes.h"

#define DIG_INTO_SLEEPS "task-state -S --hist --export waits.svg"

const struct cause_spec cause_specs[NR_CAUSES] = {
	[CAUSE_RUNNING] = { "running", "running", NULL, "record --no-off-cpu --export cpu.svg" },
	[CAUSE_RUNNABLE] = { "runnable", "waiting for a CPU", "[runnable]",
			     "rundelay --than 4ms --detail=samecpu" },
	[CAUSE_THROTTLED] = { "throttled", "throttled by its cgroup's CPU quota", "[throttled]",
			      "rundelay --hist" },
	[CAUSE_SLEEP] = { "sleep", "sleeping", "[sleep]", DIG_INTO_SLEEPS },
	[CAUSE_LOCK] = { "lock", "waiting for a lock", "[lock]", DIG_INTO_SLEEPS },
	[CAUSE_CONDITION] = { "condition", "waiting on a condition", "[condition]",
			      DIG_INTO_SLEEPS },
	[CAUSE_PIPE] = { "pipe", "waiting on a pipe", "[pipe]", DIG_INTO_SLEEPS },
	[CAUSE_NETWORK] = { "network", "waiting on the network", "[network]", DIG_INTO_SLEEPS },
	[CAUSE_DISK] = { "disk", "waiting for the disk", "[disk]",
			 "task-state -D --hist --export disk.svg" },
	[CAUSE_PAGE_FAULT] = { "page-fault", "waiting in page faults", "[page-fault]",
			       "page-faults -g --export faults.svg", true },
	[CAUSE_CHILD] = { "child", "waiting for a child", "[child]", DIG_INTO_SLEEPS },
	[CAUSE_POLL] = { "poll", "waiting for an event", "[poll]", DIG_INTO_SLEEPS },
	[CAUSE_STOPPED] = { "stopped", "stopped or frozen", "[stopped]",
			    "task-state --no-interruptible" },
	[CAUSE_OTHER] = { "other", "blocked on something else", "[other]",
			  "task-state --export waits.svg" },
	[CAUSE_LOST] = { "lost", "not seen, since records are missing", "[lost]", "why -m 16384",
			 true },
};

static bool go_waits_so(struct wait_cause wait)
{
	return wait.cause != CAUSE_LOCK && wait.object != WAITS_ON_SOCKET;
}

static bool go_waits_here(const frame_vec *frames)
{
	static const char *const schedulers[] = {
		"runtime.stopm",	"runtime.stoplockedm", "runtime.findRunnable",
		"runtime.findrunnable", "runtime.sysmon",      "runtime.templateThread",
		"runtime.notetsleepg",
	};

	for (size_t i = 0; i < ARRAY_SIZE(schedulers); i++)
		if (frames_have_function(frames, 0, frames->len, schedulers[i]))
			return true;
	return false;
}

static bool jvm_waits_so(struct wait_cause wait)
{
	return object_is_signalled(wait.object) || wait.cause == CAUSE_SLEEP;
}

/* The compiler, the collector and the like never leave the JVM's own code. */
static bool jvm_waits_here(const frame_vec *frames)
{
	size_t caller = frames_first_caller(frames);

	for (size_t i = caller; i < frames->len; i++)
		if (!frame_in_libc(frames->at[i]) && !streq(frame_file(frames->at[i]), "libjvm.so"))
			return false;
	return caller < frames->len;
}

static bool node_waits_so(struct wait_cause wait)
{
	return object_is_signalled(wait.object);
}

/* A task that it runs would be further in. */
static bool node_waits_here(const frame_vec *frames)
{
	return frames_have_function(frames, frames_first_caller(frames), 2, "PlatformWorkerThread");
}

const struct runtime runtimes[NR_RUNTIMES] = {
	{ "go", "Go had no goroutine to run; what those wait for is not seen", go_waits_so,
	  go_waits_here },
	{ "jvm", "the JVM's own threads, waiting for work", jvm_waits_so, jvm_waits_here },
	{ "node", "V8's helper threads, waiting for work", node_waits_so, node_waits_here },
};
