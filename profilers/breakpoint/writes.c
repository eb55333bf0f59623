// SPDX-License-Identifier: GPL-2.0-only
/* Finds the instruction behind a write, and keeps track of the watched value. */
#include "breakpoint.h"

/* Decoding starts with the function, if that is this near; else it has a run-up to fall into step. */
#define FUNCTION_REACH_BYTES 16384
#define RUN_UP_BYTES 256
/* For the jumps that lead back. */
#define RUN_OUT_BYTES 1024

static size_t read_kernel(struct prof_dev *dev, struct writes *writes, u64 address, u8 *code,
			  size_t len)
{
	__autoerror struct error err = {};

	if (!writes->kcore_tried && kcore_open(&writes->kcore, &err) < 0)
		output_hint(dev->output, "the kernel's writes are not decoded: %s", err.text);
	writes->kcore_tried = true;
	return writes->kcore ? kcore_read(writes->kcore, address, code, len) : 0;
}

/* From the file, since the process may be gone by now. */
static size_t read_user(const struct frame *frame, u64 address, u8 *code, size_t len)
{
	const struct mapping *mapping = &frame->mapping;
	u64 offset = address - mapping->start + mapping->file_offset;

	len = MIN(len, mapping->end - address);
	/* The file may end before its last page does. */
	while (len > frame->address - address && !module_read(mapping->module, offset, code, len))
		len -= (len - (frame->address - address) + 1) / 2;
	return module_read(mapping->module, offset, code, len) ? len : 0;
}

static void decode_site(struct prof_dev *dev, struct writes *writes, stack_id stack,
			struct site *site)
{
	u8 code[FUNCTION_REACH_BYTES + RUN_OUT_BYTES];
	__autovec frame_vec frames = {};
	const struct frame *frame;
	size_t before, len = 0;

	stacks_frames(dev->machine->stacks, stack, &frames);
	frame = *vec_last(&frames);
	before = frame->symbol ? frame->symbol_offset : 0;
	if (!before || before > FUNCTION_REACH_BYTES)
		before = RUN_UP_BYTES;
	if (frame->kind == FRAME_KERNEL) {
		len = read_kernel(dev, writes, frame->address - before, code,
				  before + RUN_OUT_BYTES);
	} else if (frame->module && module_kind(frame->module) == MODULE_FILE) {
		before = MIN(before, frame->address - frame->mapping.start);
		len = read_user(frame, frame->address - before, code, before + RUN_OUT_BYTES);
	}
	site->decoded = store_decode(writes->decoder, code, len, before, &site->store);
}

static const struct site *find_site(struct prof_dev *dev, struct writes *writes,
				    const struct sample *sample)
{
	struct space *space = spaces_find(dev->machine->spaces, sample->pid);
	stack_id stack = stacks_at(dev->machine->stacks, space, sample->ip);
	struct site *site = hash_find(&writes->sites, &stack);

	if (!site) {
		site = hash_insert(&writes->sites, &stack);
		decode_site(dev, writes, stack, site);
	}
	return site;
}

/* Whether the store reaches the watched bytes. If not, it is not the instruction that trapped. */
static bool locate(const struct store *store, const struct watched *watched,
		   const struct sample *sample, u64 *address)
{
	if (store->segmented) {
		*address = watched->address;
		return store->size_bytes == watched->len;
	}
	*address = store_address(store, sample->registers);
	return *address < watched->address + watched->len &&
	       watched->address < *address + store->size_bytes;
}

static void recall(const struct watched *watched, u64 address, size_t size,
		   struct store_effect *effect)
{
	u64 first = address - watched->address;

	if (first >= watched->len || first + size > watched->len)
		return;
	effect->has_old = !(~watched->known >> first & ((1U << size) - 1));
	memcpy(&effect->old, watched->bytes + first, size);
}

static void remember(struct watched *watched, u64 address, size_t size,
		     const struct store_effect *effect)
{
	for (size_t i = 0; i < size; i++) {
		u64 at = address + i - watched->address;

		if (at >= watched->len)
			continue;
		watched->known &= ~(1U << at);
		if (effect->has_data && watched->sees_all_writes) {
			watched->bytes[at] = effect->data >> 8 * i;
			watched->known |= 1U << at;
		}
	}
}

void writes_follow(struct prof_dev *dev, struct writes *writes, struct watched *watched,
		   const struct sample *sample, struct written *written)
{
	pid_t owner = in_kernel(watched->address) ? 0 : sample->pid;
	struct store_effect effect = {};
	const struct site *site = find_site(dev, writes, sample);
	const struct store *store = &site->store;
	u64 address;

	if (owner != watched->pid || sample->time_ns <= watched->loss_ends_ns)
		watched->known = 0;
	watched->pid = owner;
	if (!site->decoded || !locate(store, watched, sample, &address)) {
		watched->known = 0;
		return;
	}
	recall(watched, address, store->size_bytes, &effect);
	store_evaluate(store, sample->registers, &effect);
	remember(watched, address, store->size_bytes, &effect);
	*written = (struct written){ effect.data, effect.old, address, effect.has_data,
				     effect.has_old };
	snprintf(written->bytes, sizeof(written->bytes), "%s", store->bytes);
	snprintf(written->text, sizeof(written->text), "%s", store->text);
}
