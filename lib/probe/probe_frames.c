// SPDX-License-Identifier: GPL-2.0-only
#include "probe/probe_frames.h"

#include "probe/probe_gate_private.h"
#include "probe/probe_private.h"
#include "symbol/elf_file.h"

/* What is sent between machines has only the fields of its format. */
static bool has_function(const struct event *event)
{
	return event_is_uprobe(event) && event->probe && event->probe->located &&
	       !event_attribute(event, ATTR_PUSH) && !event_attribute(event, ATTR_PULL);
}

bool probes_frame_a_call(const struct event *entry, const struct event *exit)
{
	struct stat a, b;

	return has_function(entry) && has_function(exit) && !is_return(entry) && is_return(exit) &&
	       entry->probe->offset == exit->probe->offset && !fstat(entry->probe->fd, &a) &&
	       !fstat(exit->probe->fd, &b) && same_inode(&a, &b);
}

static bool returns_at_once(const struct event *event)
{
	const struct probe_site *first = has_function(event) ? event->probe->sites.sites.at : NULL;

	return first && first->exit && !first->file && first->file_offset == event->probe->offset;
}

void probes_order(const event_vec *events)
{
	vec_for_each(exit, events)
		for (size_t i = 0; returns_at_once(*exit) && i < events->len; i++)
			if (probes_frame_a_call(events->at[i], *exit))
				events->at[i]->probe->before = *exit;
}

bool probe_is_in_go(const struct event *event)
{
	return has_function(event) && event->probe->goroutine;
}

static void add_variable(struct event *event, const char *name, u32 offset)
{
	expr_scope_add(&event->scope, &(struct expr_var){ .name = name,
							  .source = EXPR_FIELD,
							  .offset = offset,
							  .size = sizeof(u64) });
}

void probe_add_frames(struct event *event)
{
	struct probe *probe = event->probe;

	if (!probe->gate) {
		probe_sites_at(&probe->sites, 0, probe->offset)->enters = true;
		probe->gate = probe_gate_new(
			&probe->sites, &(struct gate_function){ .goroutine = probe->goroutine });
	}
	if (probe->gate->tells_frames)
		return;
	probe->gate->tells_frames = true;
	add_variable(event, "_caller", PROBE_CALLER_OFFSET);
	add_variable(event, "_frame", PROBE_FRAME_OFFSET);
	add_variable(event, "_goroutine", PROBE_GOROUTINE_OFFSET);
}
