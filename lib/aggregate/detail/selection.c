// SPDX-License-Identifier: GPL-2.0-only
/* The same* selectors, and the task that they follow from CPU to CPU. */
#include "aggregate/detail/selection.h"

#include "aggregate/detail/history.h"

static bool among(const int pair[2], int value)
{
	return value >= 0 && (value == pair[0] || value == pair[1]);
}

/* The next sample in the outlier's span, whether or not it is selected. */
static const struct sample *next_sample(struct history_cursor *cursor,
					const struct outlier *outlier)
{
	const struct history_entry *entry;

	while ((entry = history_next(cursor)) &&
	       entry->from_ns <= outlier->end_ns + outlier->after_ns)
		if (!entry->is_loss)
			return entry->sample;
	return NULL;
}

/* A wake-up and a switch name only the thread. */
static pid_t process_of(struct machine *machine, struct history_cursor cursor,
			const struct outlier *outlier, pid_t tid)
{
	const struct sample *sample;

	if (outlier->start->tid == tid)
		return outlier->start->pid;
	while ((sample = next_sample(&cursor, outlier)))
		if (sample->tid == tid)
			return sample->pid;
	return (machine ? machine_task_process(machine, tid) : 0) ?: tid;
}

static void find_threads(struct selection *selection, const struct outlier *outlier)
{
	struct selector *selector = selection->selector;
	struct history_cursor cursor = { selector->history,
					 earlier_by(outlier->start->time_ns,
						    selector->config.spec.before_ns) };
	const struct sample *sample;

	if (selector->config.pair_keys == PAIR_BY_THREAD && selection->task > 0)
		selection->pids[0] =
			process_of(selector->config.machine, cursor, outlier, selection->task);
	hash_clear(&selector->threads);
	for (int side = 0; side < 2; side++) {
		hash_insert(&selector->threads, &selection->pids[side]);
		hash_insert(&selector->threads, &selection->tids[side]);
	}
	while ((sample = next_sample(&cursor, outlier)))
		if (among(selection->pids, sample->pid))
			hash_insert(&selector->threads, &sample->tid);
}

static void compare_with(struct selection *selection, int side, const struct sample *sample)
{
	selection->cpus[side] = sample->cpu;
	if (selection->selector->config.pair_keys == PAIR_BY_THREAD || sample->tid <= 0)
		return;
	selection->pids[side] = sample->pid;
	selection->tids[side] = sample->tid;
}

void selection_init(struct selection *selection, struct selector *selector,
		    const struct outlier *outlier)
{
	unsigned int sides = selector->config.spec.sides ?: SIDE_START | SIDE_END;
	bool by_thread = selector->config.pair_keys == PAIR_BY_THREAD;
	pid_t task = by_thread ? (pid_t)outlier->key : outlier->start->tid;

	*selection = (struct selection){ selector,   outlier->key, { -1, -1 }, { -1, -1 },
					 { -1, -1 }, task ?: -1,   -1 };
	if (sides & SIDE_START)
		compare_with(selection, 0, outlier->start);
	if (sides & SIDE_END && outlier->end)
		compare_with(selection, 1, outlier->end);
	if (by_thread)
		selection->tids[0] = selection->task;
	/* Where the task was woken from says nothing about its wait. */
	if (sides & SIDE_START && task != outlier->start->tid) {
		int cpu = sched_hit_read(&selector->layouts, outlier->start).to_cpu;

		selection->cpus[0] = cpu < 0 ? outlier->start->cpu : cpu;
	}
	if (selector->config.spec.same & SAME_PID)
		find_threads(selection, outlier);
}

static enum task_change switched_out(int state)
{
	if (!(state & SCHED_STATE_ALL))
		return TASK_PREEMPTED;
	if (state & SCHED_STATE_DEAD)
		return TASK_EXITED;
	return state & SCHED_STATE_UNINTERRUPTIBLE ? TASK_WAITING : TASK_SLEEPING;
}

static enum task_change follow(struct selection *selection, const struct sample *sample,
			       const struct sched_hit *hit)
{
	enum task_change change;

	if (selection->task < 0 || !(selection->selector->config.spec.same & SAME_CPU))
		return TASK_UNCHANGED;
	if (hit->action == SCHED_HIT_OTHER || !among(hit->tids, selection->task)) {
		if (sample->tid == selection->task)
			selection->task_cpu = sample->cpu;
		return TASK_UNCHANGED;
	}
	if (hit->action != SCHED_HIT_SWITCH) {
		selection->task_cpu = hit->to_cpu;
		return hit->action == SCHED_HIT_WAKE ? TASK_WOKEN : TASK_MIGRATED;
	}
	change = hit->tids[1] == selection->task ? TASK_RUNNING : switched_out(hit->state);
	selection->task_cpu = change == TASK_RUNNING || change == TASK_PREEMPTED ? sample->cpu : -1;
	return change;
}

void selection_pass_start(struct selection *selection, const struct sample *start,
			  enum task_change *change)
{
	struct sched_hit hit = sched_hit_read(&selection->selector->layouts, start);

	*change = follow(selection, start, &hit);
}

static bool touches(const struct sample *sample, const struct sched_hit *hit, int cpu)
{
	return cpu >= 0 && (cpu == sample->cpu || cpu == hit->to_cpu || cpu == hit->from_cpu);
}

static bool same_cpu(const struct selection *selection, const struct sample *sample,
		     const struct sched_hit *hit, enum task_change change)
{
	if (touches(sample, hit, selection->cpus[0]) || touches(sample, hit, selection->cpus[1]))
		return true;
	return selection->selector->config.spec.sides != SIDE_END &&
	       (change || touches(sample, hit, selection->task_cpu));
}

static bool same_pid(const struct selection *selection, const struct sample *sample,
		     const struct sched_hit *hit)
{
	for (int i = 0; i < 2; i++)
		if (hit->tids[i] > 0 && hash_find(&selection->selector->threads, &hit->tids[i]))
			return true;
	return among(selection->pids, sample->pid);
}

static bool same_tid(const struct selection *selection, const struct sample *sample,
		     const struct sched_hit *hit)
{
	return among(selection->tids, sample->tid) || among(selection->tids, hit->tids[0]) ||
	       among(selection->tids, hit->tids[1]);
}

static bool same_key(const struct selection *selection, const struct sample *sample)
{
	const struct detail_config *config = &selection->selector->config;
	enum pair_keys keys = config->pair_keys;
	bool keyed = false;

	vec_for_each(key, &config->keys) {
		struct expr_value value;

		/* The history has one sample for all the listings of an event. */
		if (!sample->record || key->event->registers != sample->event->registers ||
		    !streq(key->event->source, sample->event->source))
			continue;
		keyed = true;
		if (expr_eval(key->expr, &sample->input, &value) >= 0 &&
		    value.number == selection->key)
			return true;
	}
	return !keyed && keys != PAIR_BY_VALUE &&
	       selection->key == (u64)(keys == PAIR_BY_CPU ? sample->cpu : sample->tid);
}

bool selection_takes(struct selection *selection, const struct sample *sample,
		     enum task_change *change)
{
	unsigned int same = selection->selector->config.spec.same;
	struct sched_hit hit;

	if (!same)
		return true;
	hit = sched_hit_read(&selection->selector->layouts, sample);
	*change = follow(selection, sample, &hit);
	return (same & SAME_CPU && same_cpu(selection, sample, &hit, *change)) ||
	       (same & SAME_TID && same_tid(selection, sample, &hit)) ||
	       (same & SAME_PID && same_pid(selection, sample, &hit)) ||
	       (same & SAME_KEY && same_key(selection, sample));
}
