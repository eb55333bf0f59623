// SPDX-License-Identifier: GPL-2.0-only
#include "sched/tracker.h"

#include <linux/perf_event.h>

#include "event/trace_flags.h"
#include "sched/sched_hit.h"

#define UNKNOWN_TID (-1)
#define NR_TURNS 32
#define NR_CACHED 64
/* sched_waking can come while its thread is still on the way off its CPU, but not for longer. */
#define EARLY_WAKE_NS (100 * NSEC_PER_USEC)

enum role {
	ROLE_TICK,
	ROLE_RECORDS,
	ROLE_SWITCH,
	ROLE_SWITCH_STACK,
	ROLE_WAKING,
	ROLE_WAKEUP,
	ROLE_BIRTH,
	ROLE_EXEC,
};

struct tracked_event {
	const struct event *event;
	enum role role;
};

/* How far a thread's `now` can be believed. */
enum belief { FIRST_SIGHT, UNKNOWN, PRESUMED, SEEN };

struct tracked {
	pid_t id;
	struct interval now;
	enum belief belief;
	stack_id next_stack; /* of its coming switch record */
	bool left_early;     /* by ROLE_SWITCH_STACK, so ROLE_SWITCH is yet to tell of it */
	bool seen_to_leave;
	pid_t early_waker;
	u64 early_wake_ns;
};

struct tracked_cpu {
	pid_t tid;
	u64 since_ns; /* for UNKNOWN_TID: it has had the same one from then on */
	u64 nr_turns;
	struct turn {
		u64 since_ns;
		pid_t tid;
	} turns[NR_TURNS]; /* the latest, in a circle */
};

struct tracker {
	struct tracker_config config;
	VEC(struct tracked_event) events;
	struct sched_layouts layouts;
	struct sched_states states;
	struct hash threads;
	struct tracked *cached[NR_CACHED]; /* by id; emptied whenever that table changes */
	struct tracked_cpu *cpus;
	u64 whole_since_ns; /* the start, or the end of the latest loss */
	bool fields_match;
	struct tracker_counts counts;
};

struct tracker *tracker_new(void)
{
	struct tracker *tracker = NEW(struct tracker);

	sched_layouts_init(&tracker->layouts);
	hash_init(&tracker->threads, sizeof(pid_t), sizeof(struct tracked));
	return tracker;
}

void tracker_free(struct tracker *tracker)
{
	if (!tracker)
		return;
	vec_free(&tracker->events);
	sched_layouts_free(&tracker->layouts);
	hash_free(&tracker->threads);
	free(tracker->cpus);
	free(tracker);
}

static enum role role_of(const struct event *event)
{
	if (event->kind == EVENT_SAMPLED)
		return event->sampling.switches ? ROLE_RECORDS : ROLE_TICK;
	if (streq(event->full_name, SCHED_SWITCH))
		return event->filter_text ? ROLE_SWITCH_STACK : ROLE_SWITCH;
	if (streq(event->full_name, SCHED_WAKING))
		return ROLE_WAKING;
	if (streq(event->full_name, SCHED_WAKEUP))
		return ROLE_WAKEUP;
	return streq(event->full_name, SCHED_WAKEUP_NEW) ? ROLE_BIRTH : ROLE_EXEC;
}

void tracker_add_event(struct tracker *tracker, const struct event *event)
{
	vec_push(&tracker->events, (struct tracked_event){ event, role_of(event) });
}

void tracker_start(struct tracker *tracker, const struct tracker_config *config)
{
	tracker->config = *config;
	tracker->whole_since_ns = config->start_ns;
	tracker->fields_match = machine_in_initial_pid_namespace(config->machine);
	tracker->cpus = xcalloc(config->nr_cpus, sizeof(*tracker->cpus));
	for (int cpu = 0; cpu < config->nr_cpus; cpu++) {
		tracker->cpus[cpu].tid = config->launched ? 0 : UNKNOWN_TID;
		tracker->cpus[cpu].since_ns = config->start_ns;
	}
	vec_for_each(each, &tracker->events)
		if (each->role == ROLE_SWITCH)
			tracker->states = sched_states_find(config->machine);
}

