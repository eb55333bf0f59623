// SPDX-License-Identifier: GPL-2.0-only
/*
 * How long do tasks spend in each state?
 *
 * A thread's pending start is its state: each switch or wake-up ends one and begins the next. That is
 * a plan, so that the kernel can run it. The exports take the intervals of the same events. With stacks,
 * and on a recording that has intervals, the plan counts those instead.
 */
#include <inttypes.h>

#include <kscope/intervals.h>
#include <kscope/sampling.h>

#include "latency.h"

/* The tags, which are also the kinds of row. A sleep has its bit of prev_state. */
enum { RUNNING = -1, RUNNABLE };
#define TAG_RUNNING "-1"

/* In the order of the table. The last two are the states of the dead. */
static const char *const letters[] = { "S", "D", "T", "t", "P", "I", "X", "Z" };
enum { INTERRUPTIBLE, UNINTERRUPTIBLE, NR_SLEEPS = ARRAY_SIZE(letters) - 2 };

struct task_state {
	struct latency latency;
	bool only_s, only_d, no_s;
	const char *comms;

	u64 bits[ARRAY_SIZE(letters)];
	bool stacks;
	char *on_cpus;		   /* a test for -C */
	struct perf_cpu_map *cpus; /* the same, or NULL */
};

static const struct option_spec options[] = {
	OPTION_FLAG(struct task_state, only_s, "interruptible",
		    "Measure only interruptible sleeps (S)", .letter = 'S'),
	OPTION_FLAG(struct task_state, only_d, "uninterruptible",
		    "Measure only uninterruptible sleeps (D)", .letter = 'D'),
	OPTION_FLAG(struct task_state, no_s, "no-interruptible", "Measure every state but S"),
	OPTION_STRING(struct task_state, comms, "filter", "COMMS",
		      "Measure only the threads with these names, as in 'sshd,nginx*'"),
	LATENCY_OPTIONS,
	{},
};

/* R, the sleeps, then RD. */
static unsigned int rank_of(const struct task_state *state, s64 tag)
{
	unsigned int sleep = 0;

	while (sleep < NR_SLEEPS && (!tag || state->bits[sleep] != (u64)tag))
		sleep++;
	return tag == RUNNING ? 0 : 1 + sleep;
}

static const char *name_of(const struct task_state *state, s64 tag)
{
	unsigned int rank = rank_of(state, tag);

	return !rank ? "R" : rank > NR_SLEEPS ? "RD" : letters[rank - 1];
}

static void kind_columns(struct prof_dev *dev, struct report *report)
{
	report_column(report, KEY_COLUMN(COLUMN_INTEGER, .sort_rank = 2));
	report_column(report, KEY_COLUMN(COLUMN_TEXT, "state", "St"));
}

static void kind_cells(struct prof_dev *dev, struct report *report, u64 kind)
{
	report_unsigned(report, rank_of(dev->state, kind));
	report_text(report, name_of(dev->state, kind));
}

static void write_start(struct prof_dev *dev, s64 tag, struct writer *out)
{
	writer_string(out, name_of(dev->state, tag));
}

static void write_kind(struct prof_dev *dev, u64 kind, struct writer *out)
{
	write_start(dev, kind, out);
}

static bool only_sleeps(const struct task_state *state)
{
	return state->only_s || state->only_d;
}

static void write_heading(struct prof_dev *dev, const struct pair *pair)
{
	const char *comm = comms_get(dev->machine->comms, (pid_t)pair->start.key, -1);
	__autofree char *heading =
		xasprintf("task-state: %" PRIu64 " %s %s %.3f ms", pair->start.key, comm,
			  pair->start.tag == RUNNABLE ? "RUNDELAY" : "WAIT",
			  (double)pair->delay_ns / NSEC_PER_MSEC);

	output_pair(dev->output, pair->delay_ns, heading);
}

static void outlier(struct prof_dev *dev, const struct pair *pair)
{
	if (!dev->is_source)
		write_heading(dev, pair);
	prof_dev_print_event(dev, pair->start.sample);
	prof_dev_print_event(dev, pair->end);
}

