// SPDX-License-Identifier: GPL-2.0-only
/*
 * Times every run and wait of a target's threads. A record costs more than all the rest, and a
 * stack ten times that, so cycles go up in batches, and a stack only when it is new.
 */
#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "chain.h"
#include "members_map.h"
#include "taker_maps.h"
#include "uplink.h"
#include "waits.h"
#include "waits_kernel.h"
#include "waits_object.h"

const volatile struct waits_settings settings;

#include "waits_stack.h"
#include "waits_outlier.h"

#define MSEC 1000000ULL
/* While the names of its wakers are still known. */
#define BATCH_AGE_NS (100 * MSEC)
/* A thread that ends a shorter wait is not worth following. */
#define OUTSIDER_WAIT_NS MSEC

#define GOLDEN_RATIO 0x61c8864680b583ebULL
#define NR_TURNS 32
#define NR_HINTS 16384

const struct waits_thread blank;

__u32 nr_outsiders;
__u64 nr_refused, nr_dropped, nr_reclaims;

/* By process id: whether any such thread was ever added. It spares the rest a look-up. */
bool hints[NR_HINTS];

/* By the address of the task, since an exec can change its id. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, WAITS_MAX_THREADS);
	__type(key, __u64);
	__type(value, struct waits_thread);
} threads SEC(".maps");

struct cpu {
	__u64 nr_turns;
	bool in_timer;
	struct turn {
		__u64 since_ns;
		int tid;
	} turns[NR_TURNS]; /* the latest, in a circle */
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct cpu);
} cpus SEC(".maps");

UPLINK_MAP(batches);

static __always_inline struct waits_thread *find(struct task_struct *task)
{
	__u64 key = (__u64)task;
	struct waits_thread *thread;

	if (!hints[(__u32)task->tgid % NR_HINTS])
		return NULL;
	thread = bpf_map_lookup_elem(&threads, &key);
	return thread && !thread->batch.exited ? thread : NULL;
}

static __always_inline bool is_member(struct task_struct *task)
{
	struct waits_thread *thread = find(task);

	return thread && !thread->batch.depth;
}

static __always_inline void note_cgroup(struct task_struct *task, struct waits_thread *thread)
{
	if (settings.causes && bpf_core_field_exists(task->cgroups))
		thread->batch.cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp, kn, id);
}

/* The programs pass it over until it has a ran_ns. */
static __always_inline struct waits_thread *add(struct task_struct *task, __u8 depth, __u64 flags,
						enum waits_origin origin)
{
	__u64 key = (__u64)task;
	struct waits_thread *thread;
	int ret;

	hints[(__u32)task->tgid % NR_HINTS] = true;
	ret = bpf_map_update_elem(&threads, &key, &blank, flags);
	if (ret && !depth && !find(task))
		__sync_fetch_and_add(&nr_refused, 1);
	thread = ret ? NULL : find(task);
	if (!thread)
		return NULL;
	thread->batch.pid = task->tgid;
	thread->batch.tid = task->pid;
	thread->batch.depth = depth;
	thread->now.origin = origin;
	thread->now.cpu = task->thread_info.cpu;
	thread->cpu_ns = task->se.sum_exec_runtime;
	note_cgroup(task, thread);
	return thread;
}

static __always_inline bool send_copy(void *ctx, struct waits_batch *batch)
{
	__u64 size = __builtin_offsetof(struct waits_batch, cycles) +
		     (__u64)batch->len * sizeof(batch->cycles[0]);

	barrier_var(size);
	return size <= sizeof(*batch) && !uplink_send(ctx, &batches, batch, size);
}

/* A batch that cannot be sent is kept: when the rings have stopped, user space comes for it. */
static __always_inline bool send(void *ctx, struct waits_batch *batch)
{
	if (!send_copy(ctx, batch))
		return false;
	batch->len = 0;
	return true;
}

static __always_inline void append(struct waits_thread *thread)
{
	__u64 len = thread->batch.len;

	if (len < WAITS_BATCH) {
		thread->batch.cycles[len] = thread->now;
		/* User space may be reading. */
		barrier();
		thread->batch.len = len + 1;
	} else {
		__sync_fetch_and_add(&nr_dropped, 1);
	}
}

