/* SPDX-License-Identifier: GPL-2.0-only */
/* Keeps the hit that began each thread's wait, to send it with the one that ends an outlier. */
#pragma once

__u64 nr_unshown;

UPLINK_MAP(outliers);

static __always_inline bool shows_outliers(void)
{
	return settings.than_ns || settings.lower_ns;
}

/* @reported is 0 for a wait for a CPU. */
static __always_inline bool is_wanted(__u8 reported)
{
	return reported ? reported & settings.sleeps : settings.runnable;
}

static __always_inline void describe_task(struct waits_task *to, struct task_struct *task)
{
	to->tid = task->pid;
	to->prio = task->prio;
	/* The compiler would copy characters one by one. */
	((__u64 *)to->comm)[0] = ((const __u64 *)task->comm)[0];
	((__u64 *)to->comm)[1] = ((const __u64 *)task->comm)[1];
}

/* The hit has no stack yet. */
static __always_inline void describe_hit(struct waits_hit *hit, enum waits_event event,
					 struct task_struct *task, struct task_struct *other,
					 __u32 detail, __u64 now_ns)
{
	hit->time_ns = now_ns;
	hit->stack = 0;
	hit->pid = task->tgid;
	hit->detail = detail;
	hit->cpu = bpf_get_smp_processor_id();
	hit->event = event;
	describe_task(&hit->task, task);
	describe_task(&hit->other, other);
}

static __always_inline bool ends_outlier(const struct waits_thread *thread, __u64 now_ns)
{
	__u64 from_ns = thread->outlier.start.time_ns, length_ns = now_ns - from_ns;

	return from_ns && length_ns &&
	       (length_ns < settings.lower_ns ||
		(settings.than_ns && length_ns > settings.than_ns));
}

static __always_inline void send_outlier(void *ctx, struct waits_thread *thread)
{
	if (uplink_send(ctx, &outliers, &thread->outlier, sizeof(thread->outlier)))
		__sync_fetch_and_add(&nr_unshown, 1);
}

static __always_inline void note_leaving(struct waits_thread *thread, struct task_struct *prev,
					 struct task_struct *next, __u32 state)
{
	struct waits_hit *start = &thread->outlier.start;

	start->time_ns = 0;
	if (is_wanted(thread->now.reported))
		describe_hit(start, WAITS_SWITCH, prev, next, state, thread->now.left_ns);
}

/* It ends a sleep, unless the thread is new, and begins a wait for a CPU. */
static __always_inline void note_wakeup(void *ctx, struct waits_thread *thread,
					struct task_struct *task, enum waits_event event)
{
	struct waits_outlier *outlier = &thread->outlier;
	bool ends = ends_outlier(thread, thread->now.woken_ns);
	struct waits_hit *hit = ends ? &outlier->end : &outlier->start;
	struct task_struct *waker = bpf_get_current_task_btf();

	if (ends || settings.runnable) {
		describe_hit(hit, event, waker, task, task->thread_info.cpu, thread->now.woken_ns);
		if (settings.waker_stacks)
			hit->stack = waker_key(ctx, waker);
	}
	if (ends) {
		send_outlier(ctx, thread);
		outlier->start = outlier->end;
	}
	if (!settings.runnable)
		outlier->start.time_ns = 0;
}

static __always_inline void note_arrival(void *ctx, struct waits_thread *thread,
					 struct task_struct *prev, struct task_struct *next,
					 __u32 state, __u64 now_ns)
{
	/* A sleep whose wake-up was not seen has no known length. */
	if (thread->now.woken_ns && ends_outlier(thread, now_ns)) {
		describe_hit(&thread->outlier.end, WAITS_SWITCH, prev, next, state, now_ns);
		send_outlier(ctx, thread);
	}
	thread->outlier.start.time_ns = 0;
}
