/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What all devices know about the machine. Each part is read when it is first needed.
 *
 * With --input it is the machine that made the file, and nothing may be asked of this one: its pids,
 * addresses and settings would be another's. What is asked here, or as a fact, is right either way.
 */
#pragma once

#include "expr/expr.h"
#include "expr/shell.h"
#include "target/facts.h"
#include "target/pids.h"

struct bpf_members;
struct closer;
struct probe_definitions;
struct probe_guard;
struct target;
struct tep_handle;

struct machine {
	const struct stored *stored; /* with --input; else NULL */
	bool is_recorded;	     /* by --export FILE.ks */
	struct facts *facts;
	const thread_vec *threads; /* if set, the answer of machine_list_threads() */
	string_vec about;
	struct cgroup_names *cgroups;

	struct tep_handle *tep;
	struct comms *comms;
	struct kallsyms *kallsyms;
	/* For frames, whose names a recording holds with its stacks. Else it is `kallsyms`. */
	struct kallsyms *code_symbols;
	struct kernel_names *names;
	struct shell shell;
	struct expr_env env;
	const struct target *target; /* whose files a probe's path means; may be NULL */
	const char *program;	     /* the target's command, or NULL */
	struct probe_definitions *probes;
	struct probe_guard *guard; /* from the first uprobe on */
	struct closer *closer;
	struct bpf_members *bpf_members; /* while it has users */

	/* After machine_want_stacks(). */
	struct spaces *spaces;
	struct stacks *stacks;
	struct unwinder *unwinder;
	bool has_python_probes; /* one device's serve them all */
};

/* Expressions print to @out. */
struct machine *machine_new(struct writer *out);
/* Close every perf event first: this also removes the probes that were defined in tracefs. */
void machine_free(struct machine *machine);
DEFINE_CLEANUP(struct machine *, machine_free)

/* With @inlines, frames get source lines. Only the first call counts. */
void machine_want_stacks(struct machine *machine, bool inlines);

/* For a recording, or a replay, before anything is asked. */
void machine_record(struct machine *machine);
void machine_go_offline(struct machine *machine);

/* "kernel", "machine" and "host" as uname has them, or "boot", its boot id. NULL if unknown. */
const char *machine_about(struct machine *machine, const char *key);
/* Those that are online, or that the file has. The caller puts the map. */
struct perf_cpu_map *machine_cpus(const struct machine *machine);
/* Under the root of the hierarchy, which is "/". NULL if it is unknown; valid until the next fact. */
const char *machine_cgroup_path(struct machine *machine, u64 id);

/* If not, the pid fields of tracepoints and the ids of samples are different numbers. */
bool machine_in_initial_pid_namespace(struct machine *machine);
/* Appends the threads of a task target, or else all, by ascending tid. */
void machine_list_threads(const struct machine *machine, thread_vec *threads);
/* The letter that ps shows; 0 if there is no such thread, and '?' if a file does not say. */
char machine_task_state(struct machine *machine, pid_t tid);
bool machine_task_alive(struct machine *machine, pid_t tid);
/* As the scheduler's events give it, from -1 to 139; 120 if it is unknown. */
int machine_task_priority(struct machine *machine, pid_t tid);
