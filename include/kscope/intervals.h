/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * For a profiler that follows its threads on and off the CPU.
 *
 * Thread time is one stream of intervals: from when to when a thread ran, waited for a CPU, or was
 * blocked. `open` says how much it needs to know, and the core picks the producer: BPF programs,
 * which also see what each wait is for; the scheduler's tracepoints; perf's switch records; or a
 * recording. The `interval` hook gets them.
 *
 * A thread's intervals come in order and do not overlap. A hole between two is time that was not
 * seen. Those of different threads may come in any order from BPF, and otherwise come as they end.
 */
#pragma once

#include <kscope/event.h>
#include <kscope/report.h>
#include <kscope/wait_kinds.h>

/* ==== Intervals ==== */

/* Recordings hold the numbers of these three. */
enum thread_state {
	THREAD_RUNNING,
	THREAD_RUNNABLE,
	THREAD_BLOCKED,
	THREAD_OFF_CPU, /* switch records do not tell the last two apart */
	NR_THREAD_STATES,
};

enum interval_start {
	START_UNSEEN, /* the thread was in this state already, for an unknown time */
	START_SWITCH,
	START_WAKEUP,
	START_BIRTH,
	NR_STARTS,
};

enum interval_end {
	END_SEEN,
	END_EXIT,    /* of the thread's last run */
	END_UNSEEN,  /* a later event showed that it was over by then */
	END_LOSS,    /* events were lost from then on */
	END_STOP,    /* it outlasted the run */
	END_PENDING, /* it goes on, and will come again from its start */
	NR_ENDS,
};

/* For `depth`: outside the target, and not known to have woken anybody in it. */
#define DEPTH_UNRELATED 255

struct interval {
	u64 from_ns, to_ns;   /* on the samples' clock */
	u64 new_ns;	      /* the part before this has come already, with END_PENDING */
	u64 throttled_ns;     /* of a wait for a CPU, the part that a cgroup's quota caused */
	u64 cgroup;	      /* its id; 0 if unknown */
	struct thread thread; /* the pid is 0 if unknown */
	/* Who woke it, or WAITS_BY_*; or who had the CPU that it waited for. 0 for nobody. */
	pid_t other;
	stack_id stack; /* in which it left the CPU */
	u16 cpu;	/* that it ran on, waited for, or left */
	u8 state, start, end;
	u8 depth; /* 0 in the target, 1 for a waker of that, and so on */

	/* How it was blocked. */
	u8 sleep;   /* one of SCHED_STATE_SLEEPS; 0 if unknown */
	u8 blocked; /* enum waits_state */
	s16 call;   /* a system call's number, or WAITS_*_CALL */
	u8 object;  /* enum waits_object */
	u8 waking;  /* enum waits_waking */
	bool timed; /* a futex with a timeout */
};

typedef void interval_fn(void *arg, const struct interval *interval);

static inline u64 interval_length(const struct interval *interval)
{
	return interval->to_ns - interval->from_ns;
}

/* ==== Asking for them ==== */

struct switch_request {
	const char *name;
	struct sampling sampling; /* a clock or counter with `switches`; a file's own stands in */
	bool only_runs;
};

/*
 * When threads are on a CPU and off it. This needs no privilege. A file may give it as intervals,
 * switch records or tracepoints; if it has none, this fails with -ENOENT. So it does without
 * `only_runs` if the threads are seen on only some CPUs, or in some cgroups.
 */
int prof_dev_watch_switches(struct prof_dev *dev, const struct switch_request *request,
			    struct error *err);

/*
 * The same for less, if BPF programs can time the switches of this run; if not, it does nothing.
 * @ticks, a clock, then ticks on whole CPUs, and a thread's intervals come after the ticks in them.
 */
bool prof_dev_time_switches(struct prof_dev *dev, struct event *ticks);

/* The waits that have a stack, and that can be outliers. */
struct waits_wanted {
	u8 sleeps; /* of SCHED_STATE_SLEEPS */
	bool runnable;
	bool waker_stacks; /* an outlier's wake-up has a kernel stack */
};

/*
 * Likewise, for a pairing plan that has its thresholds and no event yet: prof_dev_has_intervals()
 * then holds. An outlier's hits are those of the scheduler's events, and its tag is its `state`.
 */
bool prof_dev_time_waits(struct prof_dev *dev, const struct waits_wanted *wanted);

struct wait_request {
	const struct causes *causes;
	u64 frequency_hz;

	/* Results. */
	struct event *ticks; /* samples of the running threads; NULL if a file has none */
	bool knows_causes;   /* if not, the file has only the scheduler's tracepoints */
};

