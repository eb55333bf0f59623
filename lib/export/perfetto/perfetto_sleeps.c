// SPDX-License-Identifier: GPL-2.0-only
/* Names the slice of a sleep after its stack, as the slice is written. */
#include "export/perfetto/perfetto_private.h"
#include "export/profile.h"

#define SLEEP_NAME_FRAMES 6

/* "[off-cpu] read < fill < main". Every sleep has much the same kernel frames. */
static const char *sleep_name(struct sleep_names *known, struct stacks *stacks, stack_id stack)
{
	const char **name = hash_insert(&known->by_stack, &stack);
	struct names *names = &known->names;
	__autovec frame_vec frames = {};
	unsigned int shown = 0;
	u32 index;

	if (*name)
		return *name;
	if (stack)
		stacks_frames(stacks, stack, &frames);
	writer_string(&names->scratch, "[off-cpu]");
	vec_for_each(frame, &frames) {
		if ((*frame)->kind == FRAME_KERNEL || (*frame)->kind == FRAME_NOTE ||
		    shown == SLEEP_NAME_FRAMES)
			continue;
		writer_string(&names->scratch, shown++ ? " < " : " ");
		write_frame_name(&names->scratch, *frame);
	}
	index = names_take_raw(names);
	return *name = names->strings.at[index];
}

void sleep_write_begin(struct sleep_names *names, struct stacks *stacks, const struct entry *entry,
		       struct writer *out)
{
	const struct stack_entry *sleep = (const void *)entry->payload;
	size_t start = wire_begin(out, PACKET_TRACK_EVENT);

	wire_number(out, EVENT_TYPE, SLICE_BEGIN);
	wire_number(out, EVENT_TRACK, task_uuid(entry->pid, entry->tid));
	wire_string(out, EVENT_NAME, sleep_name(names, stacks, sleep->stack));
	wire_end(out, start);
}