/* Most of a machine's threads are asleep on purpose, and would crowd out one that is stuck. */
static bool is_overdue(struct prof_dev *dev, s64 tag)
{
	const struct task_state *state = dev->state;

	return prof_dev_by_thread(dev) || state->comms || state->only_s ||
	       !strchr("SPI", *name_of(state, tag));
}

/* Whether that sleep is measured. */
static bool blocked_in(struct prof_dev *dev, pid_t tid, char letter, s64 *tag)
{
	const struct task_state *state = dev->state;
	bool chosen = (letter == 'S' && state->only_s) || (letter == 'D' && state->only_d);

	if (only_sleeps(state) ? !chosen : letter == 'S' && state->no_s)
		return false;
	for (int sleep = 0; sleep < NR_SLEEPS; sleep++) {
		if (*letters[sleep] == letter) {
			*tag = (s64)state->bits[sleep];
			return true;
		}
	}
	return false;
}

static const struct latency_class class = {
	.keys = PAIR_BY_THREAD,
	.kind_columns = kind_columns,
	.kind_cells = kind_cells,
	.write_start = write_start,
	.write_kind = write_kind,
	.outlier = outlier,
	.is_overdue = is_overdue,
};

/* A recording keeps the stacks of the threads that are asleep at the start, for a later export. */
static bool is_tracked(struct prof_dev *dev)
{
	const struct task_state *state = dev->state;

	return prof_dev_exporting(dev) || (state->stacks && dev->options->recording);
}

static void track(struct prof_dev *dev, const struct event *event)
{
	if (is_tracked(dev))
		prof_dev_track(dev, event);
}

/* Adds a rule whose start step is for the threads whose @text.comm passes --filter. */
static int add_rule(struct prof_dev *dev, struct event *event, struct latency_rule text,
		    struct error *err)
{
	const struct task_state *state = dev->state;
	__autofree char *named = NULL, *start_if = NULL;
	int r = sched_comm_test(state->comms, text.comm, &named, err);

	if (r < 0)
		return r;
	if (text.steps.start_if)
		start_if = xasprintf("(%s) && %s", text.steps.start_if, named);
	text.steps.start_if = start_if;
	text.kind = "_tag";
	return latency_add_rule(dev, event, &text, NULL, err);
}

static u64 sleep_bits(const struct task_state *state)
{
	u64 bits = 0;

	for (int sleep = 0; sleep < NR_SLEEPS; sleep++)
		bits |= state->bits[sleep];
	return bits;
}

/* A test of sched_switch that the kernel can run too: the task leaves in a state that is measured. */
static char *leaves_measured(const struct task_state *state)
{
	u64 s = state->bits[INTERRUPTIBLE], d = state->bits[UNINTERRUPTIBLE];
	u64 unwanted = state->bits[NR_SLEEPS] | state->bits[NR_SLEEPS + 1] | (state->no_s ? s : 0);

	if (only_sleeps(state))
		return xasprintf("(prev_state & %" PRIu64 ")",
				 (state->only_s ? s : 0) | (state->only_d ? d : 0));
	return xasprintf("prev_pid != 0 && !(prev_state & %" PRIu64 ")", unwanted);
}

/* Without @starts, another event begins the waits, and may have fired for this switch already. */
static int add_switch_out(struct prof_dev *dev, struct event *event, bool starts, struct error *err)
{
	const struct task_state *state = dev->state;
	__autofree char *measured = leaves_measured(state);
	__autofree char *waits = xasprintf("%s && %s", measured, state->on_cpus);
	__autofree char *stale = xasprintf("_tag == %d || !(%s)", RUNNING, waits);
	__autofree char *ran = xasprintf("_tag == %d && %s", RUNNING, state->on_cpus);
	__autofree char *tag = xasprintf("prev_state & %" PRIu64, sleep_bits(state));
	struct latency_rule out = { { "prev_pid", starts ? "1" : stale, ran, starts ? waits : NULL,
				      tag },
				    .comm = "prev_comm" };

	return add_rule(dev, event, out, err);
}

