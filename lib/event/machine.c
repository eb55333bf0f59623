// SPDX-License-Identifier: GPL-2.0-only
#include "event/machine.h"

#include <event-parse.h>

#include "event/kernel_names.h"
#include "expr/shell.h"
#include "perf/closer.h"
#include "probe/probe_definition.h"
#include "probe/probe_guard.h"
#include "symbol/kallsyms.h"
#include "taker/taker.h"
#include "unwind/unwind.h"
#include "target/cgroup.h"
#include "target/comms.h"
#include "stack/spaces.h"
#include "stack/stacks.h"
#include "target/facts.h"

static struct tep_handle *new_tep(void)
{
	struct tep_handle *tep = tep_alloc();

	/* It would warn of each print format that it cannot parse. */
	tep_set_loglevel(TEP_LOG_NONE);
	tep_set_long_size(tep, sizeof(long));
	tep_set_page_size(tep, getpagesize());
	tep_set_file_bigendian(tep, tep_is_bigendian() ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
	return tep;
}

static const char *name_syscall(struct machine *machine, s64 number)
{
	return machine_syscall_name(machine, number, false);
}

struct machine *machine_new(struct writer *out)
{
	struct machine *machine = NEW(struct machine);

	machine->tep = new_tep();
	machine->closer = closer_new();
	machine->comms = comms_new();
	machine->facts = facts_new();
	machine->kallsyms = machine->code_symbols = kallsyms_new();
	machine->env = (struct expr_env){
		.out = out,
		.shell = NEW(struct shell),
		.comms = machine->comms,
		.kallsyms = machine->kallsyms,
		.machine = machine,
		.syscall_name = name_syscall,
	};
	return machine;
}

void machine_want_stacks(struct machine *machine, bool inlines)
{
	if (machine->stacks)
		return;
	machine->spaces = spaces_new(machine->code_symbols);
	machine->stacks = stacks_new(machine->spaces, inlines);
	machine->unwinder = unwinder_new();
}

void machine_free(struct machine *machine)
{
	if (!machine)
		return;
	probe_definitions_free(machine->probes);
	probe_guard_free(machine->guard, machine->closer);
	closer_free(machine->closer);
	taker_free(machine->taker);
	if (machine->stacks) {
		unwinder_free(machine->unwinder);
		stacks_free(machine->stacks);
		spaces_free(machine->spaces);
	}
	if (machine->kallsyms != machine->code_symbols)
		kallsyms_free(machine->kallsyms);
	kallsyms_free(machine->code_symbols);
	kernel_names_free(machine->names);
	comms_free(machine->comms);
	facts_free(machine->facts);
	string_vec_free(&machine->about);
	cgroup_names_free(machine->cgroups);
	tep_free(machine->tep);
	free(machine->env.shell);
	free(machine);
}