/*
 * Also what a task target's waits are for, who ended them, and what such wakers did. Live, this
 * loads BPF programs.
 */
int prof_dev_watch_waits(struct prof_dev *dev, struct wait_request *request, struct error *err);
/* After that, at the end: how often the target reclaimed memory at a cgroup's limit, if known. */
u64 prof_dev_reclaims(struct prof_dev *dev);

/* Makes intervals of one of the profiler's own events too. sched/tracker.h says which will do. */
void prof_dev_track(struct prof_dev *dev, const struct event *event);
/* From `start`: the state that a tracked thread is in, unless it turns out to have been running. */
void prof_dev_presume(struct prof_dev *dev, const struct interval *interval);

/* One more than the highest CPU that an interval or a sample may have, after hotplug too. */
int prof_dev_cpus_end(const struct prof_dev *dev);

/* Whether --input has intervals, or BPF programs make them. */
bool prof_dev_has_intervals(const struct prof_dev *dev);
/*
 * For a pairing plan on those: adds their event. Each interval is then two hits, which come
 * together once it has ended. One that outlasts the run is only the first.
 */
int prof_dev_pair_intervals(struct prof_dev *dev, struct event **event, struct error *err);

/* ==== The scheduler's events ==== */

#define SCHED_SWITCH "sched:sched_switch"
#define SCHED_WAKING "sched:sched_waking"
#define SCHED_WAKEUP "sched:sched_wakeup"
#define SCHED_WAKEUP_NEW "sched:sched_wakeup_new"
#define SCHED_EXEC "sched:sched_process_exec"

/* Bits of sched_switch's prev_state, since Linux 4.14. A task that has none is still runnable. */
#define SCHED_STATE_LETTERS "SDTtXZPI"
#define SCHED_STATE_ALL 0xff
#define SCHED_STATE_INTERRUPTIBLE 0x01
#define SCHED_STATE_UNINTERRUPTIBLE 0x02
#define SCHED_STATE_STOPPED 0x0c
#define SCHED_STATE_DEAD 0x30
#define SCHED_STATE_SLEEPS (SCHED_STATE_ALL & ~SCHED_STATE_DEAD)
#define NR_SCHED_STATES 8

#define SCHED_STATE_TEST(mask) SCHED_STATE_TEST_(mask)
#define SCHED_STATE_TEST_(mask) "(prev_state & " #mask ")"

/* What a machine's sched_switch has for each of those bits; 0 for a state that it lacks. */
struct sched_states {
	u64 bits[NR_SCHED_STATES];
};

/* Without such an event, or its names for them, they are taken to be the usual ones. */
struct sched_states sched_states_find(const struct machine *machine);
/* Refuses a cgroup as the target, and tells a gap if a file has only the switches away from its own. */
int prof_dev_check_switches(struct prof_dev *dev, struct error *err);
/* Makes a task target also take the switches to its threads. */
void sched_watch_switch_in(struct event *sched_switch);
/* Makes a task target take every switch, since a thread's last run ends after it has left it. */
void sched_watch_last_switch(struct event *sched_switch);

/*
 * In the event of prof_dev_pair_intervals(), the field `state` is 0 for a wait for a CPU, a sleep's
 * bit of prev_state, or one of these.
 */
#define INTERVAL_RUNNING 0x100
#define INTERVAL_UNKNOWN 0x200

/* ==== A profile of all the time ==== */
/*
 * Turns a thread's ticks and intervals into samples of all its time. Time off the CPU adds up,
 * however short each sleep, and every whole period of it is one sample.
 */

/*
 * An off-CPU sample has the stack that went to sleep, if that is known. An on-CPU one has
 * NO_STACK if it stands for the time that threads ran between their last tick and their exit.
 */
typedef void wall_sample_fn(void *arg, struct profile_sample *sample);

struct wall_clock {
	struct hash by_tid;
	u64 period_ns;
	wall_sample_fn *emit;
	void *arg;
	bool ticks_by_cpu; /* and not by thread, so an exit cuts no period short */
	bool ticks_first;  /* the runs that they fall into come later */
	u64 unsampled_ns;  /* of threads that exited between two ticks */
};

void wall_clock_init(struct wall_clock *wall, u64 period_ns, wall_sample_fn *emit, void *arg);
void wall_clock_free(struct wall_clock *wall);

/* Without `ticks_first`, give it the thread's run so far first. */
void wall_clock_add_tick(struct wall_clock *wall, const struct sample *sample);
void wall_clock_add_interval(struct wall_clock *wall, const struct interval *interval);