static inline struct tracked *look_up(struct tracker *tracker, pid_t tid)
{
	struct tracked **cached = &tracker->cached[(u32)tid % NR_CACHED];

	if (tid <= 0)
		return NULL;
	if (unlikely(!*cached || (*cached)->id != tid))
		*cached = hash_find(&tracker->threads, &tid);
	return *cached;
}

static struct tracked *add(struct tracker *tracker, pid_t tid)
{
	memset(tracker->cached, 0, sizeof(tracker->cached));
	return hash_insert(&tracker->threads, &tid);
}

static void forget(struct tracker *tracker, pid_t tid)
{
	memset(tracker->cached, 0, sizeof(tracker->cached));
	hash_remove(&tracker->threads, &tid);
}

/* With `only_runs`, these are most threads. They are kept until now only to save time. */
static void forget_unknown(struct tracker *tracker)
{
	__autovec pid_vec ids = {};
	const struct tracked *tracked;

	hash_for_each(tracked, &tracker->threads)
		if (tracked->belief == UNKNOWN)
			vec_push(&ids, tracked->id);
	vec_for_each(id, &ids)
		forget(tracker, *id);
}

/* NULL if it is not wanted. The source has @chosen it already, unless a tracepoint's field names it. */
static struct tracked *find(struct tracker *tracker, struct thread thread, bool chosen)
{
	const struct tracker_config *config = &tracker->config;
	struct tracked *tracked = look_up(tracker, thread.tid);
	const struct member *member = NULL;
	bool inside;

	if (thread.tid <= 0)
		return NULL;
	if (!tracked || tracked->now.depth) {
		member = config->members ? members_find(config->members, thread.tid) : NULL;
		inside = chosen || member || !config->members;
		if (!inside && !config->unrelated)
			return NULL;
		if (!tracked && tracker->threads.len == TRACKER_MAX_THREADS && config->only_runs)
			forget_unknown(tracker);
		if (!tracked && tracker->threads.len == TRACKER_MAX_THREADS) {
			tracker->counts.refused++;
			return NULL;
		}
		tracked = tracked ?: add(tracker, thread.tid);
		tracked->now.depth = inside ? 0 : DEPTH_UNRELATED;
		tracked->now.thread.tid = tracked->id = thread.tid;
	}
	if (thread.pid > 0 || member)
		tracked->now.thread.pid = thread.pid > 0 ? thread.pid : member->pid;
	return tracked;
}

static bool is_in(const struct tracked *tracked, enum thread_state state)
{
	return tracked->belief >= PRESUMED && tracked->now.state == state;
}

static void give(struct tracker *tracker, struct tracked *tracked, u64 now_ns,
		 enum interval_end end)
{
	struct interval *interval = &tracked->now;

	interval->to_ns = MAX(now_ns, interval->new_ns);
	interval->end = end;
	if (end != END_PENDING || interval->to_ns > interval->new_ns)
		tracker->config.emit(tracker->config.arg, interval);
	interval->new_ns = interval->to_ns;
}

static void begin(struct tracked *tracked, enum thread_state state, enum interval_start start,
		  u64 now_ns, int cpu)
{
	struct interval *interval = &tracked->now;

	*interval = (struct interval){
		.from_ns = now_ns,
		.new_ns = now_ns,
		.cgroup = interval->cgroup,
		.thread = interval->thread,
		.cpu = cpu,
		.state = state,
		.start = start,
		.depth = interval->depth,
		.blocked = WAITS_ASLEEP,
		.call = WAITS_UNKNOWN_CALL,
	};
	tracked->belief = SEEN;
	tracked->left_early = false;
}

