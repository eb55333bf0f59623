// SPDX-License-Identifier: GPL-2.0-only
#include "stack/space.h"

#include <sys/sysmacros.h>

#include "symbol/copied_text.h"
#include "symbol/modules.h"

/* The first mapping that ends above @address. */
static size_t first_above(const struct space *space, u64 address)
{
	return vec_count_while(mapping, &space->mappings, mapping->end <= address);
}

/* Nothing reports munmap(), so a library may have gone and left its place to generated code. */
static void verify_copy(struct space *space, struct mapping *mapping, u64 address)
{
	int same = space->pid ? copied_text_check(space->pid, mapping, address) : -ESRCH;
	struct module *file = mapping->module;

	mapping->copied = false;
	if (same > 0 || (same < 0 && file == space->program))
		return;
	mapping->module = module_get(space->generated);
	mapping->file_offset = mapping->start;
	module_put(file);
}

const struct mapping *space_find(struct space *space, u64 address)
{
	size_t index = first_above(space, address);
	struct mapping *mapping;

	if (index == space->mappings.len || space->mappings.at[index].start > address)
		return NULL;
	mapping = &space->mappings.at[index];
	if (unlikely(!mapping->has_bias)) {
		if (mapping->copied)
			verify_copy(space, mapping, address);
		mapping->module->pinned = true;
		mapping->has_bias =
			mapping->has_bias || module_bias(mapping->module, mapping, &mapping->bias);
	}
	return mapping;
}

bool space_overlaps(const struct space *space, u64 start, u64 end)
{
	size_t index = first_above(space, start);

	return index < space->mappings.len && space->mappings.at[index].start < end;
}

u64 space_generation(const struct space *space)
{
	return space->generation;
}

static void insert(struct space *space, size_t index, struct mapping mapping)
{
	module_get(mapping.module);
	vec_push(&space->mappings, mapping);
	memmove(&space->mappings.at[index + 1], &space->mappings.at[index],
		(space->mappings.len - 1 - index) * sizeof(mapping));
	space->mappings.at[index] = mapping;
}

static void remove_range(struct space *space, size_t first, size_t last)
{
	if (first == last)
		return;
	for (size_t i = first; i < last; i++)
		module_put(space->mappings.at[i].module);
	memmove(&space->mappings.at[first], &space->mappings.at[last],
		(space->mappings.len - last) * sizeof(struct mapping));
	space->mappings.len -= last - first;
}

/* Makes @address a boundary, and returns the index of the first mapping from there on. */
static size_t split(struct space *space, u64 address)
{
	size_t index = first_above(space, address);
	struct mapping upper;

	if (index == space->mappings.len || space->mappings.at[index].start >= address)
		return index;
	upper = space->mappings.at[index];
	upper.file_offset += address - upper.start;
	upper.start = space->mappings.at[index].end = address;
	insert(space, index + 1, upper);
	return index + 1;
}

/* Each mprotect() that makes code executable again is reported as a mapping. */
static bool already_mapped(const struct space *space, const struct mapping *mapping)
{
	u64 covered = mapping->start;

	for (size_t i = first_above(space, covered);
	     i < space->mappings.len && covered < mapping->end; i++) {
		const struct mapping *old = &space->mappings.at[i];

		if (old->start > covered || old->module != mapping->module ||
		    old->copied != mapping->copied ||
		    old->start - old->file_offset != mapping->start - mapping->file_offset)
			break;
		covered = old->end;
	}
	return covered >= mapping->end;
}

bool space_map(struct space *space, const struct mapping *mapping)
{
	size_t first;

	if (already_mapped(space, mapping))
		return false;
	first = split(space, mapping->start);
	remove_range(space, first, split(space, mapping->end));
	insert(space, first, *mapping);
	return true;
}

bool space_map_anonymous(struct space *space, u64 start, u64 end)
{
	struct mapping generated = { start, end, start, .module = space->generated };
	__autovec VEC(struct mapping) copies = {};
	bool changed;

	for (size_t i = first_above(space, start);
	     i < space->mappings.len && space->mappings.at[i].start < end; i++) {
		const struct mapping *old = &space->mappings.at[i];
		u64 from = MAX(start, old->start);

		if (old->module->file && old->module->kind == MODULE_FILE)
			vec_push(&copies,
				 { from, MIN(end, old->end), old->file_offset + (from - old->start),
				   .module = module_get(old->module), .copied = true });
	}
	changed = space_map(space, &generated);
	vec_for_each(copy, &copies) {
		space_map(space, copy);
		module_put(copy->module);
	}
	return changed;
}

void *space_attach(struct space *space, const struct runtime_ops *ops)
{
	vec_for_each(runtime, &space->runtimes)
		if (runtime->ops == ops)
			return runtime->state;
	vec_push(&space->runtimes, { ops, xcalloc(1, ops->state_size) });
	return vec_last(&space->runtimes)->state;
}

void space_clear(struct space *space)
{
	remove_range(space, 0, space->mappings.len);
	vec_free(&space->mappings);
	space->program = NULL;
	space->just_executed = false;
	space->next_rescan_ns = space->rescan_pause_ns = 0;
	if (space->generated)
		module_put(TAKE(space->generated));
}

/* Takes a number and the @separator after it. */
static bool take_number(char **text, int base, char separator, u64 *value)
{
	char *start = *text;

	*value = strtoull(start, text, base);
	if (*text == start || (**text && **text != separator))
		return false;
	*text += **text != '\0';
	return true;
}

/* "START-END rwxp OFFSET MAJOR:MINOR INODE   PATH" */
bool parse_mapping(char *line, struct mmap_event *event, bool *is_code)
{
	u64 end, major, minor;

	if (!take_number(&line, 16, '-', &event->start) || !take_number(&line, 16, ' ', &end) ||
	    strnlen(line, 4) < 4)
		return false;
	*is_code = line[2] == 'x';
	line += 4;
	line[strcspn(line, "\n")] = '\0';
	if (!take_number(&line, 16, ' ', &event->file_offset) ||
	    !take_number(&line, 16, ':', &major) || !take_number(&line, 16, ' ', &minor) ||
	    !take_number(&line, 10, ' ', &event->inode))
		return false;
	event->size = end - event->start;
	event->device = makedev(major, minor);
	event->path = line + strspn(line, " ");
	return end > event->start;
}

bool parse_code_mapping(char *line, struct mmap_event *event)
{
	bool is_code;

	return parse_mapping(line, event, &is_code) && is_code;
}