/*
 * The switches that begin a wait, as an event of their own: the kernel filters it, and it fires only
 * in the target's threads. So only these pay for a stack.
 */
static int add_waits(struct prof_dev *dev, struct error *err)
{
	const struct task_state *state = dev->state;
	__autofree char *measured = leaves_measured(state), *named = NULL, *filter = NULL;
	struct event *event;
	int r = sched_comm_test(state->comms, "prev_comm", &named, err);

	if (r < 0)
		return r;
	filter = state->comms ? xasprintf("%s && %s", measured, named) : xstrdup(measured);
	r = prof_dev_add_tracepoint(dev, SCHED_SWITCH, filter, &event, err);
	if (r < 0)
		return r;
	if (prof_dev_by_thread(dev) && event->stack.user != UNWIND_NONE)
		event_set_user_stack(event, dev->options->callchain.user.method ?: UNWIND_DWARF);
	track(dev, event);
	return add_switch_out(dev, event, true, err);
}

static int add_switches(struct prof_dev *dev, struct error *err)
{
	const struct task_state *state = dev->state;
	__autofree char *waited = xasprintf("_tag == %d && %s", RUNNABLE, state->on_cpus);
	/* This discards a sleep whose wake-up was not seen, as when a signal cut it short at once. */
	struct latency_rule in = { { "next_pid", "1", waited,
				     only_sleeps(state) ? NULL : "next_pid != 0", TAG_RUNNING },
				   .comm = "next_comm" };
	struct event *event;
	int r = prof_dev_add_tracepoint(dev, SCHED_SWITCH, NULL, &event, err);

	if (r < 0)
		return r;
	sched_watch_last_switch(event);
	dev->plan->pairing.marks_outlive_exit = true;
	event_drop_stack(event);
	track(dev, event);
	return add_switch_out(dev, event, !state->stacks, err) ?: add_rule(dev, event, in, err);
}

/* A waker's stack is only ever printed. */
static bool shows_wakers(struct prof_dev *dev)
{
	return latency_of(dev)->than_ns && !prof_dev_exporting(dev);
}

static int add_event(struct prof_dev *dev, const char *name, struct latency_rule text,
		     struct error *err)
{
	struct event *event;
	int r = prof_dev_add_tracepoint(dev, name, NULL, &event, err);

	if (r < 0)
		return r;
	if (event->about)
		event_watch_subject(event);
	track(dev, event);
	/* User frames have names only in the target. */
	if (!shows_wakers(dev) || !event->about)
		event_drop_stack(event);
	else if (prof_dev_by_thread(dev))
		event_set_user_stack(event, UNWIND_NONE);
	return add_rule(dev, event, text, err);
}

static int add_other_events(struct prof_dev *dev, bool has_births, struct error *err)
{
	const struct task_state *state = dev->state;
	/* Waking a task that is running or runnable changes nothing. */
	const char *wakes = "_pending ? _tag > 0 : pid != common_pid && pid != 0";
	struct latency_rule wakeup = {
		{ "pid", "_tag > 0", "1", only_sleeps(state) ? NULL : wakes }, .comm = "comm"
	};
	struct latency_rule birth = { { "pid", .start_if = "1" }, .comm = "comm" };
	struct latency_rule exec = { { .start_if = "!_pending", .tag = TAG_RUNNING },
				     .comm = "_comm" };
	int r = add_event(dev, sched_wakeup_event(dev), wakeup, err);

	if (r < 0 || only_sleeps(state))
		return r;
	r = has_births ? add_event(dev, SCHED_WAKEUP_NEW, birth, err) : 0;
	/* A launched command is already running when it comes into view. */
	if (r == 0 && dev->target->on_exec && latency_can_have(dev, SCHED_EXEC))
		r = add_event(dev, SCHED_EXEC, exec, err);
	return r;
}

static int check_options(struct prof_dev *dev, struct error *err)
{
	const struct task_state *state = dev->state;

	if (state->only_s && state->no_s)
		return error_usage(err,
				   "-S and --no-interruptible contradict each other; drop one");
	return prof_dev_has_intervals(dev) ? 0 : prof_dev_check_switches(dev, err);
}

