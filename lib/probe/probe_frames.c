// SPDX-License-Identifier: GPL-2.0-only
#include "probe/probe_frames.h"

#include "event/stored.h"
#include "probe/probe_gate_private.h"
#include "probe/probe_private.h"
#include "symbol/elf_file.h"

/* What is sent between machines has only the fields of its format. */
static bool has_function(const struct event *event)
{
	return event_is_uprobe(event) && event->probe && event->probe->located &&
	       !event_attribute(event, ATTR_PUSH) && !event_attribute(event, ATTR_PULL);
}

static u64 identify_function(const struct probe *probe)
{
	struct stat status = {};

	fstat(probe->fd, &status);
	return fact_id_of(&(u64[]){ status.st_dev, status.st_ino, probe->offset }, 3 * sizeof(u64));
}

struct framing probe_framing(const struct event *event)
{
	if (event->stored)
		return event->stored->framing;
	if (!has_function(event) || !event->probe->gate || !event->probe->gate->has_frames)
		return (struct framing){};
	return (struct framing){ identify_function(event->probe), event->probe->goroutine };
}

bool probes_frame_a_call(const struct event *entry, const struct event *exit)
{
	struct stat a, b;

	if (entry->kind != EVENT_UPROBE || exit->kind != EVENT_URETPROBE)
		return false;
	if (entry->stored)
		return probe_framing(entry).function &&
		       probe_framing(entry).function == probe_framing(exit).function;
	return has_function(entry) && has_function(exit) &&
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
	if (event->stored)
		return event->stored->framing.goroutine;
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

	if (expr_scope_has(&event->scope, "_frame"))
		return;
	if (probe && !probe->gate) {
		probe_sites_at(&probe->sites, 0, probe->offset)->enters = true;
		probe->gate = probe_gate_new(
			&probe->sites, &(struct gate_function){ .goroutine = probe->goroutine });
	}
	if (probe)
		probe->gate->has_frames = true;
	add_variable(event, "_caller", PROBE_CALLER_OFFSET);
	add_variable(event, "_frame", PROBE_FRAME_OFFSET);
	add_variable(event, "_goroutine", PROBE_GOROUTINE_OFFSET);
}
