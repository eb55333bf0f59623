// SPDX-License-Identifier: GPL-2.0-only
/* Walks the stack that each message describes, and tells the kernel what that walk read. */
#include "taker/taker_private.h"

#include "arch/unwind.h"
#include "stack/raw_stack.h"
#include "stack/spaces.h"

_Static_assert(TAKER_MAX_GUARDS == UNWIND_MAX_TRAIL, "a trail is an entry's guards");

/* A base is there in case kscope falls behind, and each pushes other entries out of the log. */
#define BASE_PAUSE_NS (20 * NSEC_PER_MSEC)

#define MAX_LATEST 4096

/* One message at work. */
struct reading {
	struct unwind_memory memory;
	struct taker *taker;
	const struct sample *sample;
	const struct taker_message *message;
	const struct copy *copy; /* NULL if the words are an entry's */
	u64 position;		 /* of that entry, or of the copy's base; or 0 */
	size_t nr_guards, next_guard;
	u64 lacked; /* the address that the walk ended for want of, or 0 */
	u64 registers[ARCH_NR_REGISTERS];
};

static struct reading *reading_of(struct unwind_memory *memory)
{
	return container_of(memory, struct reading, memory);
}

/* ==== What a walk can read ==== */

/* A walk asks for the words in the order that they were logged, and for those of a base in reverse. */
static bool read_guard(struct reading *reading, u64 address, u64 *value)
{
	u64 sp = reading->message->sp;
	u64 place = reading->copy ? address : (address - sp) << TAKER_PLACE_SHIFT;
	u64 mask = reading->copy ? ~0ULL : ~(u64)TAKER_FROM_SP;

	for (size_t tried = 0; tried < reading->nr_guards; tried++) {
		size_t index = reading->next_guard++;
		const struct taker_cell *guard =
			taker_log_guard(&reading->taker->log, reading->position,
					reading->copy ? reading->nr_guards - 1 - index : index);

		if (reading->next_guard == reading->nr_guards)
			reading->next_guard = 0;
		if ((guard->place & mask) == place) {
			*value = guard->value + (guard->place & ~mask ? sp : 0);
			return true;
		}
	}
	return false;
}

static bool read_word(struct unwind_memory *memory, u64 address, u64 *value)
{
	struct reading *reading = reading_of(memory);

	return (reading->copy && copy_read(reading->copy, address, value)) ||
	       read_guard(reading, address, value);
}

static enum cut_cause explain(struct unwind_memory *memory, u64 address)
{
	static const u8 causes[] = { [TAKER_AT_BASE] = CUT_BASE,
				     [TAKER_AT_LIMIT] = CUT_DEEP,
				     [TAKER_AT_REACH] = CUT_REACH,
				     [TAKER_BEHIND] = CUT_BEHIND };
	struct reading *reading = reading_of(memory);
	const struct taker_message *message = reading->message;
	u64 top = message->top ?: message->sp + 8 * TAKER_MAX_BYTES;

	reading->lacked = address;
	if (!reading->copy)
		return CUT_NONE;
	for (const struct taker_range *range = message->ranges; range < message->ranges + 2;
	     range++)
		if (address >= range->from && address < range->to)
			return CUT_UNCOPIED;
	if (address < message->sp || address >= top)
		return CUT_NONE;
	if (message->end == TAKER_AT_REACH && address - message->sp >= TAKER_MAX_BYTES)
		return CUT_DEEP;
	return causes[message->end];
}

static void set_register(struct reading *reading, u64 word, u64 value)
{
	for (unsigned int number = 0; number < ARCH_NR_REGISTERS; number++)
		if (arch_pt_regs.index[number] == word)
			reading->registers[arch_sample_index[number]] = value;
}

static void walk(struct reading *reading, struct taken *taken)
{
	struct machine *machine = reading->taker->machine;
	const struct copy *copy = reading->copy;
	const struct sample *sample = reading->sample;
	struct unwind_input input = {
		spaces_find_at(machine->spaces, sample->pid, sample->time_ns),
		reading->registers,
		.more = &reading->memory,
		.trail = copy ? &reading->taker->trail : NULL,
	};
	u64 skipped = copy && copy->spans.len ? taken->sp - copy->spans.at->address : UINT64_MAX;
	u64 addresses[STACK_MAX_FRAMES];
	size_t count;

	if (copy && copy->spans.len && skipped < copy->spans.at->size) {
		input.stack = copy->bytes.at + skipped;
		input.stack_bytes = copy->spans.at->size - skipped;
	}
	reading->registers[arch_sample_index[ARCH_PC]] = taken->pc;
	reading->registers[arch_sample_index[ARCH_SP]] = taken->sp;
	count = unwind_process(machine->unwinder, machine->spaces, sample->pid, &input, addresses,
			       ARRAY_SIZE(addresses), &taken->cut);
	taken->addresses.len = 0;
	vec_append(&taken->addresses, addresses, count);
}