/* It grows as each throttling ends, whichever ancestor's quota it was. */
static __always_inline __u64 stopped_ns(struct cfs_rq *queue)
{
	if (bpf_core_field_exists(queue->throttled_clock_self_time))
		return BPF_CORE_READ(queue, throttled_clock_self_time);
	return BPF_CORE_READ(queue, throttled_clock_pelt_time);
}

static __always_inline void join_queue(struct task_struct *task, struct waits_thread *thread)
{
	struct cfs_rq *queue;

	thread->cpu = task->thread_info.cpu;
	if (!settings.causes || !bpf_core_field_exists(struct cfs_rq, throttle_count))
		return;
	queue = task->se.cfs_rq;
	thread->queue = (__u64)queue;
	thread->queue_stopped_ns = stopped_ns(queue);
	/* For a wait that outlasts the run. */
	thread->now.throttled_ns = queue->throttle_count ? ~0ULL : 0;
}

static __always_inline enum waits_state state_of(struct task_struct *task, unsigned int state)
{
	if (!state || state == TASK_WAKING)
		return WAITS_PREEMPTED;
	if (!settings.causes)
		return WAITS_ASLEEP;
	/* A parent in vfork() is marked as frozen too, but sleeps uninterruptibly. */
	if (state & (TASK_STOPPED_OR_TRACED | TASK_FROZEN) ||
	    (state & TASK_INTERRUPTIBLE && BPF_CORE_READ_BITFIELD_PROBED(task, frozen)))
		return WAITS_STOPPED;
	if (BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait))
		return WAITS_IO;
	return (state & TASK_IDLE) == TASK_UNINTERRUPTIBLE ? WAITS_UNINTERRUPTIBLE : WAITS_ASLEEP;
}

/*
 * Who had the CPU at a random moment of the wait, so that each gets its due over many waits. The
 * last one before the thread is too often one that woke for a moment.
 */
static __noinline int find_holder(__u32 number, __u64 from_ns, __u64 to_ns, int last)
{
	struct cpu *cpu = bpf_map_lookup_percpu_elem(&cpus, &(__u32){ 0 }, number);
	/* The low bits of a clock are random enough. */
	__u64 at_ns = from_ns + ((to_ns - from_ns) >> 8) * ((to_ns * GOLDEN_RATIO) >> 56);

	for (__u64 age = 1; cpu && age <= NR_TURNS && age <= cpu->nr_turns; age++) {
		const struct turn *turn = &cpu->turns[(cpu->nr_turns - age) % NR_TURNS];

		if (turn->since_ns <= at_ns || age == NR_TURNS)
			return turn->tid;
	}
	return last;
}

static __always_inline void arrive(void *ctx, struct waits_thread *thread, int last, __u64 now_ns)
{
	struct waits_cycle *cycle = &thread->now;
	__u32 number = bpf_get_smp_processor_id();

	if (!cycle->left_ns)
		return;
	if (cycle->state != WAITS_PREEMPTED) {
		cycle->woken_ns = cycle->woken_ns ?: now_ns;
		cycle->waker = thread->waker ?: thread->waking == WAITS_KILLS ? 0 : WAITS_BY_UNSEEN;
		cycle->waking = thread->waking;
	}
	if (bpf_core_field_exists(struct cfs_rq, throttle_count) && thread->queue)
		cycle->throttled_ns = stopped_ns((void *)thread->queue) - thread->queue_stopped_ns;
	cycle->back_ns = now_ns;
	cycle->next_cpu = number;
	if (settings.causes)
		cycle->holder = find_holder(thread->cpu, cycle->woken_ns, now_ns, last);
	append(thread);
	if (thread->batch.len == WAITS_BATCH ||
	    now_ns - thread->batch.cycles[0].left_ns > BATCH_AGE_NS)
		send(ctx, &thread->batch);

	*cycle = (struct waits_cycle){ .ran_ns = now_ns, .cpu = number };
	thread->queue = 0;
	thread->waker = thread->waking = 0;
}

