// SPDX-License-Identifier: GPL-2.0-only
/* From --func to events, and the plan that counts them. */
#include <kscope/plan.h>

#include "calls.h"

/* How far above the stack pointer a return address is sought, for a probe inside a function. */
#define FRAME_COPY_BYTES 2048
#define MAX_NAMED 4

static void plan_timing(struct prof_dev *dev, struct probed *probed)
{
	struct calls *calls = dev->state;
	const struct function *function = probed->function;
	const char *name = function->named ? function->name : "some of what a glob matches";
	__autoerror struct error err = {};
	int r = function_flow_read(&calls->search.files, function,
				   function->named ? FLOW_RESUMES : FLOW_EXITS, &probed->flow,
				   &err);
	const struct flow_exit *first = probed->flow.exits.at;

	if (r < 0) {
		prof_dev_live_gap(dev, "%s is not timed: %s", name, err.text);
		return;
	}
	probed->instant = first && first->file == function->file &&
			  first->file_offset == function->file_offset;
	probed->durations = histogram_new(false);
	vec_for_each(exit, &probed->flow.exits)
		if (!probed->instant)
			vec_push(&calls->exits, { *exit, calls->probed.len });
}

static void add_function(struct prof_dev *dev, const struct function *function)
{
	struct calls *calls = dev->state;
	struct probed probed = { function, .has_dwarf = function->file->dwarf };

	if (calls->args)
		probed.kept = xcalloc(KEPT_HITS, sizeof(*probed.kept));
	if (calls->latency)
		plan_timing(dev, &probed);
	if (!probed.durations) {
		function_flow_free(&probed.flow);
		function_flow_read(&calls->search.files, function, FLOW_LOOPS, &probed.flow, NULL);
	}
	if (probed.flow.has_unprobed_loop)
		prof_dev_live_gap(
			dev,
			"the hits of %s include the iterations of a loop that jumps to its entry, "
			"since that jump cannot be probed",
			function->name);
	if (function->indirect)
		output_notice(dev->output, "%s is an IFUNC, which chooses the code at %#zx",
			      function->name, (size_t)function->address);
	if (function->frame == FRAME_UNDESCRIBED)
		prof_dev_live_gap(dev, "%s has no call frame information, so no callers",
				  function->name);
	if (function->file->role == CODE_PROGRAM && dev->target->pids.len == 1 &&
	    !dev->target->on_exec)
		calls->program = function->file;
	vec_push(&calls->probed, probed);
}

static void fetch(const struct calls *calls, struct probe_site *site, size_t index,
		  size_t nr_registers, bool goroutine)
{
	vec_push(&site->operands, xasprintf("\\%zu", index));
	for (size_t i = 0; i < nr_registers; i++)
		vec_push(&site->operands, xstrdup(arch_dumped_registers[i].operand));
	if (calls->latency)
		call_fields_fetch(site, site->exit, goroutine);
}

static bool is_in_group(const struct probed *probed, const struct group *group)
{
	const struct function *function = probed->function;

	if (group->kind != GROUP_EXITS)
		return function->file == group->file && function->frame == group->frame &&
		       !!probed->flow.loop_jumps.len == (group->kind == GROUP_LOOPING_CALLS);
	vec_for_each(exit, &probed->flow.exits)
		if (exit->file == group->file)
			return !probed->instant;
	return false;
}

static void add_entries(const struct calls *calls, const struct group *group,
			struct probe_sites *sites)
{
	vec_for_each(probed, &calls->probed) {
		const struct function *function = probed->function;
		size_t first = sites->sites.len;

		if (!is_in_group(probed, group))
			continue;
		probe_sites_at(sites, 0, function->file_offset)->enters = true;
		vec_for_each(jump, &probed->flow.loop_jumps)
			probe_sites_at(sites, 0, jump->file_offset)->loop_jump = jump->condition;
		for (size_t i = first; i < sites->sites.len; i++)
			fetch(calls, &sites->sites.at[i], probed - calls->probed.at,
			      calls->nr_registers, function->goroutine);
	}
}

static int compare_exits(const void *left, const void *right)
{
	const struct flow_exit *a = left, *b = right;

	return COMPARE((uintptr_t)a->file, (uintptr_t)b->file) ?:
		       COMPARE(a->file_offset, b->file_offset) ?:
								 COMPARE(a->kind, b->kind);
}

static void add_exits(const struct calls *calls, const struct group *group,
		      struct probe_sites *sites)
{
	for (size_t first = 0, end; first < calls->exits.len; first = end) {
		const struct function_exit *ways = calls->exits.at;
		bool goroutine = false;

		for (end = first;
		     end < calls->exits.len && same_breakpoint(ways + end, ways + first); end++)
			goroutine |= calls->probed.at[ways[end].function].function->goroutine;
		if (ways[first].exit.file != group->file)
			continue;
		vec_push(&sites->sites,
			 { ways[first].exit.file_offset, .exit = ways[first].exit.kind });
		fetch(calls, vec_last(&sites->sites), first, 0, goroutine);
	}
}

