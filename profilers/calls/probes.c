// SPDX-License-Identifier: GPL-2.0-only
/* From --func to events, and the plan that counts them. */
#include "calls.h"

/* How far above the stack pointer a return address is sought, for a probe inside a function. */
#define FRAME_COPY_BYTES 2048

static int add_files(struct prof_dev *dev, struct code_files *files, struct error *err)
{
	const struct target *target = dev->target;
	int r = 0;

	code_files_init(files);
	if (target->on_exec)
		return code_files_add_command(files, prof_dev_program(dev), true, err);
	vec_for_each(id, target->pids.len ? &target->pids : &target->tids)
		r = r ?: code_files_add_process(files, *id, err);
	return r;
}

static void plan_timing(struct prof_dev *dev, struct probed *probed)
{
	const struct function *function = probed->function;
	const char *name = function->named ? function->name : "some of what a glob matches";
	__autoerror struct error err = {};

	if (function->no_return_probe)
		output_gap(dev->output, "%s is not timed, since a return probe is unsafe: %s", name,
			   function->no_return_probe);
	else if (function->may_throw && function_find_returns(function, &probed->returns, &err) < 0)
		output_gap(dev->output, "%s is not timed: %s", name, err.text);
	else
		probed->durations = histogram_new(false);
}

/* The unwinder of exceptions cannot get past the address that a return probe puts on the stack. */
static void warn_of_exceptions(struct prof_dev *dev)
{
	const struct calls *calls = dev->state;
	bool throws = false;

	vec_for_each(file, &calls->search.files.all)
		throws |= skip_prefix(basename((*file)->path), "libstdc++") ||
			  skip_prefix(basename((*file)->path), "libc++");
	vec_for_each(probed, &calls->probed) {
		if (throws && probed->durations && !probed->function->may_throw) {
			output_warn(
				dev->output,
				"the target has C++ code: an exception that passes through %s, or "
				"another C function that is timed, will end it",
				probed->function->name);
			return;
		}
	}
}

static void add_function(struct prof_dev *dev, const struct function *function)
{
	struct calls *calls = dev->state;
	struct probed probed = { function };

	if (calls->args)
		probed.kept = xcalloc(KEPT_HITS, sizeof(*probed.kept));
	if (calls->latency)
		plan_timing(dev, &probed);
	if (function->indirect)
		output_notice(dev->output, "%s is an IFUNC, which chooses the code at %#zx",
			      function->name, (size_t)function->address);
	if (function->place == FUNCTION_UNDESCRIBED)
		output_gap(dev->output, "%s has no call frame information, so no callers",
			   function->name);
	if (function->file->role == CODE_PROGRAM && dev->target->pids.len == 1 &&
	    !dev->target->on_exec)
		calls->program = function->file;
	vec_push(&calls->probed, probed);
}

static bool is_member(const struct group *group, const struct probed *probed)
{
	const struct function *function = probed->function;

	if (function->file != group->file || function->place != group->place)
		return false;
	return group->kind == GROUP_CALLS ||
	       (probed->durations &&
		function->may_throw == (group->kind == GROUP_RETURN_INSTRUCTIONS));
}

static void add_site(struct probe_sites *sites, u64 file_offset, size_t index, size_t nr_registers)
{
	struct probe_site site = { file_offset };

	vec_push(&site.operands, xasprintf("\\%zu", index));
	vec_push(&site.operands, xstrdup("%sp"));
	for (size_t i = 0; i < nr_registers; i++)
		vec_push(&site.operands, xstrdup(arch_dumped_registers[i].operand));
	vec_push(&sites->sites, site);
}

static void describe_sites(const struct calls *calls, const struct group *group,
			   struct probe_sites *sites)
{
	size_t nr_registers = group->kind == GROUP_CALLS ? calls->nr_registers : 0;

	vec_push(&sites->fields, { xstrdup("function"), sizeof(u64) });
	vec_push(&sites->fields, { xstrdup("frame"), sizeof(u64) });
	for (size_t i = 0; i < nr_registers; i++)
		vec_push(&sites->fields, { xstrdup(arch_dumped_registers[i].name), sizeof(u64) });

