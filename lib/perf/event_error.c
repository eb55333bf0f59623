// SPDX-License-Identifier: GPL-2.0-only
/* Why the kernel would not open an event, and what to do about it. */
#include <inttypes.h>
#include <sys/resource.h>

#include "event/event.h"
#include "probe/probe.h"

static void explain_permission(const struct event *event, struct error *err)
{
	__autofree char *line = file_read_line("/proc/sys/kernel", "perf_event_paranoid");
	const char *level = line ?: "unknown";

	if (geteuid() == 0)
		error_append(
			err,
			"; root is refused too (kernel.perf_event_paranoid is %s): a container needs CAP_PERFMON, or CAP_SYS_ADMIN for probes, and a seccomp profile that allows perf_event_open",
			level);
	else if (event && event->probe)
		error_append(
			err,
			"; probes need root, whatever kernel.perf_event_paranoid is (%s); run kscope with sudo",
			level);
	else if (event && event->kind == EVENT_SAMPLED)
		error_append(
			err,
			"; kernel.perf_event_paranoid is %s; run kscope with sudo, or let users "
			"sample their own processes: sudo sysctl kernel.perf_event_paranoid=1",
			level);
	else
		error_append(
			err,
			"; kernel.perf_event_paranoid is %s; run kscope with sudo, give it CAP_PERFMON, or open tracing to all users: sudo sysctl kernel.perf_event_paranoid=-1",
			level);
}

static void explain_descriptors(struct error *err)
{
	struct rlimit limit = {};

	getrlimit(RLIMIT_NOFILE, &limit);
	error_append(
		err,
		"; each event takes a descriptor for each CPU and thread, and the limit is %" PRIu64
		"; watch fewer events, CPUs or threads",
		(u64)limit.rlim_cur);
}

static const char *remedy(int code)
{
	switch (-code) {
	case ENFILE:
		return "the machine is out of file handles; raise fs.file-max, or watch fewer events";
	case ENOENT:
		return "the kernel does not have this event, or no longer; see kscope list";
	case ENODEV:
		return "a CPU is offline; choose others with -C";
	case ESRCH:
		return "the task has exited";
	case ENOMEM:
		return "the kernel is short of memory; watch fewer events, CPUs or threads";
	case EBUSY:
		return "another tracer has it to itself; end that one first";
	case ENOSPC:
		return "the processor's debug registers are all in use; watch fewer addresses, or end the debugger or tracer that has them";
	case ENOSYS:
		return "kscope needs a kernel built with CONFIG_PERF_EVENTS";
	case E2BIG:
		return "the kernel is too old; kscope needs Linux 6.1 or later";
	case EINVAL:
	case EOPNOTSUPP:
		return "the kernel cannot watch this event in this way; leave it out, or look for the reason in dmesg";
	default:
		return "look for the reason in dmesg";
	}
}

int event_open_error(const struct event *event, int code, struct error *err)
{
	if (event && event->probe && probe_explain(event, code, err))
		return code;
	error_set(err, STATUS_FAILED, "cannot open %s: %s", event ? event->source : "a perf event",
		  strerror(-code));
	if (code == -EACCES || code == -EPERM)
		explain_permission(event, err);
	else if (code == -EMFILE)
		explain_descriptors(err);
	else
		error_append(err, "; %s", remedy(code));
	return code;
}
