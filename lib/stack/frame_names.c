// SPDX-License-Identifier: GPL-2.0-only
/* Gives user frames their names when they are first asked for, and says which it could not. */
#include "stack/frames.h"
#include "symbol/kallsyms.h"
#include "symbol/module_names.h"

static struct frame_group *group_of(const struct frames *frames, const struct module *module)
{
	return hash_find(&frames->groups, &module);
}

static void set_symbol(struct frames *frames, struct frame_entry *entry)
{
	struct frame *frame = &entry->frame;
	__autofree char *label = NULL;
	struct symbol symbol;

	if (!frame->mapping.has_bias ||
	    !module_find_symbol(frame->mapping.module, frame->module_address, &symbol))
		return;
	if (symbol.doubtful)
		group_of(frames, frame->module)->has_ambiguous_names = true;
	label = symbol_label(&symbol);
	frame->symbol = string_pool_add(&frames->strings, label);
	frame->symbol_offset = frame->module_address + entry->caller - symbol.start;
}

static void set_source(struct frames *frames, struct frame *frame, const struct source *source)
{
	frame->file = string_pool_add(&frames->strings, source->file);
	frame->line = source->line;
}

void frames_find_sources(struct frames *frames, const struct frame *frame, source_vec *chain)
{
	const char *problem =
		module_find_sources(frame->mapping.module, frame->module_address, chain);

	if (problem)
		group_of(frames, frame->module)->sources_problem = problem;
}

void frames_set_sources(struct frames *frames, struct frame_entry *entry, const source_vec *chain)
{
	struct frame *frame = &entry->frame;

	if (!chain->len)
		return;
	set_source(frames, frame, chain->at);
	if (!frame->symbol)
		frame->symbol = string_pool_add(&frames->strings, chain->at->function);

	entry->first_inlined = frames->by_id.len;
	for (const struct source *source = vec_last(chain); source > chain->at; source--) {
		struct frame_entry *inlined = frames_add(frames, frame);

		if (!inlined)
			return;
		inlined->frame.symbol = string_pool_add(&frames->strings, source->function);
		inlined->frame.inlined = true;
		set_source(frames, &inlined->frame, source);
		entry->nr_inlined++;
	}
}

static void add_inlined(struct frames *frames, struct frame_entry *entry)
{
	__cleanup(source_vec_free) source_vec chain = {};

	frames_find_sources(frames, &entry->frame, &chain);
	frames_set_sources(frames, entry, &chain);
}

/* A file that was lost at first may have turned up with a later mapping. */
static void retry_bias(struct frame *frame)
{
	struct mapping *mapping = &frame->mapping;
	u64 address = frame->module_address + mapping->bias;

	mapping->has_bias = module_bias(mapping->module, mapping, &mapping->bias);
	frame->module_address = address - mapping->bias;
}

/* Rises whenever the module may have more names. */
static u64 names_version(struct module *module)
{
	return 1 + (module->jit_map ? module_refresh(module) :
				      (module->file != NULL) + module_catch_up(module));
}

static void name(struct frames *frames, struct frame_entry *entry, u64 now)
{
	struct frame *frame = &entry->frame;
	struct frame_group *group;
	u64 deferrals;

	if (entry->named_version >= now)
		return;
	deferrals = module_deferrals(frame->module);
	group = group_of(frames, frame->module);
	group->nr_unnamed -= entry->named_version && !frame->symbol;
	if (!frame->mapping.has_bias)
		retry_bias(frame);
	set_symbol(frames, entry);
	if (frames->inlines && frame->mapping.has_bias && !frame->file && !entry->nr_inlined &&
	    frame->module->kind != MODULE_JIT)
		add_inlined(frames, entry);
	module_note_deferrals(frame->mapping.module, deferrals);
	entry->named_version = now;
	group->nr_unnamed += !frame->symbol;
	/* Finding out takes system calls, and a stripped file has many such frames. */
	if (!frame->symbol && (!group->problem || group->problem_version != now)) {
		group->problem = module_problem(frame->mapping.module, frame->module_address) ?:
					 group->problem;
		group->problem_version = now;
	}
}

void frames_expand(struct frames *frames, const u32 *ids, size_t nr_ids, frame_vec *out)
{
	const struct module *previous = NULL;
	u64 now = 0;

	for (size_t i = 0; i < nr_ids; i++) {
		struct frame_entry *entry = frames->by_id.at[ids[i]];
		struct module *module = entry->frame.mapping.module;

		if (module && module != previous) {
			now = names_version(module);
			previous = module;
		}
		if (module)
			name(frames, entry, now);
		for (u32 n = 0; n < entry->nr_inlined; n++)
			vec_push(out, &frames->by_id.at[entry->first_inlined + n]->frame);
		vec_push(out, &entry->frame);
	}
}

void frames_name_module(struct module_watcher *watcher, struct module *module)
{
	struct frames *frames = container_of(watcher, struct frames, watcher);
	struct frame_group *group = group_of(frames, module);
	u64 now = names_version(module);

	for (struct frame_entry *entry = group ? group->first : NULL; entry; entry = entry->next)
		name(frames, entry, now);
}

static int compare_lines(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

/* A JIT map may have gained the name of a frame since that was last asked for. */
static const char *problem_of(const struct frame_group *group)
{
	struct module *module = group->first->frame.mapping.module;
	struct symbol symbol;

	if (!module->jit_map)
		return group->problem;
	module_refresh(module);
	for (const struct frame_entry *entry = group->first; entry; entry = entry->next)
		if (entry->named_version && !entry->frame.symbol &&
		    module_find_symbol(module, entry->frame.module_address, &symbol))
			return "written after some frames had been printed; a report or an export at the end has their names";
	return module_problem(module, 0);
}

void frames_shortcomings(const struct frames *frames, bool sources, string_vec *lines)
{
	__cleanup(string_vec_free) string_vec found = *lines;
	const struct frame_group *group;

	*lines = (string_vec){};
	hash_for_each(group, &frames->groups) {
		const char *path = group->first->frame.module->path;
		const char *stall = module_stall(group->first->frame.mapping.module);

		if (group->has_ambiguous_names)
			vec_push(
				&found,
				xasprintf(
					"%s: some sampled addresses held several functions in turn, "
					"and got the last one's name; record a shorter stretch",
					path));
		if (group->first->frame.module->caveat)
			vec_push(&found,
				 xasprintf("%s: %s", path, group->first->frame.module->caveat));
		if (stall)
			vec_push(&found, xasprintf("%s: %s", path, stall));
		else if (group->nr_unnamed && group->problem)
			vec_push(&found, xasprintf("%s: %s", path, problem_of(group)));
		else if (sources && group->sources_problem)
			vec_push(&found, xasprintf("%s: %s", path, group->sources_problem));
	}
	if (frames->kernel_unnamed && kallsyms_problem(frames->modules->kallsyms))
		vec_push(&found, xasprintf("[kernel.kallsyms]: %s",
					   kallsyms_problem(frames->modules->kallsyms)));

	/* Several files may have had one path. */
	vec_sort(&found, compare_lines);
	vec_for_each(line, &found)
		if (line == found.at || !streq(line[-1], *line))
			vec_push(lines, xstrdup(*line));
}