/* The sleeps that are measured, as an interval has them. */
static u8 measured_sleeps(const struct task_state *state)
{
	u8 s = SCHED_STATE_INTERRUPTIBLE, d = SCHED_STATE_UNINTERRUPTIBLE;

	if (only_sleeps(state))
		return (state->only_s ? s : 0) | (state->only_d ? d : 0);
	return SCHED_STATE_SLEEPS & ~(state->no_s ? s : 0);
}

/* An event would take a stack at every switch. An interval comes too late to test its name. */
static void try_intervals(struct prof_dev *dev)
{
	const struct task_state *state = dev->state;

	if (state->stacks && !state->comms)
		prof_dev_time_waits(dev, &(struct waits_wanted){
						 .sleeps = measured_sleeps(state),
						 .runnable = !only_sleeps(state),
						 .waker_stacks = shows_wakers(dev),
					 });
}

static int open_on_intervals(struct prof_dev *dev, struct error *err)
{
	const struct task_state *state = dev->state;
	u64 s = state->bits[INTERRUPTIBLE], d = state->bits[UNINTERRUPTIBLE];
	__autofree char *tag = xasprintf("state == %d ? %d : state", INTERVAL_RUNNING, RUNNING);
	__autofree char *test =
		only_sleeps(state) ? xasprintf("state & %" PRIu64,
					       (state->only_s ? s : 0) | (state->only_d ? d : 0)) :
				     xasprintf("!(state & %" PRIu64 ")",
					       INTERVAL_UNKNOWN | (state->no_s ? s : 0));

	return sched_pair_intervals(dev, test, tag, state->comms, err);
}

static int open_on_events(struct prof_dev *dev, struct error *err)
{
	struct task_state *state = dev->state;
	bool has_births = false;
	int r = sched_require_events(dev, only_sleeps(state) ? NULL : &has_births, err);

	latency_watch_blocked(dev, blocked_in, state->comms);
	state->on_cpus = latency_watch_all_cpus(dev);
	r = r ?: add_switches(dev, err);
	if (r == 0 && state->stacks)
		r = add_waits(dev, err);
	return r ?: add_other_events(dev, has_births, err);
}

static int task_state_open(struct prof_dev *dev, struct error *err)
{
	struct sched_states states = sched_states_find(dev->machine);
	struct task_state *state = dev->state;
	int r = check_options(dev, err) ?: latency_open(dev, &class, err);

	if (r < 0)
		return r;
	for (size_t i = 0; i < ARRAY_SIZE(letters); i++)
		state->bits[i] = states.bits[strcspn(SCHED_STATE_LETTERS, letters[i])];
	if (dev->options->target.cpus && !prof_dev_by_thread(dev))
		state->cpus = perf_cpu_map__get(dev->target->cpus);
	state->stacks = dev->options->callchain.all_events || prof_dev_exporting(dev);
	try_intervals(dev);
	if (prof_dev_exporting(dev)) {
		dev->profile = (struct profile_spec){ .event = "off-cpu", .unit = PROFILE_NS };
		dev->plan->needs_samples = "an export takes the stack of every wait";
	}
	return prof_dev_has_intervals(dev) ? open_on_intervals(dev, err) : open_on_events(dev, err);
}

static bool is_named(struct prof_dev *dev, pid_t tid)
{
	const struct task_state *state = dev->state;

	return sched_comm_matches(state->comms, comms_get(dev->machine->comms, tid, -1));
}

/* No event tells of a thread that is asleep already, but its stack holds still. */
static void presume_asleep(struct prof_dev *dev, struct thread thread)
{
	long nr_waits;
	char letter = latency_was_blocked(dev, thread.tid, &nr_waits);
	struct interval sleep = { .from_ns = prof_dev_now(dev),
				  .thread = thread,
				  .state = THREAD_BLOCKED };

	if (!letter || !blocked_in(dev, thread.tid, letter, &(s64){ 0 }) ||
	    !is_named(dev, thread.tid))
		return;
	if (!dev->options->callchain.user.off)
		sleep.stack = sleeper_stack_from_proc(dev->machine, thread, nr_waits);
	if (!sleep.stack)
		sleep.stack = stacks_with_note(dev->machine->stacks, NO_STACK, "[stack not seen]");
	sleep.sleep = 1 << (strchr(SCHED_STATE_LETTERS, letter) - SCHED_STATE_LETTERS);
	latency_set_blocked_stack(dev, thread.tid, sleep.stack);
	prof_dev_presume(dev, &sleep);
}

