// SPDX-License-Identifier: GPL-2.0-only
#include <kscope/plan.h>

#include "vcpu_time.h"

int vcpu_times_open(struct vcpu_times *times, struct prof_dev *dev, struct error *err)
{
	struct event *sched_switch, *wakeup;
	int r;

	times->dev = dev;
	hash_init(&times->vcpus, sizeof(pid_t), sizeof(struct vcpu_time));
	if (!machine_in_initial_pid_namespace(dev->machine))
		return error_system(err, -EOPNOTSUPP,
				    "the scheduler's events give the host's thread ids; run "
				    "kscope outside the PID namespace");
	r = prof_dev_add_tracepoint(dev, SCHED_SWITCH, NULL, &sched_switch, err);
	r = r ?: prof_dev_add_tracepoint(dev, SCHED_WAKEUP, NULL, &wakeup, err);
	if (r)
		return r;
	sched_watch_switch_in(sched_switch);
	prof_dev_track(dev, sched_switch);
	prof_dev_track(dev, wakeup);
	return 0;
}

void vcpu_times_free(struct vcpu_times *times)
{
	hash_free(&times->vcpus);
}

void vcpu_times_reset(struct vcpu_times *times, pid_t tid)
{
	if (times->vcpus.len < times->dev->plan->max_rows || hash_find(&times->vcpus, &tid))
		*(struct vcpu_time *)hash_insert(&times->vcpus, &tid) = (struct vcpu_time){};
	else
		output_gap(times->dev->output, "some vCPUs show no wait or rundelay, as there are "
					       "too many; raise --max-keys");
}

void vcpu_times_add(struct vcpu_times *times, const struct interval *interval)
{
	struct vcpu_time *time = hash_find(&times->vcpus, &interval->thread.tid);

	if (!time || interval->end == END_PENDING)
		return;
	if (interval->end == END_EXIT)
		hash_remove(&times->vcpus, &interval->thread.tid);
	else if (interval->state == THREAD_RUNNING)
		time->switches++;
	else if (interval->state == THREAD_RUNNABLE)
		time->rundelay_ns += interval_length(interval);
	else if (interval->start != START_UNSEEN)
		time->wait_ns += interval_length(interval);
}

struct vcpu_time vcpu_times_get(const struct vcpu_times *times, pid_t tid)
{
	const struct vcpu_time *time = hash_find(&times->vcpus, &tid);

	return time ? *time : (struct vcpu_time){};
}