/* A CPU has @thread, although the one before was not seen to leave. */
static void replace_runner(struct tracker *tracker, int number, struct thread thread, u64 now_ns)
{
	struct tracked_cpu *cpu = &tracker->cpus[number];
	struct tracked *before = look_up(tracker, cpu->tid);
	const struct tracked *leader;

	cpu->tid = thread.tid;
	if (!before || !is_in(before, THREAD_RUNNING) || before->now.cpu != number)
		return;
	/* An exec gives a thread its process's id. */
	leader = look_up(tracker, thread.tid);
	if (thread.tid > 0 && thread.tid == before->now.thread.pid && thread.pid == thread.tid &&
	    (!leader || leader->belief != SEEN)) {
		give(tracker, before, now_ns, END_EXIT);
		forget(tracker, before->id);
		return;
	}
	tracker->counts.missed++;
	before->belief = UNKNOWN;
}

/* @thread has the sample's CPU, whether or not it was seen to get that. */
static struct tracked *see_running(struct tracker *tracker, const struct sample *sample,
				   struct thread thread)
{
	struct tracked_cpu *cpu = &tracker->cpus[sample->cpu];
	bool first_on_cpu = cpu->tid == UNKNOWN_TID;
	u64 from_ns = sample->time_ns;
	struct tracked *tracked;

	/* perf no longer knows the id of a task that was reaped but has yet to leave its CPU. */
	if (thread.tid < 0)
		thread = (struct thread){ .tid = MAX(cpu->tid, 0) };
	if (cpu->tid != thread.tid)
		replace_runner(tracker, sample->cpu, thread, from_ns);
	tracked = find(tracker, thread, !sample->record);
	if (!tracked)
		return NULL;
	tracked->now.cgroup = sample->cgroup ?: tracked->now.cgroup;
	if (is_in(tracked, THREAD_RUNNING) && tracked->now.cpu == sample->cpu)
		return tracked;

	if (tracked->belief == SEEN && tracked->now.state == THREAD_OFF_CPU)
		give(tracker, tracked, from_ns, END_UNSEEN);
	else if (tracked->belief == SEEN || (tracked->belief == UNKNOWN && !first_on_cpu))
		tracker->counts.missed++;
	else if (first_on_cpu && !tracker->config.one_sided && tracked->belief != UNKNOWN &&
		 (tracked->belief == PRESUMED || sample->record || tracker->config.only_runs))
		from_ns = MIN(from_ns, MAX(cpu->since_ns, tracked->now.new_ns));
	begin(tracked, THREAD_RUNNING, START_UNSEEN, from_ns, sample->cpu);
	return tracked;
}

static struct thread thread_of(const struct sample *sample)
{
	return (struct thread){ sample->pid, sample->tid };
}

/* Ends its run. NULL if nothing more is wanted of the thread. */
static struct tracked *leave(struct tracker *tracker, const struct sample *sample,
			     struct thread thread, enum interval_end end)
{
	struct tracked *tracked = see_running(tracker, sample, thread);

	tracker->cpus[sample->cpu].tid = 0;
	if (!tracked)
		return NULL;
	give(tracker, tracked, sample->time_ns, end);
	tracked->belief = UNKNOWN;
	tracked->seen_to_leave = true;
	if (end == END_EXIT)
		forget(tracker, tracked->id);
	return end == END_EXIT || tracker->config.only_runs ? NULL : tracked;
}

/* As in bpf/waits.bpf.c: who had the CPU at an arbitrary moment of the wait. */
static pid_t find_holder(const struct tracked_cpu *cpu, u64 from_ns, u64 to_ns, pid_t last)
{
	u64 at_ns = from_ns + ((to_ns - from_ns) >> 8) * ((to_ns * 0x61c8864680b583ebULL) >> 56);

	for (u64 age = 1; age <= MIN(cpu->nr_turns, NR_TURNS); age++) {
		const struct turn *turn = &cpu->turns[(cpu->nr_turns - age) % NR_TURNS];

		if (turn->since_ns <= at_ns || age == NR_TURNS)
			return turn->tid;
	}
	return last;
}

static void wake(struct tracker *tracker, struct tracked *tracked, pid_t waker, u64 now_ns, int cpu)
{
	stack_id stack = tracked->now.stack;

	tracked->now.other = waker;
	give(tracker, tracked, now_ns, END_SEEN);
	begin(tracked, THREAD_RUNNABLE, START_WAKEUP, tracked->now.to_ns, cpu);
	tracked->now.stack = stack;
}