static void describe_sites(const struct calls *calls, const struct group *group,
			   struct probe_sites *sites)
{
	vec_push(&sites->fields, { xstrdup("function"), sizeof(u64) });
	for (size_t i = 0; group->kind != GROUP_EXITS && i < calls->nr_registers; i++)
		vec_push(&sites->fields, { xstrdup(arch_dumped_registers[i].name), sizeof(u64) });
	if (calls->latency)
		call_fields_declare(sites, "call");
	(group->kind == GROUP_EXITS ? add_exits : add_entries)(calls, group, sites);
}

static int choose_stack(struct prof_dev *dev, const struct group *group, struct event *event,
			struct error *err)
{
	static const struct stack_request just_the_caller[] = {
		[FRAME_AS_CALLED] = { .user = UNWIND_CALLER, .copy_bytes = 8, .max_frames = 2 },
		[FRAME_BUILT] = { .user = UNWIND_DWARF,
				  .copy_bytes = FRAME_COPY_BYTES,
				  .max_frames = 2,
				  .copied = true },
		[FRAME_UNDESCRIBED] = { .user = UNWIND_DWARF,
					.copy_bytes = 8,
					.max_frames = 1,
					.copied = true },
	};
	struct calls *calls = dev->state;

	/* Callers alone are as few as the code has, and their files are read for the report. */
	dev->keeps_no_stacks = calls->whole_stacks = event_has_stack(event);
	if (calls->whole_stacks && event->stack.user != UNWIND_DWARF)
		return error_usage(err, "at a function's entry, only DWARF stacks have its caller; "
					"give -g or --user-callchain=dwarf,BYTES");
	if (group->kind == GROUP_EXITS)
		event_drop_stack(event);
	else if (!calls->whole_stacks || group->frame == FRAME_UNDESCRIBED)
		event_set_stack(event, &just_the_caller[group->frame]);
	return 0;
}

int calls_plan_group(struct prof_dev *dev, struct group group, struct event *event,
		     struct error *err)
{
	struct calls *calls = dev->state;
	struct plan_rule *rule;
	int r = choose_stack(dev, &group, event, err) ?:
			event_find_fields(event, err, "function", &group.index, NULL);

	if (r == 0 && calls->latency)
		r = event_find_fields(event, err, "call0", &group.call, NULL);
	for (size_t i = 0; r == 0 && group.kind != GROUP_EXITS && i < calls->nr_registers; i++)
		r = event_find_fields(event, err, arch_dumped_registers[i].name,
				      &group.registers[i], NULL);
	vec_push(&calls->groups, group);
	if (r < 0 || group.kind == GROUP_EXITS)
		return r;

	rule = plan_add_rule(dev->plan, event);
	plan_rule_key(rule, expr_constant(event->index));
	plan_rule_update(rule, calls->hits, NULL);
	return 0;
}

/* As in "calls of parse, lex". */
static const char *write_about(const struct calls *calls, const struct group *group,
			       struct writer *out)
{
	size_t count = 0;

	writer_string(out, group->kind == GROUP_EXITS ? "returns from" : "calls of");
	vec_for_each(probed, &calls->probed)
		if (is_in_group(probed, group) && count++ < MAX_NAMED)
			writer_printf(out, "%s %s", count > 1 ? "," : "", probed->function->name);
	if (count > MAX_NAMED)
		writer_printf(out, " and %zu more", count - MAX_NAMED);
	return writer_text(out);
}

static int add_group(struct prof_dev *dev, struct group group, struct error *err)
{
	struct calls *calls = dev->state;
	struct probe_request request = { basename(group.file->path), code_file_fd(group.file),
					 .tag = calls->tag + calls->groups.len };
	__cleanup(writer_free) struct writer about = {};
	struct event *event;

	describe_sites(calls, &group, &request.sites);
	if (!request.sites.sites.len) {
		probe_sites_free(&request.sites);
		return 0;
	}
	request.about = write_about(calls, &group, &about);
	return prof_dev_add_probe(dev, &request, &event, err) ?:
		       calls_plan_group(dev, group, event, err);
}

int calls_add_probes(struct prof_dev *dev, struct error *err)
{
	struct calls *calls = dev->state;
	struct function_search *search = &calls->search;
	int r = code_files_add_target(&search->files, dev->target, prof_dev_program(dev), err);

	for (size_t i = 0; r == 0 && i < calls->lists.len; i++)
		r = function_search_add(search, calls->lists.at[i], err);
	if (r < 0)
		return r;
	vec_for_each(gap, &search->gaps)
		prof_dev_live_gap(dev, "%s", *gap);
	vec_for_each(function, &search->found)
		add_function(dev, function);
	vec_sort(&calls->exits, compare_exits);
	vec_for_each(file, &search->files.all) {
		for (enum code_frame frame = 0; frame <= FRAME_UNDESCRIBED; frame++)
			r = r ?: add_group(dev, (struct group){ *file, frame }, err);
		for (enum group_kind kind = GROUP_LOOPING_CALLS; kind <= GROUP_EXITS; kind++)
			r = r	  ?:
				    add_group(dev, (struct group){ *file, FRAME_AS_CALLED, kind },
					      err);
	}
	return r;
}