static void task_state_start(struct prof_dev *dev)
{
	const struct task_state *state = dev->state;
	__autovec thread_vec threads = {};

	latency_start(dev);
	if (state->stacks && latency_of(dev)->blocked && !dev->machine->stored)
		machine_list_threads(dev->machine, &threads);
	vec_for_each(thread, &threads)
		presume_asleep(dev, *thread);
}

/* If so, it sets @tag. */
static bool is_measured(struct prof_dev *dev, const struct interval *wait, s64 *tag)
{
	const struct task_state *state = dev->state;
	/* Otherwise only the waits of such threads have a stack. */
	bool by_name = wait->start == START_UNSEEN || prof_dev_has_intervals(dev);

	*tag = RUNNABLE;
	if ((state->cpus && !cpus_have(state->cpus, wait->cpu)) ||
	    (state->comms && by_name && !is_named(dev, wait->thread.tid)))
		return false;
	if (wait->state == THREAD_RUNNABLE)
		return !only_sleeps(state);
	return wait->sleep && blocked_in(dev, wait->thread.tid,
					 SCHED_STATE_LETTERS[__builtin_ctz(wait->sleep)], tag);
}

static void task_state_interval(struct prof_dev *dev, const struct interval *wait)
{
	const struct task_state *state = dev->state;
	bool early = wait->start == START_UNSEEN;
	bool throughout = early && wait->end == END_STOP && prof_dev_has_intervals(dev);
	s64 tag;

	/* A recording has the stacks that were read at its start. */
	if (early && wait->stack && state->stacks)
		latency_set_blocked_stack(dev, wait->thread.tid, wait->stack);
	if (wait->state == THREAD_RUNNING || wait->end == END_PENDING || wait->end == END_LOSS ||
	    (wait->end == END_UNSEEN && !early) || (!throughout && !wait->stack) ||
	    !is_measured(dev, wait, &tag))
		return;
	if (throughout)
		latency_note_early(dev, wait->thread.tid, tag, wait->stack, interval_length(wait));
	if (wait->stack && interval_length(wait) > latency_of(dev)->than_ns)
		prof_dev_export(dev, &(struct profile_sample){ .time_ns = wait->from_ns,
							       .pid = wait->thread.pid,
							       .tid = wait->thread.tid,
							       .stack = wait->stack,
							       .count = 1,
							       .value = interval_length(wait),
							       .off_cpu = true });
}

static void task_state_close(struct prof_dev *dev)
{
	struct task_state *state = dev->state;

	perf_cpu_map__put(state->cpus);
	free(state->on_cpus);
	latency_close(dev);
}

static const char *const examples[] = {
	"task-state -p 812 --perins -i 1000",
	"task-state -D --than 50ms -g",
	"task-state --filter 'sshd,nginx*' --hist",
	"task-state -g --export off-cpu.svg -- make",
	NULL,
};

MONITOR(task_state) = {
	.name = "task-state",
	.subject = SUBJECT_SCHEDULING,
	.summary = "Time tasks as they run, sleep and wait for a CPU",
	.description =
		"Measures each period that a thread spends in a state: running (R), asleep (S, D, T, t, P, I) "
		"and waiting for a CPU (RD). With --export, draws where the waits began, weighted by "
		"their length: an off-CPU flame graph.",
	.examples = examples,
	.flags = (LATENCY_FLAGS & ~MONITOR_KERNEL_STACKS) | MONITOR_OUTLASTS,
	.options = options,
	.state_size = sizeof(struct task_state),
	.open = task_state_open,
	.start = task_state_start,
	.interval = task_state_interval,
	.drained = latency_drained,
	.report = latency_report,
	.statistics = latency_statistics,
	.close = task_state_close,
};