/* @last had the CPU before, if that is known. */
static void arrive(struct tracker *tracker, const struct sample *sample, struct thread thread,
		   pid_t last)
{
	struct tracked_cpu *cpu = &tracker->cpus[sample->cpu];
	u64 now_ns = sample->time_ns;
	struct tracked *tracked;

	if (cpu->tid != thread.tid)
		replace_runner(tracker, sample->cpu, (struct thread){ .tid = MAX(thread.tid, 0) },
			       now_ns);
	tracked = find(tracker, thread, !sample->record);
	if (!tracked)
		return;
	if (is_in(tracked, THREAD_BLOCKED) && tracked->early_wake_ns &&
	    tracked->now.from_ns - tracked->early_wake_ns <= EARLY_WAKE_NS)
		wake(tracker, tracked, tracked->early_waker, tracked->now.from_ns, sample->cpu);

	if (is_in(tracked, THREAD_BLOCKED)) {
		tracked->now.other = WAITS_BY_UNSEEN;
		give(tracker, tracked, now_ns, END_UNSEEN);
	} else if (is_in(tracked, THREAD_RUNNABLE)) {
		tracked->now.cpu = sample->cpu;
		tracked->now.other =
			find_holder(cpu, MIN(tracked->now.from_ns, now_ns), now_ns, last);
		give(tracker, tracked, now_ns, END_SEEN);
	} else if (is_in(tracked, THREAD_OFF_CPU)) {
		give(tracker, tracked, now_ns, END_SEEN);
	} else if (is_in(tracked, THREAD_RUNNING)) {
		tracker->counts.missed++;
	}
	begin(tracked, THREAD_RUNNING, START_SWITCH, now_ns, sample->cpu);
	tracked->early_wake_ns = 0;
}

static void take_tick(struct tracker *tracker, const struct sample *sample)
{
	struct tracked *tracked = see_running(tracker, sample, thread_of(sample));

	if (tracked)
		give(tracker, tracked, sample->time_ns, END_PENDING);
}

static void take_record(struct tracker *tracker, const struct sample *sample)
{
	const struct sampling *sampling = &sample->event->sampling;
	struct tracked *tracked;

	if (sample->kind == SAMPLE_SWITCH_IN) {
		arrive(tracker, sample, thread_of(sample), 0);
	} else if (sample->kind == SAMPLE_EXIT) {
		/* A thread's own events end here, before its last switch. */
		if (tracker->config.members && look_up(tracker, sample->tid))
			leave(tracker, sample, thread_of(sample), END_EXIT);
	} else if (sample->kind == SAMPLE_SWITCH_OUT) {
		/* Its switch in may be missing. */
		tracked = look_up(tracker, sample->tid);
		if (tracked && tracked->belief == SEEN && tracked->now.state == THREAD_OFF_CPU)
			return;
		tracked = leave(tracker, sample, thread_of(sample), END_SEEN);
		if (!tracked)
			return;
		begin(tracked, THREAD_OFF_CPU, START_SWITCH, tracked->now.to_ns, sample->cpu);
		tracked->now.stack = tracked->next_stack;
		tracked->next_stack = NO_STACK;
	} else if (sampling->config == PERF_COUNT_SW_CONTEXT_SWITCHES) {
		tracked = see_running(tracker, sample, thread_of(sample));
		if (tracked)
			tracked->next_stack = sample->stack;
	} else {
		take_tick(tracker, sample);
	}
}

