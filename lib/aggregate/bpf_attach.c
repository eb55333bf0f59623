// SPDX-License-Identifier: GPL-2.0-only
/* Attaches programs to raw tracepoints, and through perf events to everything else. */
#include "aggregate/bpf_attach.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/hash.h"

/* A process that never stops making threads would keep every listing different from the last. */
#define MAX_LISTINGS 8

u64 bpf_object_misses(const struct bpf_object *object)
{
	struct bpf_program *program;
	u64 misses = 0;

	bpf_object__for_each_program(program, object)
		if (bpf_program__autoload(program))
			misses += bpf_misses(bpf_program__fd(program));
	return misses;
}

int bpf_refused(struct error *err, int code, const char *action)
{
	if (code == -EPERM)
		return error_system(err, code,
				    "cannot %s: that needs root, or CAP_BPF and CAP_PERFMON",
				    action);
	return error_system(err, code, "cannot %s: %s", action, strerror(-code));
}

u64 bpf_misses(int program)
{
	struct bpf_prog_info info = {};

	bpf_obj_get_info_by_fd(program, &info, &(u32){ sizeof(info) });
	return info.recursion_misses;
}

int bpf_attach_raw(int program, fd_vec *fds, struct error *err)
{
	int link = bpf_raw_tracepoint_open(NULL, program);

	if (link < 0)
		return bpf_refused(err, link, "attach a BPF program to a raw tracepoint");
	vec_push(fds, link);
	return 0;
}

static int open_event(struct perf_event_attr *attr, pid_t tid, int cpu, fd_vec *fds)
{
	int fd = syscall(SYS_perf_event_open, attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);

	if (fd < 0)
		return -errno;
	vec_push(fds, fd);
	return 0;
}

/* Returns how many of the target's threads were not in @seen, or a negative errno. */
static int open_on_new_threads(struct perf_event_attr *attr, const struct target *target,
			       struct hash *seen, fd_vec *fds)
{
	__autovec thread_vec threads = {};
	size_t nr_seen = seen->len;

	target_list_threads(target, &threads);
	vec_for_each(thread, &threads) {
		int ret;

		if (hash_find(seen, &thread->tid))
			continue;
		hash_insert(seen, &thread->tid);
		ret = open_event(attr, thread->tid, -1, fds);
		if (ret && ret != -ESRCH)
			return ret;
	}
	return seen->len - nr_seen;
}

/*
 * The program needs an event that is not inherited. A child's copy would share it, and take it off
 * the probe for everyone when that child exits.
 */
static int open_holder(struct perf_event_attr *attr, const struct target *target, fd_vec *fds)
{
	__autovec thread_vec threads = {};
	int ret = -ESRCH;

	attr->inherit = false;
	target_list_threads(target, &threads);
	for (size_t i = 0; ret == -ESRCH && i < threads.len; i++)
		ret = open_event(attr, threads.at[i].tid, -1, fds);
	return ret;
}

/*
 * The kernel keeps a uprobe's breakpoint in an address space for as long as some event of that
 * probe is on a thread that lives there. So every thread gets an event, all of one probe, which
 * only a definition in tracefs can give.
 */
static int open_uprobe_on_tasks(struct perf_event_attr *attr, struct event *event,
				const struct target *target, struct machine *machine, fd_vec *fds,
				struct error *err)
{
	__cleanup(hash_free) struct hash seen;
	int ret, listings = 0;

	hash_init(&seen, sizeof(pid_t), 0);
	attr->inherit = true;
	ret = event_select(event, machine, attr, err);
	if (ret)
		return ret;
	attr->inherit = target->follow;
	/*
	 * At a switch between relatives perf swaps their events instead of rescheduling them, and one
	 * then exits with the other's. It does not when an inherited event has this sample type.
	 */
	attr->sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_TID;

	do {
		ret = open_on_new_threads(attr, target, &seen, fds);
	} while (ret > 0 && ++listings < MAX_LISTINGS);

	if (ret == -EINVAL && target->follow)
		return error_system(err, -EOPNOTSUPP,
				    "before Linux 6.12, a uprobe cannot follow new tasks in BPF; "
				    "--no-inherit does without them");
	if (ret >= 0)
		ret = open_holder(attr, target, fds);
	return ret ? event_open_error(event, ret, err) : 0;
}

static int open_on_one_cpu(struct perf_event_attr *attr, struct event *event,
			   const struct target *target, struct machine *machine, fd_vec *fds,
			   struct error *err)
{
	int ret = event_select(event, machine, attr, err);

	if (ret)
		return ret;
	ret = open_event(attr, -1, perf_cpu_map__cpu(target->cpus, 0).cpu, fds);
	return ret ? event_open_error(event, ret, err) : 0;
}

int bpf_attach_event(int program, struct event *event, const struct target *target,
		     struct machine *machine, fd_vec *fds, struct error *err)
{
	/* The program belongs to the tracepoint or probe, and runs although no event is enabled. */
	struct perf_event_attr attr = { .size = sizeof(attr), .disabled = true };
	int ret;

	if (event_is_uprobe(event) && target->kind == TARGET_TASKS)
		ret = open_uprobe_on_tasks(&attr, event, target, machine, fds, err);
	else
		ret = open_on_one_cpu(&attr, event, target, machine, fds, err);
	if (ret)
		return ret;
	if (ioctl(*vec_last(fds), PERF_EVENT_IOC_SET_BPF, program))
		return bpf_refused(err, -errno, "attach a BPF program");
	return 0;
}
