// SPDX-License-Identifier: GPL-2.0-only
/* Keeps the samples whose task and CPU meet every condition. The verifier drops unasked ones. */
#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "chain.h"
#include "sample_filter.h"

#define X86_EFLAGS_IF 0x200
#define MAX_PID_NS_LEVEL 32

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct pt_regs___x86 {
	unsigned long flags;
};

struct pt_regs___arm64 {
	__u64 pstate;
	__u64 pmr_save; /* until 6.12 */
	__u32 pmr;
};

struct bpf_perf_event_data_kern {
	void *regs;
};

struct cfs_rq {
	struct rq *rq;
	unsigned int h_nr_delayed;		 /* 6.12 and 6.13 */
	unsigned int h_nr_queued, h_nr_runnable; /* from 6.14 */
};

struct rq {
	unsigned int nr_running;
	struct cfs_rq cfs;
};

struct ns_common {
	unsigned int inum;
};

struct pid_namespace {
	struct ns_common ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct thread_info {
	unsigned long flags;
};

struct sched_entity {
	struct cfs_rq *cfs_rq;
};

struct task_struct {
	struct thread_info thread_info;
	struct sched_entity se;
	int prio;
	unsigned int policy;
	int tgid;
	struct task_struct *group_leader;
	struct pid *thread_pid;
};

#pragma clang attribute pop

extern bool CONFIG_HAVE_GENERIC_TIF_BITS __kconfig __weak;
extern bool CONFIG_ARCH_HAS_PREEMPT_LAZY __kconfig __weak;

const volatile struct sample_conditions wanted;

CHAIN_MAP(next);

static __always_inline bool is_x86(void)
{
	return bpf_core_field_exists(((struct pt_regs___x86 *)0)->flags);
}

/* The context shows only the registers that user space has. */
static __always_inline __u64 saved_pmr(struct bpf_perf_event_data_kern *context)
{
	struct pt_regs___arm64 *regs = BPF_CORE_READ(context, regs);

	if (bpf_core_field_exists(regs->pmr))
		return BPF_CORE_READ(regs, pmr);
	return bpf_core_field_exists(regs->pmr_save) ? BPF_CORE_READ(regs, pmr_save) : 0;
}

static __always_inline bool irqs_disabled(void *regs)
{
	if (is_x86())
		return !(((struct pt_regs___x86 *)regs)->flags & X86_EFLAGS_IF);
	return arm64_irqs_masked(((struct pt_regs___arm64 *)regs)->pstate,
				 wanted.pseudo_nmi ? saved_pmr(regs) : 0);
}

/* The bits are macros, which BTF lacks. The lazy one, where there is one, is the next bit up. */
static __always_inline bool need_resched(struct task_struct *task)
{
	int bit = CONFIG_HAVE_GENERIC_TIF_BITS ? 4 : is_x86() ? 3 : 1;

	return task->thread_info.flags >> bit & (CONFIG_ARCH_HAS_PREEMPT_LAZY ? 3 : 1);
}

/* As in a sample, it is 0 for a process outside the namespace. */
static __always_inline int process_id(struct task_struct *task)
{
	struct pid *pid;
	unsigned int level;

	if (!wanted.pid_namespace)
		return task->tgid;
	pid = BPF_CORE_READ(task, group_leader, thread_pid);
	level = BPF_CORE_READ(pid, level);
	for (unsigned int i = 0; i <= level && i <= MAX_PID_NS_LEVEL; i++) {
		struct upid *id = (void *)pid->numbers + i * bpf_core_type_size(struct upid);

		if (BPF_CORE_READ(id, ns, ns.inum) == wanted.pid_namespace)
			return BPF_CORE_READ(id, nr);
	}
	return 0;
}

/* From 6.12 a task that has gone to sleep may stay queued until it has made up for its lag. */
static __always_inline unsigned int nr_asleep(struct rq *rq)
{
	if (bpf_core_field_exists(rq->cfs.h_nr_runnable))
		return rq->cfs.h_nr_queued - rq->cfs.h_nr_runnable;
	if (bpf_core_field_exists(rq->cfs.h_nr_delayed))
		return rq->cfs.h_nr_delayed;
	return 0;
}

static __always_inline bool queue_is_within_bounds(struct task_struct *task)
{
	/* This is kept for tasks of every class. `runqueues` would need CONFIG_KALLSYMS_ALL. */
	struct rq *rq = task->se.cfs_rq->rq;
	int nr_running = rq->nr_running - nr_asleep(rq);

	return nr_running >= wanted.nr_running_min &&
	       (wanted.nr_running_max < 0 || nr_running <= wanted.nr_running_max);
}

static __always_inline bool priority_is_listed(struct task_struct *task)
{
	__u64 priority = task->prio;

	return priority < SAMPLE_NR_PRIORITIES && wanted.priorities[priority];
}

/* The context starts with the interrupted registers. */
static __always_inline bool meets_conditions(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (wanted.irqs_disabled >= 0 && irqs_disabled(context) != wanted.irqs_disabled)
		return false;
	if (wanted.need_resched >= 0 && need_resched(task) != wanted.need_resched)
		return false;
	if (wanted.exclude_pid >= 0 && process_id(task) == wanted.exclude_pid)
		return false;
	if (wanted.policy >= 0 && (int)task->policy != wanted.policy)
		return false;
	if (wanted.by_priority && !priority_is_listed(task))
		return false;
	if (wanted.nr_running_min < 0 && wanted.nr_running_max < 0)
		return true;
	return queue_is_within_bounds(task);
}

SEC("perf_event")
int kscope_sample(void *context)
{
	return chain_keep_if(context, &next, meets_conditions(context));
}

char LICENSE[] SEC("license") = "GPL";
