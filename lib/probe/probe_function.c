// SPDX-License-Identifier: GPL-2.0-only
/* From a function of a program to the breakpoints of its uprobe or uretprobe. */
#include <fcntl.h>
#include <inttypes.h>

#include "probe/code_range.h"
#include "probe/uprobe_symbol.h"
#include "probe/function_place.h"
#include "probe/probe_gate.h"
#include "probe/probe_private.h"
#include "symbol/symbol.h"

static void add_entry(struct probe_sites *sites, const struct function *function,
		      const struct function_flow *flow)
{
	probe_sites_at(sites, 0, function->file_offset)->enters = true;
	vec_for_each(jump, &flow->loop_jumps)
		probe_sites_at(sites, 0, jump->file_offset)->loop_jump = jump->condition;
}

static void add_exits(struct probe_sites *sites, const struct function *function,
		      const struct function_flow *flow)
{
	__autovec VEC(const struct code_file *) files = {};
	/* An event needs a breakpoint, even if the function never returns. */
	bool needs_entry = flow->escapes || !flow->exits.len;

	vec_push(&files, function->file);
	vec_for_each(exit, &flow->exits) {
		size_t file = 0;

		while (file < files.len && files.at[file] != exit->file)
			file++;
		if (file == files.len) {
			vec_push(&files, exit->file);
			vec_push(&sites->other_fds,
				 fcntl(exit->file->file->fd, F_DUPFD_CLOEXEC, 0));
		}
		probe_sites_at(sites, file, exit->file_offset)->exit = exit->kind;
		needs_entry |= exit->kind != EXIT_OWN;
	}
	if (needs_entry)
		add_entry(sites, function, flow);
}

/* Only a function that may leave its own file is worth reading the target's others for. */
static int read_flow(const struct event *event, const struct machine *machine,
		     struct code_files *files, const struct function *function,
		     struct function_flow *flow, struct error *err)
{
	const struct target *target = machine->target;
	__autoerror struct error ignored = {};

	if (!is_return(event))
		return function_flow_read(files, function, FLOW_LOOPS, flow, err);
	function_flow_read(files, function, FLOW_EXITS, flow, &ignored);
	if (flow->escapes && target && target->kind == TARGET_TASKS)
		code_files_add_target(files, target, machine->program, &ignored);
	function_flow_free(flow);
	return function_flow_read(files, function, FLOW_EXCLUSIVE, flow, err);
}

static int add_sites(struct event *event, const struct machine *machine, struct code_files *files,
		     const struct function *function, struct error *err)
{
	__cleanup(function_flow_free) struct function_flow flow = {};
	struct probe *probe = event->probe;
	int ret = read_flow(event, machine, files, function, &flow, err);

	if (ret) {
		error_prefix(err, "cannot probe the returns of %s", event->name);
		error_append(err, "; use uprobe:");
		return ret;
	}
	probe->offset = function->file_offset;
	probe->located = true;
	probe->goroutine = function->goroutine;
	if (flow.has_unprobed_loop && !is_return(event))
		probe->gap = xasprintf("%s also counts the iterations of a loop that jumps to the "
				       "function's entry, since that jump cannot be probed",
				       event->full_name);
	if (is_return(event))
		add_exits(&probe->sites, function, &flow);
	else if (flow.loop_jumps.len)
		add_entry(&probe->sites, function, &flow);
	if (has_sites(event))
		probe->gate = probe_gate_new(
			&probe->sites, &(struct gate_function){ is_return(event), probe->offset,
								probe->goroutine, flow.escapes });
	return 0;
}

/* A copy need not take the same arguments, so it is not probed along with the function. */
static char *check_copies(const struct code_file *file, const char *name)
{
	vec_for_each(symbol, &file->symbols)
		if (symbol_is_clone_suffix(skip_prefix(symbol->name, name)))
			return xasprintf(
				"calls of %s that the compiler sent to its copy %s are not "
				"counted; probe that too",
				name, symbol->name);
	return NULL;
}

static int locate(struct event *event, const struct machine *machine, struct code_files *files,
		  struct code_file *file, const char *name, const struct elf_function *found,
		  struct error *err)
{
	struct function function = { event->name, file, found->address + event->probe->offset };
	struct code_symbol symbol = { name, found->address, found->size };
	struct code_range range = {};
	int ret;

	if (skip_prefix(name, "0x")) {
		/* Where nothing can show that an instruction starts, the user's word is taken. */
		if (!code_range_find(file, function.address, &range))
			range.start = range.end = function.address;
		symbol = (struct code_symbol){ range.name ?: "", range.start,
					       range.end - range.start };
	}
	ret = function_locate(&function, &symbol, err) ?:
		      add_sites(event, machine, files, &function, err);
	if (!ret && !event->probe->gap && function.is_start && !skip_prefix(name, "0x"))
		event->probe->gap =
			function_check_shared(&function, &symbol) ?: check_copies(file, name);
	return ret;
}

int probe_locate_function(struct event *event, const struct machine *machine, const char *name,
			  const char *path, struct error *err)
{
	__cleanup(code_files_free) struct code_files files;
	struct probe *probe = event->probe;
	struct elf_function found;
	struct code_file *file;
	int ret;

	code_files_init(&files);
	ret = elf_find_function(probe->fd, path, name, &found, err);
	if (ret)
		return ret;
	if (probe->offset && probe->offset >= found.size)
		return error_usage(err, "%s is past the end of %s, whose size is %" PRIu64 " bytes",
				   event->name, name, found.size);
	file = code_files_add(&files, fcntl(probe->fd, F_DUPFD_CLOEXEC, 0), path, CODE_UNLOADED);
	if (!file)
		return error_system(err, -errno, "cannot read %s: %m", path);
	if (elf_is_64_bit(file->file->elf))
		return locate(event, machine, &files, file, name, &found, err);
	if (is_return(event))
		return error_usage(
			err,
			"%s is a 32-bit file, whose returns cannot be probed; use uprobe:", path);
	probe->offset += found.file_offset;
	return 0;
}
