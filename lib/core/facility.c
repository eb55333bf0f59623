// SPDX-License-Identifier: GPL-2.0-only
#include <bpf/bpf.h>
#include <fcntl.h>
#include <linux/hw_breakpoint.h>

#include <kscope/counters.h>
#include <kscope/memory.h>
#include <kscope/monitor.h>
#include "bpf/bpf_attach.h"
#include "taker/taker.h"
#include "perf/closer.h"
#include "perf/libperf.h"
#include "perf/ring.h"
#include "export/http.h"
#include "symbol/kallsyms.h"
#include "symbol/kernel_query.h"
#include "target/proc.h"
#include "target/cpus.h"

#define USUAL_RING_BYTES (16 << 20)

static struct perf_event_attr user_mode_event(u32 type, u64 config)
{
	struct perf_event_attr attr;

	ring_init_attr(&attr, false);
	attr.type = type;
	attr.config = config;
	attr.exclude_kernel = attr.exclude_hv = true;
	return attr;
}

/* Users may do it while kernel.perf_event_paranoid is at most @level. */
static int explain(int code, int level, const char *if_absent, struct error *err)
{
	if (code == 0)
		return 0;
	if (code != -EACCES && code != -EPERM)
		return error_system(err, code, "%s", if_absent);
	if (geteuid() == 0)
		return error_system(err, code,
				    "denied even to root; give the container CAP_PERFMON, and a "
				    "seccomp profile that allows perf_event_open");
	return error_system(err, code,
			    "denied; use sudo or CAP_PERFMON, or: sudo sysctl "
			    "kernel.perf_event_paranoid=%d",
			    level);
}

#define NO_PERF "kscope needs Linux 6.1 or later, built with CONFIG_PERF_EVENTS"

static int try_sampling(struct error *err)
{
	struct perf_event_attr attr = user_mode_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);

	attr.read_format = PERF_FORMAT_LOST;
	return explain(libperf_try(&attr), 2, NO_PERF, err);
}

static int try_kernel_mode(struct error *err)
{
	struct perf_event_attr attr = user_mode_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);

	attr.exclude_kernel = false;
	return explain(libperf_try(&attr), 1, NO_PERF, err);
}

static int try_ring(size_t size_bytes, bool whole_cpu, struct error *err)
{
	__cleanup(perf_cpu_map__putp) struct perf_cpu_map *online = cpus_online();
	__cleanup(ring_close) struct ring ring = {};

	return ring_open(&ring, perf_cpu_map__cpu(online, 0).cpu,
			 &(struct ring_options){ .size_bytes = size_bytes, .whole_cpu = whole_cpu },
			 err);
}

static int try_whole_cpus(struct error *err)
{
	return explain(try_ring(getpagesize(), true, err), 0, NO_PERF, err);
}

static int try_large_rings(struct error *err)
{
	int r = try_ring(USUAL_RING_BYTES, false, err);

	if (r == -ENOBUFS)
		return error_system(err, r, "too little locked memory; raise ulimit -l");
	return explain(r, 2, NO_PERF, err);
}

static int try_tracepoint(const char *system, const char *name, const char *if_absent,
			  struct error *err)
{
	__cleanup(closer_freep) struct closer *closer = closer_new();
	struct perf_event_attr attr = user_mode_event(PERF_TYPE_TRACEPOINT, 0);
	u64 id;
	int r = tracefs_read_id(system, name, &id, err);

	if (r < 0 && r != -ENOENT)
		return r;
	attr.config = id;
	attr.exclude_kernel = false;
	attr.sample_period = 1;
	attr.sample_type |= PERF_SAMPLE_RAW;
	r = r ?: libperf_open_one(&attr, 0, -1, -1, 0);
	if (r >= 0)
		closer_take(closer, r, CLOSE_SLOWLY);
	return explain(MIN(r, 0), -1, if_absent, err);
}

static int try_tracepoints(struct error *err)
{
	return try_tracepoint("sched", "sched_switch", "use a kernel with CONFIG_EVENT_TRACING",
			      err);
}

static int try_kvm(struct error *err)
{
	return try_tracepoint("kvm", "kvm_exit", "KVM is not loaded; modprobe kvm_intel or kvm_amd",
			      err);
}

/* The kernel checks the privilege first, so a place that does not exist tells enough. */
static int try_probe(const char *pmu, const char *option, struct error *err)
{
	__autofree char *directory = xasprintf("/sys/bus/event_source/devices/%s", pmu);
	s64 type = file_read_number(directory, "type");
	struct perf_event_attr attr = user_mode_event(type, 0);
	int r;

	if (type < 0)
		return error_system(err, -ENOENT, "use a kernel with %s", option);
	attr.config1 = (uintptr_t) "/proc/self/nowhere";
	r = libperf_try(&attr);
	if (r == -EACCES || r == -EPERM)
		return error_system(err, r, "denied; use sudo, or CAP_SYS_ADMIN in a container");
	return 0;
}

static int try_uprobes(struct error *err)
{
	return try_probe("uprobe", "CONFIG_UPROBE_EVENTS", err);
}

static int try_kprobes(struct error *err)
{
	return try_probe("kprobe", "CONFIG_KPROBE_EVENTS", err);
}

static int try_probe_definitions(struct error *err)
{
	__autofree char *path = NULL;
	int r = tracefs_path("dynamic_events", &path, err);

	if (r < 0 || faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) == 0)
		return r;
	return error_system(err, -errno, "cannot write %s: %m; %s", path,
			    errno == ENOENT ? "use a kernel with CONFIG_UPROBE_EVENTS" :
					      "use sudo");
}