/* ==== Entries ==== */

static void walk_entry(struct reading *reading, u64 position, struct taken *taken)
{
	struct taker_log *log = &reading->taker->log;
	enum cut_cause cut;

	if (!taker_log_has(log, position))
		return;
	reading->copy = NULL;
	reading->position = position;
	reading->nr_guards = taker_log_len(log, position);
	reading->next_guard = 0;
	memset(reading->registers, 0, sizeof(reading->registers));
	for (size_t i = 0; i < reading->nr_guards; i++) {
		const struct taker_cell *guard = taker_log_guard(log, position, i);

		if (unlikely(guard->place & TAKER_IN_REGISTER))
			set_register(reading, guard->place >> TAKER_PLACE_SHIFT,
				     guard->value + (guard->place & TAKER_FROM_SP ? taken->sp : 0));
	}
	walk(reading, taken);
	cut = taker_log_cut(log, position);
	if (taken->cut && !cut) {
		taker_log_forget(log, reading->message->process);
		cut = CUT_REMAPPED;
	}
	taken->cut = cut;
}

static void take_repeated(struct reading *reading, struct taken *taken)
{
	struct taker *taker = reading->taker;
	u64 digest = reading->message->token;
	const struct sent_copy *sent = &taker->sent[digest % TAKER_SENT_SLOTS];

	if (sent->digest == digest && taker_log_has(&taker->log, sent->position))
		walk_entry(reading, sent->position, taken);
	else
		taker->log.arena->sent[digest % TAKER_SENT_SLOTS] = 0;
}

/* ==== Copies ==== */

/* Whether another walk would end there too, and not only for want of what this copy lacked. */
static bool is_final(const struct reading *reading, enum cut_cause cut)
{
	if (cut == CUT_SWITCHED)
		return !reading->lacked;
	return cut != CUT_UNCOPIED && cut != CUT_BASE && cut != CUT_REACH && cut != CUT_BEHIND &&
	       cut != CUT_STALLED;
}

/* How many of a walk's words are the same in every stack that has the copy's digest. */
static size_t nr_digested(const struct taker_walk *walk, u64 least_pointer)
{
	for (size_t i = 0; i < walk->len; i++)
		if (walk->words[i].value && !taker_is_digested(walk->words[i].value, least_pointer))
			return i;
	return walk->len;
}

static bool is_deep(const struct taker_message *message)
{
	return message->ranges[0].to - message->ranges[0].from > TAKER_DEEP_BYTES;
}

/* For a stack whose top is unknown. A walk that used far less than was sent shows that too. */
static void adjust_reach(const struct reading *reading, const struct taker_walk *walk)
{
	const struct taker_message *message = reading->message;
	__u32 *reach_bytes = &reading->taker->log.arena->processes[message->process].reach_bytes;
	u64 highest = walk->cut == CUT_REACH ? reading->lacked : walk->sp;

	for (const struct unwind_word *word = walk->words; word < walk->words + walk->len; word++)
		if (word->place > highest && word->place < message->ranges[0].to)
			highest = word->place;
	if (walk->cut == CUT_REACH ||
	    (!*reach_bytes && message->ranges[0].to - highest > TAKER_FIRST_REACH))
		*reach_bytes =
			MIN(MAX(2 * (highest - walk->sp), TAKER_FIRST_REACH), TAKER_MAX_BYTES);
}

static void renew_base(const struct reading *reading, const struct taker_walk *walk,
		       struct taken *taken)
{
	const struct taker_message *message = reading->message;
	struct taker_log *log = &reading->taker->log;

	if (walk->cut == CUT_BASE) {
		log->arena->bases[message->thread] = 0;
		taken->based_ns = 0;
	}
	if (walk->cut || !is_deep(message) ||
	    reading->sample->time_ns - taken->based_ns < BASE_PAUSE_NS)
		return;
	taker_log_set_base(log, message->thread, message->top, walk);
	taken->based_ns = reading->sample->time_ns;
}

static void learn(struct reading *reading, struct taken *taken)
{
	const struct taker_message *message = reading->message;
	struct taker *taker = reading->taker;
	struct sent_copy *sent = &taker->sent[message->token % TAKER_SENT_SLOTS];
	struct taker_walk walk = { taker->trail.words, MIN(taker->trail.len, TAKER_MAX_GUARDS),
				   taken->sp, taken->cut };
	u64 position = 0;
	size_t nr_shared;

	if (taker->trail.len > TAKER_MAX_GUARDS)
		walk.cut = CUT_FRAMES;
	if (message->top)
		renew_base(reading, &walk, taken);
	else
		adjust_reach(reading, &walk);
	if (is_final(reading, walk.cut) && (message->token || message->base || is_deep(message)))
		position = taker_log_publish(&taker->log, taker_first_key(message), &walk);
	if (!message->token)
		return;
	*sent = (struct sent_copy){ message->token, position ?: taker_log_add(&taker->log, &walk) };
	/* The token may stand for other hits, which are known to agree only so far. */
	nr_shared = nr_digested(&walk, message->least_pointer);
	if (nr_shared == walk.len)
		return;
	walk.cut = walk.cut && nr_shared == walk.len - 1 ? walk.cut : CUT_UNLEARNED;
	walk.len = nr_shared;
	sent->position = taker_log_add(&taker->log, &walk);
	walk_entry(reading, sent->position, taken);
}

