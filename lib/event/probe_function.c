// SPDX-License-Identifier: GPL-2.0-only
/* From a function of a program to the breakpoints of its uprobe or uretprobe. */
#include <fcntl.h>
#include <inttypes.h>

#include "event/code_range.h"
#include "event/elf_symbol.h"
#include "event/function_flow.h"
#include "event/function_place.h"
#include "event/probe_gate.h"
#include "event/probe_private.h"

static void add_entry(struct probe_sites *sites, const struct function *function,
		      const struct function_flow *flow)
{
	probe_sites_at(sites, 0, function->file_offset)->enters = true;
	vec_for_each(turn, &flow->turns)
		probe_sites_at(sites, 0, turn->file_offset)->turn = turn->condition;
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

static int add_sites(struct event *event, struct code_files *files, const struct function *function,
		     struct error *err)
{
	__cleanup(function_flow_free) struct function_flow flow = {};
	struct probe *probe = event->probe;
	int ret = function_flow_read(files, function, is_return(event) ? FLOW_ALONE : FLOW_TURNS,
				     &flow, err);

	if (ret) {
		error_prefix(err, "cannot probe the returns of %s", event->name);
		error_append(err, "; use uprobe:");
		return ret;
	}
	probe->offset = function->file_offset;
	probe->located = true;
	probe->goroutine = function->goroutine;
	probe->hidden_turns = flow.hidden_turns && !is_return(event);
	if (is_return(event))
		add_exits(&probe->sites, function, &flow);
	else if (flow.turns.len)
		add_entry(&probe->sites, function, &flow);
	if (has_sites(event))
		probe->gate = probe_gate_new(
			&probe->sites, &(struct gate_function){ is_return(event), probe->offset,
								probe->goroutine, flow.escapes });
	return 0;
}

static int locate(struct event *event, struct code_files *files, struct code_file *file,
		  const char *name, const struct elf_function *found, struct error *err)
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
	ret = function_locate(&function, &symbol, err);
	return ret ?: add_sites(event, files, &function, err);
}

int probe_locate_function(struct event *event, const char *name, const char *path,
			  struct error *err)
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
	if (gelf_getclass(file->file->elf) == ELFCLASS64)
		return locate(event, &files, file, name, &found, err);
	if (is_return(event))
		return error_usage(
			err,
			"%s is a 32-bit file, whose returns cannot be probed; use uprobe:", path);
	probe->offset += found.file_offset;
	return 0;
}
