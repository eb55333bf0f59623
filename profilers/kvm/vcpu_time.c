// SPDX-License-Identifier: GPL-2.0-only
#include "vcpu_time.h"

#include <kscope/machine.h>

#include "exits.h"

/* Of sched_switch's prev_state. */
#define STATE_NOT_RUNNABLE 0xff
#define STATE_DEAD 0x30

enum vcpu_state { VCPU_RUNNING, VCPU_ASLEEP, VCPU_RUNNABLE };

struct vcpu {
	enum vcpu_state state;
	u64 since_ns;
	struct vcpu_time time;
};

struct vcpu_times {
	struct prof_dev *dev;
	const struct event *exit;
	struct event *sched_switch, *wakeup;
	event_field_ref prev_pid, prev_state, next_pid, woken_pid;
	struct hash vcpus; /* by thread; at most --max-keys */
};

int vcpu_times_open(struct prof_dev *dev, const struct event *exit, struct vcpu_times **opened,
		    struct error *err)
{
	struct vcpu_times *times = *opened = NEW(struct vcpu_times);
	int r;

	*times = (struct vcpu_times){ dev, exit };
	hash_init(&times->vcpus, sizeof(pid_t), sizeof(struct vcpu));
	if (!proc_in_initial_pid_namespace())
		return error_system(err, -EOPNOTSUPP,
				    "the scheduler's events give the host's thread ids; run "
				    "kscope outside the PID namespace");
	r = prof_dev_add_tracepoint(dev, "sched:sched_switch", NULL, &times->sched_switch, err);
	r = r ?: prof_dev_add_tracepoint(dev, "sched:sched_wakeup", NULL, &times->wakeup, err);
	if (r)
		return r;
	sched_watch_switch_in(times->sched_switch);
	return event_find_fields(times->sched_switch, err, "prev_pid", &times->prev_pid, "prev_state", &times->prev_state, "next_pid", &times->next_pid, NULL) ?:
		       event_find_fields(times->wakeup, err, "pid", &times->woken_pid, NULL);
}

void vcpu_times_free(struct vcpu_times *times)
{
	if (times)
		hash_free(&times->vcpus);
	free(times);
}

static struct vcpu *find(struct vcpu_times *times, const struct sample *sample,
			 event_field_ref field)
{
	return hash_find(&times->vcpus, &(pid_t){ (pid_t)sample_number(sample, field) });
}

static void change(struct vcpu *vcpu, enum vcpu_state state, u64 time_ns)
{
	u64 elapsed_ns = time_ns - MIN(vcpu->since_ns, time_ns);

	if (vcpu->state == VCPU_ASLEEP)
		vcpu->time.wait_ns += elapsed_ns;
	else if (vcpu->state == VCPU_RUNNABLE)
		vcpu->time.rundelay_ns += elapsed_ns;
	vcpu->state = state;
	vcpu->since_ns = time_ns;
}

static void add_switch(struct vcpu_times *times, const struct sample *sample)
{
	struct vcpu *out = find(times, sample, times->prev_pid);
	struct vcpu *in = find(times, sample, times->next_pid);
	u64 state = sample_number(sample, times->prev_state);

	if (in)
		change(in, VCPU_RUNNING, sample->time_ns);
	if (!out)
		return;
	change(out, state & STATE_NOT_RUNNABLE ? VCPU_ASLEEP : VCPU_RUNNABLE, sample->time_ns);
	out->time.switches++;
	if (state & STATE_DEAD)
		hash_remove(&times->vcpus,
			    &(pid_t){ (pid_t)sample_number(sample, times->prev_pid) });
}

static void add_exit(struct vcpu_times *times, const struct sample *sample)
{
	struct vcpu *vcpu = hash_find(&times->vcpus, &sample->tid);

	if (!vcpu && times->vcpus.len < times->dev->plan->max_rows)
		vcpu = hash_insert(&times->vcpus, &sample->tid);
	if (vcpu)
		*vcpu = (struct vcpu){};
	else
		output_gap(times->dev->output, "some vCPUs show no wait or rundelay, as there are "
					       "too many; raise --max-keys");
}

void vcpu_times_add(struct vcpu_times *times, const struct sample *sample)
{
	if (sample->event == times->exit) {
		add_exit(times, sample);
	} else if (sample->event == times->sched_switch) {
		add_switch(times, sample);
	} else if (sample->event == times->wakeup) {
		struct vcpu *vcpu = find(times, sample, times->woken_pid);

		if (vcpu && vcpu->state == VCPU_ASLEEP)
			change(vcpu, VCPU_RUNNABLE, sample->time_ns);
	}
}

struct vcpu_time vcpu_times_get(const struct vcpu_times *times, pid_t tid)
{
	const struct vcpu *vcpu = hash_find(&times->vcpus, &tid);

	return vcpu ? vcpu->time : (struct vcpu_time){};
}
