// SPDX-License-Identifier: GPL-2.0-only
/* The questions about the machine that several profilers ask. */
#include "event/machine.h"

#include <sys/utsname.h>

#include "event/kernel_names.h"
#include "event/stored.h"
#include "target/cgroup.h"
#include "target/comms.h"
#include "target/cpus.h"
#include "target/facts.h"
#include "target/proc.h"

void machine_record(struct machine *machine)
{
	machine->is_recorded = true;
	kernel_names_use_facts(machine);
}

void machine_go_offline(struct machine *machine)
{
	facts_go_offline(machine->facts);
	comms_go_offline(machine->comms);
	kernel_names_use_facts(machine);
}

const char *machine_about(struct machine *machine, const char *key)
{
	if (!machine->stored && !machine->about.len) {
		__autofree char *boot = file_read_line("/proc/sys/kernel/random", "boot_id");
		struct utsname system = {};

		uname(&system);
		vec_push(&machine->about, xasprintf("kernel: %s", system.release));
		vec_push(&machine->about, xasprintf("machine: %s", system.machine));
		vec_push(&machine->about, xasprintf("host: %s", system.nodename));
		if (boot)
			vec_push(&machine->about, xasprintf("boot: %s", boot));
	}
	return about_find(machine->stored ? &machine->stored->about : &machine->about, key);
}

struct perf_cpu_map *machine_cpus(const struct machine *machine)
{
	return machine->stored ? perf_cpu_map__get(machine->stored->cpus) : cpus_online();
}

static bool read_cgroup(void *arg, u64 id, struct writer *answer)
{
	struct machine *machine = arg;
	const char *path;

	machine->cgroups = machine->cgroups ?: cgroup_names_new();
	path = cgroup_names_find(machine->cgroups, id);
	writer_string(answer, path ?: "");
	return path;
}

const char *machine_cgroup_path(struct machine *machine, u64 id)
{
	static const struct fact fact = { "cgroup", .lasting = true, .bytes = read_cgroup };

	return facts_bytes(machine->facts, &fact, machine, id, NULL);
}

static s64 read_namespace(u64 id)
{
	return proc_in_initial_pid_namespace();
}

bool machine_in_initial_pid_namespace(struct machine *machine)
{
	static const struct fact fact = { "initial-pid-namespace", true, read_namespace, true };

	return facts_number(machine->facts, &fact, 0);
}

void machine_list_threads(const struct machine *machine, thread_vec *threads)
{
	if (machine->threads) {
		vec_for_each(thread, machine->threads)
			vec_push(threads, *thread);
	} else if (machine->target->kind == TARGET_TASKS) {
		target_list_threads(machine->target, threads);
	} else {
		proc_list_all_threads(threads);
		vec_sort(threads, compare_threads);
	}
}

static s64 read_state(u64 tid)
{
	return proc_state((pid_t)tid);
}

char machine_task_state(struct machine *machine, pid_t tid)
{
	static const struct fact fact = { "task-state", .number = read_state, .unknown = '?' };

	return (char)facts_number(machine->facts, &fact, tid);
}

bool machine_task_alive(struct machine *machine, pid_t tid)
{
	char state = machine_task_state(machine, tid);

	if (state == '?')
		return !comms_has_exited(machine->comms, tid);
	return state && state != 'Z' && state != 'X';
}

static s64 read_process(u64 tid)
{
	return MAX(proc_status((pid_t)tid, "Tgid"), 0);
}

pid_t machine_task_process(struct machine *machine, pid_t tid)
{
	static const struct fact fact = { "task-process", .number = read_process };

	return (pid_t)facts_number(machine->facts, &fact, tid);
}

static s64 read_priority(u64 tid)
{
	return proc_priority((pid_t)tid);
}

int machine_task_priority(struct machine *machine, pid_t tid)
{
	static const struct fact fact = { "task-priority", .number = read_priority,
					  .unknown = 120 };

	return (int)facts_number(machine->facts, &fact, tid);
}
