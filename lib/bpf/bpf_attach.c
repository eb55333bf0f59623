// SPDX-License-Identifier: GPL-2.0-only
/* Attaches programs to raw tracepoints, and through perf events to everything else. */
#include "bpf/bpf_attach.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/ioctl.h>

#include "event/event.h"
#include "perf/libperf.h"

u64 bpf_object_misses(const struct bpf_object *object)
{
	struct bpf_program *program;
	u64 misses = 0;

	bpf_object__for_each_program(program, object)
		if (bpf_program__autoload(program))
			misses += bpf_misses(bpf_program__fd(program));
	return misses;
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

/* Only a definition in tracefs lets the events of all threads share one probe. */
static int attach_uprobe(int program, struct event *event, const struct target *target,
			 struct machine *machine, placer_vec *placers, struct error *err)
{
	struct perf_event_attr attr = { .inherit = target->kind == TARGET_TASKS };
	struct probe_placer *placer;
	int ret = event_select(event, machine, &attr, err);

	if (ret)
		return ret;
	ret = probe_placer_open(&attr, target, probe_group_of(event), machine->closer, &placer);
	if (ret)
		return event_open_error(event, ret, err);
	vec_push(placers, placer);
	if (probe_placer_may_lose_children(placer))
		return error_system(err, -EOPNOTSUPP,
				    "before Linux 6.12, a uprobe cannot follow new tasks in BPF; "
				    "--no-inherit does without them");
	ret = probe_placer_run(placer, program, 0);
	return ret ? event_open_error(event, ret, err) : 0;
}

int bpf_attach_event(int program, struct event *event, const struct target *target,
		     struct machine *machine, fd_vec *fds, placer_vec *placers, struct error *err)
{
	/* The program belongs to the tracepoint or probe, and runs although no event is enabled. */
	struct perf_event_attr attr = { .size = sizeof(attr), .disabled = true };
	int ret, fd;

	if (event_is_uprobe(event))
		return attach_uprobe(program, event, target, machine, placers, err);
	ret = event_select(event, machine, &attr, err);
	if (ret)
		return ret;
	fd = libperf_open_one(&attr, -1, perf_cpu_map__cpu(target->cpus, 0).cpu, -1, 0);
	if (fd < 0)
		return event_open_error(event, fd, err);
	vec_push(fds, fd);
	if (ioctl(fd, PERF_EVENT_IOC_SET_BPF, program))
		return bpf_refused(err, -errno, "attach a BPF program");
	return 0;
}