static int try_breakpoints(struct error *err)
{
	struct perf_event_attr attr = user_mode_event(PERF_TYPE_BREAKPOINT, 0);

	attr.bp_type = HW_BREAKPOINT_W;
	attr.bp_addr = (uintptr_t)&attr;
	attr.bp_len = HW_BREAKPOINT_LEN_1;
	return explain(libperf_try(&attr), 2,
		       "no debug register is free; end the debugger or tracer that has them", err);
}

static int try_counters(struct error *err)
{
	struct perf_event_attr attr = user_mode_event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);

	return explain(libperf_try(&attr), 2,
		       "this CPU shows none; in a virtual machine, turn on the virtual PMU", err);
}

static int try_bpf(struct error *err)
{
	const struct bpf_insn code[] = { { BPF_ALU64 | BPF_MOV | BPF_K }, { BPF_JMP | BPF_EXIT } };
	__autoclose int fd = bpf_prog_load(BPF_PROG_TYPE_TRACEPOINT, "kscope_try", "GPL", code,
					   ARRAY_SIZE(code), NULL);

	if (fd == -ENOSYS || fd == -EINVAL)
		return error_system(err, fd, "use a kernel with CONFIG_BPF_EVENTS");
	return fd < 0 ? bpf_refused(err, fd, "load a program") : 0;
}

static int try_btf(struct error *err)
{
	if (access("/sys/kernel/btf/vmlinux", R_OK) < 0)
		return error_system(err, -errno, "use a kernel with CONFIG_DEBUG_INFO_BTF");
	return 0;
}

static int try_taker(struct error *err)
{
	struct machine machine = {};
	struct taker *taker;
	int r = taker_get(&machine, &taker, err);

	taker_free(machine.taker);
	return r;
}

static int try_kernel_addresses(struct error *err)
{
	struct kallsyms *kallsyms = kallsyms_new();
	bool known = kallsyms_address(kallsyms, "schedule");

	kallsyms_free(kallsyms);
	if (!known)
		return error_system(err, -EPERM,
				    "/proc/kallsyms hides its addresses; use sudo or CAP_SYSLOG, "
				    "with kernel.kptr_restrict at most 1");
	return 0;
}

/* As kallsyms_find_code() does it: by BPF, or else from the file. */
static int try_kernel_symbols(struct error *err)
{
	struct kernel_query *query = kernel_query_new();
	int r = query ? 0 : try_kernel_addresses(err);

	kernel_query_free(query);
	if (r < 0)
		error_append(err, "; CAP_BPF with CAP_PERFMON will do too");
	return r;
}

static int try_kcore(struct error *err)
{
	__autoclose int fd = open("/proc/kcore", O_RDONLY | O_CLOEXEC);

	if (fd < 0 && errno == ENOENT)
		return error_system(err, -ENOENT, "use a kernel with CONFIG_PROC_KCORE");
	if (fd < 0)
		return error_system(err, -errno,
				    "denied; use sudo, on a kernel that is not locked down");
	return 0;
}

static int try_host_pids(struct error *err)
{
	if (!proc_in_initial_pid_namespace())
		return error_system(
			err, -EPERM,
			"kscope is in a PID namespace; run it on the host, or share the "
			"host's pids with the container");
	return 0;
}

static int try_capstone(struct error *err)
{
	struct store_decoder *decoder = NULL;
	int r = store_decoder_open(&decoder, err);

	store_decoder_free(decoder);
	return r;
}

static int try_microhttpd(struct error *err)
{
	struct http_api api;

	return http_api_load(&api, err);
}

const struct facility facilities[] = {
	{ "sampling", NEEDS_SAMPLING, NULL, try_sampling },
	{ "kernel-mode", NEEDS_KERNEL_MODE, "samples of the kernel", try_kernel_mode },
	{ "whole-cpus", NEEDS_WHOLE_CPUS, "any run without -p, -t or a command", try_whole_cpus },
	{ "tracepoints", NEEDS_TRACEPOINTS, NULL, try_tracepoints },
	{ "uprobes", NEEDS_UPROBES, "uprobe: and usdt: events", try_uprobes },
	{ "kprobes", NEEDS_KPROBES, "kprobe: events", try_kprobes },
	{ "probe-definitions", NEEDS_UPROBES,
	  "kmemleak without --alloc, usdt: events, and probes that follow new tasks",
	  try_probe_definitions },
	{ "breakpoints", NEEDS_BREAKPOINTS, NULL, try_breakpoints },
	{ "hardware-counters", NEEDS_COUNTERS, "samples while interrupts are off", try_counters },
	{ "kvm", NEEDS_KVM, NULL, try_kvm },
	{ "kcore", NEEDS_KCORE, NULL, try_kcore },
	{ "bpf", NEEDS_BPF, "the BPF engine, which is the cheaper one, and sample filters",
	  try_bpf },
	{ "btf", NEEDS_BPF, "the BPF engine's fastest path, and sample filters", try_btf },
	{ "stack-taker", 0, "cheap user stacks, and those deeper than perf's copy", try_taker },
	{ "kernel-symbols", 0, "the names of kernel functions in stacks", try_kernel_symbols },
	{ "kernel-addresses", NEEDS_KERNEL_ADDRESSES,
	  "ksymbol(), and the names of kernel functions in an event's fields",
	  try_kernel_addresses },
	{ "large-rings", 0, "room for bursts of events", try_large_rings },
	{ "host-pids", NEEDS_BPF, "the BPF engine, and the wake-ups of a target", try_host_pids },
	{ "capstone", 0,
	  "the values that a breakpoint sees written, posix_memalign's leaks, and probes "
	  "inside a function",
	  try_capstone },
	{ "libpfm4", 0, "hardware events that sysfs does not list", pfm_try },
	{ "libmicrohttpd", 0, "--listen, and serving a page", try_microhttpd },
	{},
};