static __always_inline void die(void *ctx, struct task_struct *task, struct waits_thread *thread)
{
	__u64 key = (__u64)task;

	thread->now.woken_ns = thread->now.back_ns = thread->now.left_ns;
	thread->now.reported = TASK_REPORT_DEAD;
	thread->batch.exited = true;
	append(thread);
	if (thread->batch.depth)
		__sync_fetch_and_add(&nr_outsiders, -1);
	if (send(ctx, &thread->batch))
		bpf_map_delete_elem(&threads, &key);
}

/* Returns where the user's registers are, or NULL if the thread is gone. */
static __always_inline void *leave(void *ctx, struct task_struct *task, struct waits_thread *thread,
				   unsigned int state, __u64 now_ns)
{
	struct waits_cycle *cycle = &thread->now;
	__u64 cpu_ns = task->se.sum_exec_runtime;
	struct entry entry;

	/* Its arrival was not seen, but the scheduler knows for how long it has run. */
	if (cycle->left_ns) {
		__u64 back_ns = now_ns - (cpu_ns - thread->cpu_ns);

		arrive(ctx, thread, 0, back_ns > cycle->left_ns ? back_ns : cycle->left_ns);
	}
	thread->cpu_ns = cpu_ns;
	cycle->left_ns = now_ns;
	if (!thread->batch.len)
		note_cgroup(task, thread);
	if (state & TASK_DEAD) {
		die(ctx, task, thread);
		return NULL;
	}
	cycle->state = state_of(task, state);
	read_entry(task, &entry);
	cycle->call = entry.call;
	if (cycle->state == WAITS_PREEMPTED) {
		cycle->woken_ns = now_ns;
		join_queue(task, thread);
	} else {
		cycle->reported = reported_state(false, state, 0);
		if (settings.causes)
			find_object(task, &entry, thread, true);
	}
	return entry.registers;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(kscope_switch, bool preempt, struct task_struct *prev, struct task_struct *next,
	     unsigned int state)
{
	struct cpu *cpu = settings.causes ? bpf_map_lookup_elem(&cpus, &(__u32){ 0 }) : NULL;
	struct waits_thread *leaving = prev->pid ? find(prev) : NULL;
	struct waits_thread *coming = next->pid ? find(next) : NULL;
	void *registers = NULL;
	__u32 reported;
	__u64 now_ns;

	if (!cpu && !leaving && !coming)
		return 0;
	now_ns = bpf_ktime_get_ns();
	reported = shows_outliers() ? reported_state(preempt, state, prev->exit_state) : 0;
	if (leaving && leaving->now.ran_ns)
		registers = leave(ctx, prev, leaving, preempt ? 0 : state, now_ns);
	if (registers && shows_outliers())
		note_leaving(leaving, prev, next, reported);
	if (coming && coming->now.ran_ns) {
		if (shows_outliers())
			note_arrival(ctx, coming, prev, next, reported, now_ns);
		arrive(ctx, coming, prev->pid, now_ns);
	}
	if (cpu)
		cpu->turns[cpu->nr_turns++ % NR_TURNS] = (struct turn){ now_ns, next->pid };
	/* This comes last, so that the verifier finds the same state whichever way led here. */
	barrier();
	if (registers && !leaving->batch.depth && is_wanted(leaving->now.reported) &&
	    (settings.kernel || settings.user)) {
		leaving->now.stack = wait_key(ctx, prev, registers, &leaving->now);
		if (shows_outliers())
			leaving->outlier.start.stack = leaving->now.stack;
	}
	return 0;
}

static __always_inline int set_in_timer(bool in_timer)
{
	struct cpu *cpu = bpf_map_lookup_elem(&cpus, &(__u32){ 0 });

	if (cpu)
		cpu->in_timer = in_timer;
	return 0;
}

/* Attached first, so that no timer is seen to begin and not to end. */
SEC("raw_tp/hrtimer_expire_exit")
int kscope_timer_ends(void *ctx)
{
	return set_in_timer(false);
}

SEC("raw_tp/hrtimer_expire_entry")
int kscope_timer_begins(void *ctx)
{
	return set_in_timer(true);
}

/*
 * An interrupt has a stack of its own, unless it came from user mode, and a tracepoint's arguments
 * are on the stack. A packet on loopback arrives in a softirq too, but inside its sender's call.
 * So may a timer or a disk's interrupt.
 */
static __always_inline bool is_own_work(void *ctx, struct task_struct *task, struct entry *entry,
					const struct waits_thread *woken)
{
	const struct cpu *cpu = bpf_map_lookup_elem(&cpus, &(__u32){ 0 });
	__u64 here, base = (__u64)BPF_CORE_READ(task, stack), top = bpf_task_pt_regs(task);

	if (!task->pid || !cpu || cpu->in_timer)
		return false;
	here = address_of(ctx);
	read_entry(task, entry);
	if (here < base || here > top)
		return woken->now.state != WAITS_IO && woken->now.state != WAITS_UNINTERRUPTIBLE &&
		       uses_loopback(task, entry);
	return entry->call != WAITS_NO_CALL || task->flags & PF_EXITING;
}

static __always_inline void follow_waker(struct task_struct *task, const struct waits_thread *woken)
{
	struct waits_thread *thread;
	__u64 now_ns;

	if (woken->batch.depth >= WAITS_MAX_DEPTH || nr_outsiders >= WAITS_MAX_OUTSIDERS ||
	    !woken->now.left_ns || task->flags & PF_EXITING || find(task))
		return;
	now_ns = bpf_ktime_get_ns();
	if (now_ns < woken->now.left_ns + OUTSIDER_WAIT_NS)
		return;
	thread = add(task, woken->batch.depth + 1, BPF_NOEXIST, WAITS_FOUND);
	if (!thread)
		return;
	thread->now.ran_ns = now_ns;
	__sync_fetch_and_add(&nr_outsiders, 1);
}

SEC("tp_btf/sched_waking")
int BPF_PROG(kscope_waking, struct task_struct *task)
{
	struct waits_thread *thread = find(task);
	struct task_struct *waker;
	struct entry entry;

	if (!thread)
		return 0;
	/* To be killed is not to get what it waited for. */
	if (task->signal->flags & SIGNAL_GROUP_EXIT) {
		thread->waking = WAITS_KILLS;
		return 0;
	}
	waker = bpf_get_current_task_btf();
	if (waker == task)
		return 0;
	if (!is_own_work(ctx, waker, &entry, thread)) {
		thread->waker = WAITS_BY_INTERRUPT;
		return 0;
	}
	thread->waker = waker->pid;
	if (waker->flags & PF_EXITING && waker->real_parent->tgid == task->tgid)
		thread->waking = WAITS_CHILD_EXITS;
	else
		thread->waking = wakes_all(&entry) ? WAITS_WAKES_ALL : WAITS_WAKES_ONE;
	follow_waker(waker, thread);
	return 0;
}

/* This is no longer the waker's context, but only now is the thread in a CPU's queue. */
SEC("tp_btf/sched_wakeup")
int BPF_PROG(kscope_wakeup, struct task_struct *task)
{
	struct waits_thread *thread = find(task);

	if (!thread)
		return 0;
	if (thread->now.left_ns && !thread->now.woken_ns) {
		thread->now.woken_ns = bpf_ktime_get_ns();
		join_queue(task, thread);
		if (shows_outliers())
			note_wakeup(ctx, thread, task, WAITS_WAKEUP);
	} else if (thread->now.state == WAITS_PREEMPTED) {
		/* It was only about to sleep. */
		thread->waker = thread->waking = 0;
	}
	return 0;
}

/* Unlike sched_process_fork, this also fires for the threads of io_uring. */
SEC("tp_btf/task_newtask")
int BPF_PROG(kscope_birth, struct task_struct *child)
{
	struct waits_thread *thread;

	if (!in_target(child->pid))
		return 0;
	thread = add(child, 0, BPF_ANY, WAITS_BORN);
	if (thread) {
		thread->now.ran_ns = thread->now.left_ns = thread->now.woken_ns =
			bpf_ktime_get_ns();
		join_queue(child, thread);
	}
	return 0;
}

/* Only now can it run. */
SEC("tp_btf/sched_wakeup_new")
int BPF_PROG(kscope_wakeup_new, struct task_struct *child)
{
	struct waits_thread *thread = find(child);

	if (!thread || thread->now.origin != WAITS_BORN)
		return 0;
	thread->now.ran_ns = thread->now.left_ns = thread->now.woken_ns = bpf_ktime_get_ns();
	if (shows_outliers())
		note_wakeup(ctx, thread, child, WAITS_WAKEUP_NEW);
	return 0;
}

/* Its cycles so far go under its old name. The batch stays if it can, since this may be preempted. */
SEC("tp_btf/task_rename")
int BPF_PROG(kscope_rename, struct task_struct *task)
{
	struct waits_thread *thread = task == bpf_get_current_task_btf() ? find(task) : NULL;

	if (!thread)
		return 0;
	/* An exec has given it the id of its process. */
	if (thread->batch.tid != task->pid) {
		send(ctx, &thread->batch);
		thread->batch.tid = task->pid;
	} else if (thread->batch.len) {
		send_copy(ctx, &thread->batch);
	}
	return 0;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(kscope_launch, struct task_struct *task)
{
	struct waits_thread *thread;

	if (!in_target(task->pid) || is_member(task))
		return 0;
	thread = add(task, 0, BPF_ANY, WAITS_FOLLOWED);
	if (thread)
		thread->now.ran_ns = bpf_ktime_get_ns();
	return 0;
}

/* Takes in the threads that are there. If one wakes meanwhile, leave() finds out. */
SEC("iter.s/task")
int kscope_seed(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	struct waits_sleeper sleeper = {};
	struct waits_thread *thread;
	struct entry entry;
	__u64 now_ns;
	long size;

	if (!task || task->exit_state || !in_target(task->pid))
		return 0;
	/* It may have been taken for an outsider just now. */
	thread = is_member(task) ? NULL : add(task, 0, BPF_ANY, WAITS_FOUND);
	if (!thread)
		return 0;
	read_entry(task, &entry);
	if (settings.causes)
		find_object(task, &entry, thread, false);
	thread->now.call = entry.call;
	thread->now.state = state_of(task, task->__state);
	if (thread->now.state == WAITS_PREEMPTED) {
		now_ns = bpf_ktime_get_ns();
		if (!task->on_cpu) {
			thread->now.left_ns = thread->now.woken_ns = now_ns;
			join_queue(task, thread);
		}
		thread->now.ran_ns = now_ns;
		return 0;
	}
	thread->now.reported = reported_state(false, task->__state, 0);
	now_ns = bpf_ktime_get_ns();
	sleeper.stack = is_wanted(thread->now.reported) ? own_key(task, now_ns) : 0;
	thread->now.stack = sleeper.stack;
	thread->now.ran_ns = thread->now.left_ns = now_ns;
	if (!sleeper.stack)
		return 0;

	size = bpf_get_task_stack(task, sleeper.kernel, sizeof(sleeper.kernel), 0);
	sleeper.nr_kernel = size > 0 ? (__u64)size / sizeof(sleeper.kernel[0]) : 0;
	sleeper.task = address_of(task);
	sleeper.pid = task->tgid;
	sleeper.tid = task->pid;
	sleeper.pc = entry.pc;
	sleeper.sp = entry.sp;
	sleeper.fp = entry.fp;
	sleeper.link = entry.link;
	bpf_seq_write(ctx->meta->seq, &sleeper, sizeof(sleeper));
	return 0;
}

SEC("raw_tp/mm_vmscan_memcg_reclaim_begin")
int kscope_reclaim(void *ctx)
{
	if (is_member(bpf_get_current_task_btf()))
		__sync_fetch_and_add(&nr_reclaims, 1);
	return 0;
}

CHAIN_MAP(after_tick);

/* A clock for each thread would have its timer set and cancelled at every switch. */
SEC("perf_event")
int kscope_tick(void *ctx)
{
	return chain_keep_if(ctx, &after_tick, is_member(bpf_get_current_task_btf()));
}

char LICENSE[] SEC("license") = "GPL";
