// SPDX-License-Identifier: GPL-2.0-only
/*
 * A trace names a frame where it first uses it, but a runtime may name its code only as it exits.
 * So from the first stack with generated code, entries wait in a temporary file for the end.
 */
#include "export/perfetto/perfetto_private.h"

void held_init(struct held *held)
{
	*held = (struct held){};
	hash_init(&held->native_stacks, sizeof(stack_id), sizeof(bool));
}

void held_free(struct held *held)
{
	if (held->file)
		fclose(held->file);
	hash_free(&held->native_stacks);
}

static bool has_generated_code(struct held *held, struct stacks *stacks, stack_id stack)
{
	__autovec frame_vec frames = {};

	if (!stack || hash_find(&held->native_stacks, &stack))
		return false;
	hash_insert(&held->native_stacks, &stack);
	stacks_frames(stacks, stack, &frames);
	vec_for_each(frame, &frames)
		if ((*frame)->module && module_kind((*frame)->module) == MODULE_JIT)
			return true;
	return false;
}

bool held_take(struct held *held, const struct outfile *beside, struct stacks *stacks,
	       const struct entry *entry)
{
	const struct stack_entry *payload = (const void *)entry->payload;

	/* The end of a sleep is a plain packet, which must stay behind its beginning. */
	if (entry->kind != ENTRY_STACK && entry->kind != ENTRY_SLEEP && entry->kind != ENTRY_PACKET)
		return false;
	if (!held->file && entry->kind != ENTRY_PACKET &&
	    has_generated_code(held, stacks, payload->stack))
		held->file = outfile_scratch(beside);
	if (held->file && !fwrite(entry, sizeof(*entry) + entry->size, 1, held->file))
		held->error = errno;
	return held->file;
}

int held_replay(struct held *held, void (*write)(void *arg, const struct entry *entry), void *arg)
{
	__cleanup(writer_free) struct writer buffer = {};
	struct entry head;

	if (held->file && fseek(held->file, 0, SEEK_SET))
		return -errno;
	while (held->file && !held->error && fread(&head, sizeof(head), 1, held->file)) {
		struct entry *entry = (void *)writer_reserve(&buffer, sizeof(head) + head.size);

		*entry = head;
		if (fread(entry->payload, 1, head.size, held->file) != head.size)
			return -EIO;
		write(arg, entry);
	}
	return -held->error;
}