	vec_for_each(probed, &calls->probed) {
		size_t index = probed - calls->probed.at;
		u64 start = probed->function->file_offset;

		if (!is_member(group, probed))
			continue;
		if (group->kind != GROUP_RETURN_INSTRUCTIONS) {
			add_site(sites, start, index, nr_registers);
			continue;
		}
		vec_for_each(offset, &probed->returns)
			add_site(sites, start + *offset, index, 0);
	}
}

static int choose_stack(struct prof_dev *dev, const struct group *group, struct event *event,
			struct error *err)
{
	static const struct stack_request just_the_caller[] = {
		[FUNCTION_ENTRY] = { .user = UNWIND_CALLER, .copy_bytes = 8, .max_frames = 2 },
		[FUNCTION_INSIDE] = { .user = UNWIND_DWARF,
				      .copy_bytes = FRAME_COPY_BYTES,
				      .max_frames = 2 },
		[FUNCTION_UNDESCRIBED] = { .user = UNWIND_DWARF, .copy_bytes = 8, .max_frames = 1 },
	};
	struct calls *calls = dev->state;

	calls->whole_stacks = event_has_stack(event);
	if (calls->whole_stacks && event->stack.user != UNWIND_DWARF)
		return error_usage(err, "at a function's entry, only DWARF stacks have its caller; "
					"give -g or --user-callchain=dwarf,BYTES");
	if (group->kind != GROUP_CALLS)
		event->stack = (struct stack_request){};
	else if (!calls->whole_stacks || group->place == FUNCTION_UNDESCRIBED)
		event->stack = just_the_caller[group->place];
	return 0;
}

static int add_group(struct prof_dev *dev, struct group group, struct error *err)
{
	struct probe_request request = { group.kind == GROUP_RETURN_PROBES ? EVENT_URETPROBE :
									     EVENT_UPROBE,
					 basename(group.file->path), group.file->file->fd };
	struct calls *calls = dev->state;
	struct plan_rule *rule;
	struct event *event;
	int r;

	describe_sites(calls, &group, &request.sites);
	if (!request.sites.sites.len) {
		probe_sites_free(&request.sites);
		return 0;
	}
	r = prof_dev_add_probe(dev, &request, &event, err);
	r = r ?: choose_stack(dev, &group, event, err);
	r = r ?: event_find_fields(event, err, "function", &group.index, "frame", &group.sp, NULL);
	for (size_t i = 0; r == 0 && group.kind == GROUP_CALLS && i < calls->nr_registers; i++)
		r = event_find_fields(event, err, arch_dumped_registers[i].name,
				      &group.registers[i], NULL);
	vec_push(&calls->groups, group);
	if (r < 0 || group.kind != GROUP_CALLS)
		return r;

	rule = plan_add_rule(dev->plan, event);
	plan_rule_key(rule, expr_constant(event->index));
	plan_rule_update(rule, calls->hits, NULL);
	return 0;
}

int calls_add_probes(struct prof_dev *dev, struct error *err)
{
	struct calls *calls = dev->state;
	struct function_search *search = &calls->search;
	int r = add_files(dev, &search->files, err);

	for (size_t i = 0; r == 0 && i < calls->lists.len; i++)
		r = function_search_add(search, calls->lists.at[i], err);
	if (r < 0)
		return r;
	vec_for_each(gap, &search->gaps)
		output_gap(dev->output, "%s", *gap);
	vec_for_each(function, &search->found)
		add_function(dev, function);
	warn_of_exceptions(dev);
	while (calls->args && arch_dumped_registers[calls->nr_registers].name)
		calls->nr_registers++;

	if (calls->latency && dev->options->callchain.all_events && calls->probed.len > 1)
		output_hint(dev->output,
			    "with --latency, a stack ends at the first caller that is timed");

	machine_want_stacks(dev->machine, dev->options->callchain.inlines);
	dev->plan->by_stack = true;
	calls->hits = plan_add_value(dev->plan, PLAN_COUNT);
	vec_for_each(file, &search->files.all) {
		for (enum function_place place = 0; place <= FUNCTION_UNDESCRIBED; place++)
			r = r ?: add_group(dev, (struct group){ *file, place }, err);
		for (enum group_kind kind = GROUP_RETURN_PROBES; kind <= GROUP_RETURN_INSTRUCTIONS;
		     kind++)
			r = r ?: add_group(dev, (struct group){ *file, FUNCTION_ENTRY, kind }, err);
	}
	return r;
}
