// SPDX-License-Identifier: GPL-2.0-only
#include "taker/log.h"

#include "arch/unwind.h"

/* The rest is for the entries that are made while a message waits in a ring. */
#define LIVE_CELLS (TAKER_LOG_CELLS / 2)

void taker_log_init(struct taker_log *log, struct taker_arena *arena)
{
	/* So that an empty slot names an entry that has expired. */
	*log = (struct taker_log){ arena, .head = 1 };
	arena->oldest = 1;
}

static struct taker_cell *cell_at(const struct taker_log *log, u64 position)
{
	return &log->arena->log[position % TAKER_LOG_CELLS];
}

size_t taker_log_len(const struct taker_log *log, u64 position)
{
	return (u32)cell_at(log, position)->value;
}

enum cut_cause taker_log_cut(const struct taker_log *log, u64 position)
{
	return cell_at(log, position)->value >> 32;
}

/* Returns its position. The caller writes the guards. */
static u64 begin_entry(struct taker_log *log, u64 key, size_t len, enum cut_cause cut)
{
	u64 position = log->head;

	log->head += 1 + len;
	if (log->head > LIVE_CELLS)
		__atomic_store_n(&log->arena->oldest, log->head - LIVE_CELLS, __ATOMIC_RELEASE);
	*cell_at(log, position) = (struct taker_cell){ key, (u64)cut << 32 | len };
	return position;
}

static struct taker_cell guard_of(const struct taker_walk *walk, size_t index)
{
	const struct unwind_word *word = &walk->words[index];
	struct taker_cell guard = { (word->place - walk->sp) << TAKER_PLACE_SHIFT, word->value };

	if (unwind_is_register(word->place))
		guard.place = (u64)arch_pt_regs.index[~word->place] << TAKER_PLACE_SHIFT |
			      TAKER_IN_REGISTER;
	if (word->on_stack) {
		guard.place |= TAKER_FROM_SP;
		guard.value -= walk->sp;
	}
	return guard;
}

static u64 add(struct taker_log *log, u64 key, const struct taker_walk *walk)
{
	u64 position = begin_entry(log, key, walk->len, walk->cut);

	for (size_t i = 0; i < walk->len; i++)
		*cell_at(log, position + 1 + i) = guard_of(walk, i);
	return position;
}

u64 taker_log_add(struct taker_log *log, const struct taker_walk *walk)
{
	return add(log, 0, walk);
}

/* The kernel reads only aligned words. */
static bool can_be_checked(const struct taker_walk *walk)
{
	for (size_t i = 0; i < walk->len; i++)
		if (!unwind_is_register(walk->words[i].place) && walk->words[i].place % sizeof(u64))
			return false;
	return true;
}

enum likeness { SAME, PARTS, UNRELATED };

/*
 * Goes where taker_check_guard() would, from guard number @index of an entry. A walk that reads other
 * places after the same words was made under other rules, as after a JIT compiler has been at work.
 */
static enum likeness compare(const struct taker_log *log, u64 position,
			     const struct taker_walk *walk, size_t *index, u64 *word)
{
	size_t len = taker_log_len(log, position);

	for (; *index < MIN(len, walk->len); ++*index) {
		const struct taker_cell *guard = taker_log_guard(log, position, *index);

		if ((guard->place ^ guard_of(walk, *index).place) & ~(u64)TAKER_FROM_SP)
			return UNRELATED;
		*word = walk->words[*index].value - (guard->place & TAKER_FROM_SP ? walk->sp : 0);
		if (*word != guard->value)
			return PARTS;
	}
	return len == walk->len && taker_log_cut(log, position) == walk->cut ? SAME : UNRELATED;
}

u64 taker_log_publish(struct taker_log *log, u64 key, const struct taker_walk *walk)
{
	size_t index = 0;
	u64 position, word = 0;

	if (!can_be_checked(walk))
		return taker_log_add(log, walk);
	for (;; key = taker_next_key(position, index, word)) {
		enum likeness likeness;

		position = log->arena->index[key % TAKER_INDEX_SLOTS];
		if (position < log->arena->oldest || cell_at(log, position)->place != key)
			break;
		likeness = compare(log, position, walk, &index, &word);
		if (likeness == SAME)
			return position;
		if (likeness == UNRELATED)
			break;
	}
	position = add(log, key, walk);
	__atomic_store_n(&log->arena->index[key % TAKER_INDEX_SLOTS], position, __ATOMIC_RELEASE);
	return position;
}

static int from_the_highest(const void *a, const void *b)
{
	return COMPARE(((const struct taker_cell *)b)->place,
		       ((const struct taker_cell *)a)->place);
}

void taker_log_set_base(struct taker_log *log, u32 thread, u64 top, const struct taker_walk *walk)
{
	__autovec VEC(struct taker_cell) guards = {};
	u64 position;

	if (!can_be_checked(walk))
		return;
	for (const struct unwind_word *word = walk->words + walk->len; word-- > walk->words;)
		if (word->place >= walk->sp && word->place < top)
			vec_push(&guards, { word->place, word->value });
	vec_sort(&guards, from_the_highest);
	position = begin_entry(log, top, guards.len, CUT_NONE);
	for (size_t i = 0; i < guards.len; i++)
		*cell_at(log, position + 1 + i) = guards.at[i];
	__atomic_store_n(&log->arena->bases[thread % TAKER_TASK_SLOTS], position, __ATOMIC_RELEASE);
}

void taker_log_forget(struct taker_log *log, u32 process)
{
	__atomic_add_fetch(&log->arena->processes[process % TAKER_TASK_SLOTS].epoch, 1,
			   __ATOMIC_RELAXED);
}