static void switch_out(struct tracker *tracker, const struct sample *sample,
		       const struct sched_hit *hit, bool for_stack)
{
	struct thread thread = { sample->tid == hit->tids[0] ? sample->pid : 0, hit->tids[0] };
	struct tracked *tracked = look_up(tracker, thread.tid);
	u8 state = sched_states_read(&tracker->states, (u32)hit->state);

	/* The two events of one switch come in either order. */
	if (tracked && tracked->left_early && !for_stack) {
		tracked->left_early = false;
		return;
	}
	if (tracked && for_stack && tracked->belief == SEEN &&
	    tracked->now.state != THREAD_RUNNING && tracked->now.start == START_SWITCH &&
	    !tracked->now.stack) {
		tracked->now.stack = sample->stack;
		tracked->now.from_ns = tracked->now.new_ns = sample->time_ns;
		return;
	}
	tracked = leave(tracker, sample, thread, state & SCHED_STATE_DEAD ? END_EXIT : END_SEEN);
	if (!tracked)
		return;
	begin(tracked, state ? THREAD_BLOCKED : THREAD_RUNNABLE, START_SWITCH, tracked->now.to_ns,
	      sample->cpu);
	/* Inside a PID namespace, only the sample's own ids have names. */
	if (!tracker->fields_match)
		tracked->now.thread = thread_of(sample);
	tracked->left_early = for_stack;
	tracked->now.stack = sample->stack;
	tracked->now.sleep = state;
	if (state & SCHED_STATE_STOPPED)
		tracked->now.blocked = WAITS_STOPPED;
	else if (state & SCHED_STATE_UNINTERRUPTIBLE)
		tracked->now.blocked = WAITS_UNINTERRUPTIBLE;
}

static void take_switch(struct tracker *tracker, const struct sample *sample, bool for_stack)
{
	struct sched_hit hit = sched_hit_read(&tracker->layouts, sample);
	struct tracked_cpu *cpu = &tracker->cpus[sample->cpu];

	if (hit.tids[0] < 0 || hit.tids[1] < 0)
		return;
	switch_out(tracker, sample, &hit, for_stack);
	if (for_stack)
		return;
	tracker->counts.switches++;
	arrive(tracker, sample, (struct thread){ .tid = hit.tids[1] }, hit.tids[0]);
	if (!tracker->config.members || tracker->config.unrelated)
		cpu->turns[cpu->nr_turns++ % NR_TURNS] =
			(struct turn){ sample->time_ns, hit.tids[1] };
}

/*
 * Unlike sched_waking, sched_wakeup may fire in an interrupt that the waker sent to another CPU.
 * That is never a soft one.
 */
static pid_t waker_of(const struct sample *sample, enum role role)
{
	if (sample->lacks_flags)
		return WAITS_BY_UNSEEN;
	if (sample->tid > 0 && !sample_in_interrupt(sample))
		return sample->tid;
	if (sample_interrupt_flags(sample) == FLAG_SOFTIRQ)
		return WAITS_BY_INTERRUPT;
	return role == ROLE_WAKING && sample->tid >= 0 ? WAITS_BY_INTERRUPT : WAITS_BY_UNSEEN;
}

static void take_wake(struct tracker *tracker, const struct sample *sample, enum role role)
{
	struct sched_hit hit = sched_hit_read(&tracker->layouts, sample);
	int cpu = (u32)hit.to_cpu < (u32)tracker->config.nr_cpus ? hit.to_cpu : sample->cpu;
	struct tracked *tracked;

	if (hit.tids[0] == sample->tid || tracker->config.only_runs)
		return;
	tracked = find(tracker, (struct thread){ .tid = hit.tids[0] }, false);
	if (!tracked)
		return;
	if (role == ROLE_BIRTH || tracked->belief == UNKNOWN) {
		begin(tracked, THREAD_RUNNABLE, role == ROLE_BIRTH ? START_BIRTH : START_WAKEUP,
		      sample->time_ns, cpu);
		return;
	}
	if (tracked->belief == FIRST_SIGHT)
		begin(tracked, THREAD_BLOCKED, START_UNSEEN,
		      MIN(tracker->whole_since_ns, sample->time_ns), cpu);

	if (tracked->now.state >= THREAD_BLOCKED) {
		tracked->early_wake_ns = 0;
		wake(tracker, tracked, waker_of(sample, role), sample->time_ns, cpu);
	} else if (role == ROLE_WAKING && tracked->now.state == THREAD_RUNNING) {
		tracked->early_waker = waker_of(sample, role);
		tracked->early_wake_ns = sample->time_ns;
	}
}

