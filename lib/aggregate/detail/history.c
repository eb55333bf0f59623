// SPDX-License-Identifier: GPL-2.0-only
#include "aggregate/detail/history.h"

/* A ring record has a 16-bit size, so any entry fits in a block. */
struct block {
	char *bytes;
	size_t used, entries;
	u64 to_ns; /* the latest of its entries' */
};

/* A CPU's latest entry, for as long as that is in one of the two newest blocks. */
struct latest {
	struct history_entry *entry;
	u64 block_number;
};

struct history {
	VEC(struct block) blocks; /* oldest first */
	size_t max_blocks;
	u64 block_number; /* of the newest, among all that were ever begun */
	u64 dropped_ns;
	VEC(struct latest) latest; /* by CPU */
	history_needed_fn *needed;
	void *arg;
};

static void add_block(struct history *history)
{
	vec_push(&history->blocks, (struct block){ xreallocarray(NULL, HISTORY_BLOCK_BYTES, 1) });
}

struct history *history_new(size_t max_bytes, history_needed_fn *needed, void *arg)
{
	struct history *history = NEW(struct history);

	history->max_blocks = MAX(max_bytes / HISTORY_BLOCK_BYTES, 2);
	history->needed = needed;
	history->arg = arg;
	add_block(history);
	add_block(history);
	return history;
}

void history_free(struct history *history)
{
	if (!history)
		return;
	vec_for_each(block, &history->blocks)
		free(block->bytes);
	vec_free(&history->blocks);
	vec_free(&history->latest);
	free(history);
}

static void begin_block(struct history *history)
{
	struct block *blocks = history->blocks.at, oldest = blocks[0];

	history->block_number++;
	if (oldest.used && history->blocks.len < history->max_blocks &&
	    oldest.to_ns >= history->needed(history->arg)) {
		add_block(history);
		return;
	}
	history->dropped_ns = MAX(history->dropped_ns, oldest.to_ns);
	memmove(blocks, blocks + 1, (history->blocks.len - 1) * sizeof(*blocks));
	*vec_last(&history->blocks) = (struct block){ oldest.bytes };
}

static struct latest *latest_on(struct history *history, int cpu)
{
	while (unlikely(history->latest.len <= (size_t)cpu))
		vec_push(&history->latest, (struct latest){});
	return &history->latest.at[cpu];
}

static struct history_entry *append(struct history *history, const struct history_entry *header)
{
	struct history_entry *entry;
	struct block *block;

	if (unlikely(vec_last(&history->blocks)->used + header->bytes > HISTORY_BLOCK_BYTES))
		begin_block(history);
	block = vec_last(&history->blocks);
	entry = (struct history_entry *)(block->bytes + block->used);
	*entry = *header;
	block->used += header->bytes;
	block->entries++;
	block->to_ns = MAX(block->to_ns, header->to_ns);
	*latest_on(history, header->cpu) = (struct latest){ entry, history->block_number };
	return entry;
}

/* The kernel serves each listing of a tracepoint in turn, so they are neighbours on their CPU. */
static struct history_entry *merge_with_twin(struct history *history, const struct sample *sample)
{
	const struct latest *latest = latest_on(history, sample->cpu);
	u64 age = history->block_number - latest->block_number;
	struct history_entry *entry = latest->entry;
	struct block *block;

	if (!entry || age > 1 || entry->is_loss || entry->sample->event == sample->event ||
	    !samples_alike(entry->sample, sample))
		return NULL;
	block = vec_last(&history->blocks) - age;
	block->to_ns = MAX(block->to_ns, sample->time_ns);
	entry->to_ns = sample->time_ns;
	entry->sample->stack = entry->sample->stack ?: sample->stack;
	return entry;
}

struct history_entry *history_add(struct history *history, const struct sample *sample,
				  const char *comm)
{
	struct history_entry *entry = merge_with_twin(history, sample);

	if (entry)
		return entry;
	entry = append(history, &(struct history_entry){
					.bytes = sizeof(*entry) + sample_copy_bytes(sample),
					.cpu = sample->cpu,
					.from_ns = sample->time_ns,
					.to_ns = sample->time_ns,
				});
	sample_copy(entry->sample, sample, comm);
	return entry;
}

void history_add_loss(struct history *history, const struct loss *loss)
{
	append(history, &(struct history_entry){
				.bytes = sizeof(struct history_entry),
				.cpu = loss->cpu,
				.from_ns = loss->from_ns,
				.to_ns = loss->to_ns,
				.is_loss = true,
			});
}

u64 history_dropped_ns(const struct history *history)
{
	return history->dropped_ns;
}

struct history_size history_size(const struct history *history)
{
	struct history_size size = {
		.bytes = history->blocks.len * HISTORY_BLOCK_BYTES,
		.max_bytes = history->max_blocks * HISTORY_BLOCK_BYTES,
	};

	vec_for_each(block, &history->blocks)
		size.entries += block->entries;
	return size;
}

const struct history_entry *history_next(struct history_cursor *cursor)
{
	for (; cursor->block < cursor->history->blocks.len; cursor->block++, cursor->offset = 0) {
		const struct block *block = &cursor->history->blocks.at[cursor->block];

		while (block->to_ns >= cursor->from_ns && cursor->offset < block->used) {
			const struct history_entry *entry = (void *)(block->bytes + cursor->offset);

			cursor->offset += entry->bytes;
			if (entry->to_ns >= cursor->from_ns)
				return entry;
		}
	}
	return NULL;
}