static void take_copied(struct reading *reading, struct taken *taken)
{
	static const struct copy nothing;
	const struct taker_message *message = reading->message;
	struct taker *taker = reading->taker;
	int cpu = reading->sample->cpu;
	const struct copy *copy = copies_take(&taker->copies, cpu, message->lane);

	taker->log.arena->cpus[cpu % TAKER_CPU_SLOTS].read_bytes = message->sent_bytes;
	if (message->nr_pieces && (!copy || copy->nr_pieces != message->nr_pieces))
		return;
	reading->copy = message->nr_pieces ? copy : &nothing;
	reading->position = message->base;
	reading->nr_guards = taker_log_has(&taker->log, message->base) ? message->nr_held : 0;
	for (unsigned int number = 0; number < ARCH_NR_REGISTERS; number++)
		reading->registers[arch_sample_index[number]] =
			message->words[arch_pt_regs.index[number]];
	walk(reading, taken);
	learn(reading, taken);
}

/* A word that is not in code was no return address, and so the chain had ended before. */
static void take_compat(struct reading *reading, struct taken *taken)
{
	const struct sample *sample = reading->sample;
	const struct copy *copy =
		copies_take(&reading->taker->copies, sample->cpu, reading->message->lane);
	struct space *space = spaces_find(reading->taker->machine->spaces, sample->pid);
	u64 address;

	taken->cut = CUT_COMPAT;
	if (!copy)
		return;
	for (size_t at = 0; at < copy->bytes.len; at += sizeof(address)) {
		memcpy(&address, copy->bytes.at + at, sizeof(address));
		if (!space_find(space, address - 1))
			return;
		vec_push(&taken->addresses, address);
	}
}

/* A sample follows its stack at once, unless a uprobe's thread is preempted between the two. */
static void forget_old_stacks(struct taker *taker)
{
	__autovec pid_vec old = {};
	struct taken *taken;

	hash_for_each(taken, &taker->latest) {
		if (taker->nr_messages - taken->number < MAX_LATEST / 2)
			continue;
		vec_free(&taken->addresses);
		vec_push(&old, *(const pid_t *)hash_key(&taker->latest, taken));
	}
	vec_for_each(tid, &old)
		hash_remove(&taker->latest, tid);
}

void taker_receive(void *arg, struct sample *sample)
{
	struct taker *taker = arg;
	struct taker_message message;
	struct reading reading;
	struct taken *taken;

	/* A record is not aligned. */
	memcpy(&message, sample->record, MIN(sample->record_size, sizeof(message)));
	if (message.kind == TAKER_PIECE) {
		copies_add_piece(&taker->copies, sample->cpu, sample->record);
		return;
	}
	if (unlikely(taker->latest.len >= MAX_LATEST))
		forget_old_stacks(taker);
	taken = hash_insert(&taker->latest, &sample->tid);
	taken->number = message.kind == TAKER_MISSED ? 0 : ++taker->nr_messages;
	if (message.kind == TAKER_MISSED)
		return;
	taken->cpu = sample->cpu;
	taken->used = false;
	taken->pc = message.pc;
	taken->sp = message.sp;
	taken->addresses.len = 0;
	taken->cut = CUT_NONE;
	if (message.kind == TAKER_NONE)
		return;

	/* This stands unless there is a walk. */
	vec_push(&taken->addresses, message.pc);
	taken->cut = CUT_LOST;
	reading = (struct reading){ { read_word, explain }, taker, sample, &message };
	if (message.kind == TAKER_KNOWN)
		walk_entry(&reading, message.token, taken);
	else if (message.kind == TAKER_REPEATED)
		take_repeated(&reading, taken);
	else if (message.kind == TAKER_COPIED)
		take_copied(&reading, taken);
	else if (message.kind == TAKER_COMPAT)
		take_compat(&reading, taken);
}

const struct taken *taker_latest(struct taker *taker, const struct sample *sample)
{
	struct taken *taken = hash_find(&taker->latest, &sample->tid);

	if (!taken || taken->number <= taker->lost_after[sample->cpu % TAKER_CPU_SLOTS])
		return NULL;
	/* A CPU that has just come back online can send nothing. Only a uprobe's thread can move. */
	if (taken->cpu != sample->cpu && (taken->used || !event_is_uprobe(sample->event)))
		return NULL;
	taken->used = true;
	return taken;
}