void tracker_take(struct tracker *tracker, const struct sample *sample)
{
	if (unlikely((u32)sample->cpu >= (u32)tracker->config.nr_cpus))
		return;
	vec_for_each(each, &tracker->events) {
		if (each->event != sample->event)
			continue;
		if (each->role == ROLE_RECORDS)
			take_record(tracker, sample);
		else if (each->role == ROLE_SWITCH || each->role == ROLE_SWITCH_STACK)
			take_switch(tracker, sample, each->role == ROLE_SWITCH_STACK);
		else if (each->role == ROLE_TICK || each->role == ROLE_EXEC)
			take_tick(tracker, sample);
		else
			take_wake(tracker, sample, each->role);
		return;
	}
}

void tracker_presume(struct tracker *tracker, const struct interval *interval)
{
	struct tracked *tracked = find(tracker, interval->thread, false);

	/* A recording tells the stacks after the profiler has presumed the states. */
	if (tracked && tracked->belief == PRESUMED && !tracked->now.stack)
		tracked->now.stack = interval->stack;
	if (!tracked || tracked->belief != FIRST_SIGHT || interval->state < THREAD_BLOCKED)
		return;
	begin(tracked, interval->state, START_UNSEEN, interval->from_ns, 0);
	tracked->belief = PRESUMED;
	tracked->now.sleep = interval->sleep;
	tracked->now.stack = interval->stack;
}

/* Only the runs on the other CPUs are still certain. */
void tracker_lose(struct tracker *tracker, const struct loss *loss)
{
	__autovec VEC(struct tracked) ended = {};
	struct tracked *tracked;

	hash_for_each(tracked, &tracker->threads) {
		if (is_in(tracked, THREAD_RUNNING) && tracked->now.cpu != loss->cpu)
			continue;
		if (tracked->belief >= PRESUMED)
			give(tracker, tracked, loss->from_ns, END_LOSS);
		vec_push(&ended, *tracked);
	}
	vec_for_each(each, &ended) {
		const struct interval *interval = &each->now;

		forget(tracker, each->id);
		/* Its exit may be among what was lost. */
		if (interval->state == THREAD_OFF_CPU &&
		    machine_task_alive(tracker->config.machine, interval->thread.tid))
			tracker_presume(tracker, &(struct interval){ .from_ns = loss->to_ns,
								     .thread = interval->thread,
								     .state = THREAD_OFF_CPU });
	}
	tracker->whole_since_ns = MAX(tracker->whole_since_ns, loss->to_ns);
	if ((u32)loss->cpu < (u32)tracker->config.nr_cpus)
		tracker->cpus[loss->cpu] = (struct tracked_cpu){ UNKNOWN_TID, loss->to_ns };
}

void tracker_flush(struct tracker *tracker, u64 now_ns, enum interval_end end)
{
	struct tracked *tracked;

	hash_for_each(tracked, &tracker->threads)
		if (tracked->belief >= PRESUMED &&
		    (!tracker->config.one_sided || tracked->seen_to_leave))
			give(tracker, tracked, now_ns, end);
	if (tracker->config.only_runs && !tracker->config.one_sided)
		forget_unknown(tracker);
}

void tracker_list(const struct tracker *tracker, interval_fn *see, void *arg)
{
	const struct tracked *tracked;

	hash_for_each(tracked, &tracker->threads) {
		struct interval interval = tracked->now;

		interval.to_ns = interval.new_ns;
		interval.end = END_PENDING;
		if (tracked->belief >= PRESUMED)
			see(arg, &interval);
	}
}

void tracker_hold_stacks(const struct tracker *tracker, struct stacks *stacks)
{
	const struct tracked *tracked;

	hash_for_each(tracked, &tracker->threads) {
		stacks_hold(stacks, tracked->now.stack);
		stacks_hold(stacks, tracked->next_stack);
	}
}

struct tracker_counts tracker_counts(const struct tracker *tracker)
{
	return tracker->counts;
}
