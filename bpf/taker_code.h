/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The stack taker's half in the kernel. It is compiled into programs (taker_maps.h) and into
 * routines (plan.bpf.c), each of which defines first:
 *
 *   TAKER(member)     of struct taker_constants
 *   TAKER_ARENA       a pointer, or NULL
 *   TAKER_SCRATCH     a per-CPU array of TAKER_LANES
 *   TAKER_STEP, TAKER_STEP_OF(name)  what defines a callback of bpf_loop(), and its address
 *
 * It takes the stack of the current task, in any kind of program:
 *
 *   scratch = taker_claim();
 *   token = taker_look(scratch, true);
 *   if (the token is new to the receiver)
 *           taker_send(ctx, scratch, map);
 *   taker_release(scratch);
 */
#pragma once

#include "taker.h"
#include "uplink.h"

/* A read of user memory costs about the same for one word as for these. */
#define TAKER_WINDOW_BYTES 1024
/* What one step of a loop over a page looks at. */
#define TAKER_LINE_WORDS 8
#define TAKER_LINE_BYTES (TAKER_LINE_WORDS * sizeof(__u64))
/* The kernel leaves at least 128 MB between the main stack and the mappings below it. */
#define TAKER_MAIN_STACK_BYTES (120 << 20)
/* Deep stacks are copied whole at one budget in so much time: 200 MB/s with the default ring. */
#define TAKER_BUDGET_NS 40000000ULL
#define TAKER_THREAD_STACK_BYTES (8 << 20)
/* A copy goes on past the last guard of a base that held, since that may be a stale one. */
#define TAKER_MARGIN_GUARDS 8
#define TAKER_MARGIN_BYTES (4 << 10)

#define TAKER_FIELD(type, pointer, member) (*(type *)((char *)(pointer) + TAKER(member)))
#define TAKER_FRESH(place) (*(volatile typeof(place) *)&(place))

/* What to do with each page of a range. */
enum { TAKER_DIGEST = 1, TAKER_SEEK = 2 };

struct taker_call {
	struct taker_scratch *scratch;
	struct taker_arena *arena;
	void *ctx, *map;
};

/* NULL if no lane is free. */
static __always_inline struct taker_scratch *taker_claim(void)
{
	/* Unrolled, and with a wide key, for the reasons at claim_scratch(). */
#pragma unroll
	for (__u64 i = 0; i < TAKER_LANES; i++) {
		struct taker_scratch *scratch = bpf_map_lookup_elem(TAKER_SCRATCH, &(__u64){ i });

		if (!scratch)
			return NULL;
		if (!__sync_val_compare_and_swap(&scratch->busy, 0, 1)) {
			scratch->message.lane = scratch->piece.lane = i;
			return scratch;
		}
	}
	return NULL;
}

static __always_inline void taker_release(struct taker_scratch *scratch)
{
	barrier();
	scratch->busy = 0;
}

static __always_inline __u64 taker_register(const struct taker_scratch *scratch, __u64 index)
{
	barrier_var(index);
	return index < TAKER_MAX_REGISTERS ? scratch->message.words[index] : 0;
}

static __always_inline const struct taker_cell *taker_cell(const struct taker_call *call,
							   __u64 position)
{
	return &call->arena->log[position % TAKER_LOG_CELLS];
}

/* ==== Guards ==== */

/*
 * While guards are checked, the piece holds a window of `to` bytes from `at`. A new one begins at
 * @from, which is near @address and in its page. A page cannot be faulted in.
 */
static __always_inline bool taker_read(struct taker_scratch *scratch, __u64 address, __u64 from,
				       __u64 *word)
{
	__u64 size = TAKER_PAGE_BYTES - from % TAKER_PAGE_BYTES;

	if (address - scratch->at >= scratch->to) {
		size = size < TAKER_WINDOW_BYTES ? size : TAKER_WINDOW_BYTES;
		barrier_var(size);
		if (size > TAKER_WINDOW_BYTES ||
		    (int)bpf_probe_read_user(scratch->piece.words, size, (void *)from))
			return false;
		scratch->at = from;
		scratch->to = size;
	}
	*word = scratch->piece.words[(address - scratch->at) % TAKER_WINDOW_BYTES / sizeof(*word)];
	return true;
}

static __always_inline __u64 taker_saved_register(struct taker_scratch *scratch, __u64 index)
{
	bpf_probe_read_kernel(scratch->message.words, sizeof(__u64),
			      (__u64 *)scratch->registers + index);
	return scratch->message.words[0];
}

static __always_inline bool taker_enter(const struct taker_call *call, __u64 position, __u64 key)
{
	const struct taker_cell *head = taker_cell(call, position);

	call->scratch->entry = position;
	call->scratch->nr_guards = (__u32)head->value;
	return position >= TAKER_FRESH(call->arena->oldest) && head->place == key;
}

static __always_inline bool taker_find(const struct taker_call *call, __u64 key)
{
	return taker_enter(call, TAKER_FRESH(call->arena->index[key % TAKER_INDEX_SLOTS]), key);
}

/* The entries form a tree of decisions: a guard that fails leads on to one that begins alike. */
static __always_inline long taker_check_one(struct taker_call *call)
{
	struct taker_scratch *scratch = call->scratch;
	const struct taker_cell *guard = taker_cell(call, scratch->entry + 1 + scratch->guard);
	__s64 place = guard->place;
	__u64 address = scratch->message.sp + (place >> TAKER_PLACE_SHIFT), word;

	if (scratch->guard >= scratch->nr_guards) {
		scratch->message.kind = TAKER_KNOWN;
		return 1;
	}
	if (place & TAKER_IN_REGISTER)
		word = taker_saved_register(scratch, place >> TAKER_PLACE_SHIFT);
	else if (!taker_read(scratch, address, address, &word))
		return 1;
	if (place & TAKER_FROM_SP)
		word -= scratch->message.sp;
	if (word == guard->value) {
		scratch->guard++;
		return 0;
	}
	if (!taker_find(call, taker_next_key(scratch->entry, scratch->guard, word)))
		return 1;
	return 0;
}

/* Where returns are guarded against speculation, a call costs more than a check. */
TAKER_STEP long taker_check_guard(__u64 unused, struct taker_call *call)
{
#pragma unroll
	for (int i = 0; i < 4; i++)
		if (taker_check_one(call))
			return 1;
	return 0;
}

static __always_inline bool taker_recognise(struct taker_call *call)
{
	struct taker_scratch *scratch = call->scratch;

	if (!taker_find(call, taker_first_key(&scratch->message)))
		return false;
	scratch->guard = 0;
	scratch->to = 0;
	bpf_loop(2 * TAKER_MAX_GUARDS, TAKER_STEP_OF(taker_check_guard), call, 0);
	scratch->message.token = scratch->entry;
	/* User space may have written over it meanwhile. */
	return TAKER_FRESH(scratch->message.kind) == TAKER_KNOWN &&
	       scratch->entry >= TAKER_FRESH(call->arena->oldest);
}

TAKER_STEP long taker_check_base(__u64 unused, struct taker_call *call)
{
	struct taker_scratch *scratch = call->scratch;
	const struct taker_cell *guard = taker_cell(call, scratch->entry + 1 + scratch->guard);
	__u64 word;

	if (scratch->guard >= scratch->nr_guards || guard->place < scratch->message.sp ||
	    !taker_read(scratch, guard->place, guard->place & -(__u64)TAKER_WINDOW_BYTES, &word) ||
	    word != guard->value)
		return 1;
	scratch->guard++;
	return 0;
}

/*
 * Ends the copy where an earlier walk of this thread still finds its words. That proves nothing about
 * the words between them, so the new walk may be cut there; but the alternative is a shorter copy.
 */
static __always_inline void taker_use_base(struct taker_call *call)
{
	struct taker_scratch *scratch = call->scratch;
	struct taker_message *message = &scratch->message;
	__u64 position = call->arena->bases[TAKER_FRESH(message->thread) % TAKER_TASK_SLOTS];
	__u64 nr_held, lowest, to;

	if (!taker_enter(call, position, message->top))
		return;
	scratch->guard = 0;
	scratch->to = 0;
	bpf_loop(TAKER_MAX_GUARDS, TAKER_STEP_OF(taker_check_base), call, 0);
	nr_held = TAKER_FRESH(scratch->guard);
	if (!nr_held)
		return;
	lowest = taker_cell(call, position + nr_held)->place;
	to = taker_cell(call,
			position +
				(nr_held > TAKER_MARGIN_GUARDS ? nr_held - TAKER_MARGIN_GUARDS : 1))
		     ->place;
	if (to < lowest + TAKER_MARGIN_BYTES)
		to = lowest + TAKER_MARGIN_BYTES;
	if (to >= message->top)
		return;
	message->base = position;
	message->nr_held = nr_held;
	message->ranges[0].to = to;
	message->end = TAKER_AT_BASE;
}

/* ==== Copies ==== */

static __always_inline const __u64 *taker_line(const struct taker_scratch *scratch, __u64 line)
{
	return &scratch->piece.words[line * TAKER_LINE_WORDS % (TAKER_PAGE_BYTES / sizeof(__u64))];
}

/* taker_is_digested(), without a branch for the processor to guess or the verifier to follow. */
static __always_inline __u64 taker_if_pointer(__u64 word, __u64 least_pointer)
{
	__s64 mask = ((word - least_pointer) >> TAKER_POINTER_BITS) - 1;

	barrier_var(mask);
	mask >>= 63;
	barrier_var(mask);
	return word & mask;
}

TAKER_STEP long taker_digest_line(__u64 line, struct taker_call *call)
{
	struct taker_scratch *scratch = call->scratch;
	const __u64 *words = taker_line(scratch, line);
	__u64 digest = scratch->digest, least_pointer = scratch->message.least_pointer;

#pragma unroll
	for (int i = 0; i < TAKER_LINE_WORDS; i++)
		digest = taker_mix(digest + 1, taker_if_pointer(words[i], least_pointer));
	scratch->digest = digest;
	return 0;
}

static __always_inline void taker_seek_word(struct taker_scratch *scratch, __u64 word)
{
	if (scratch->own_top - word <= TAKER_MAX_BYTES && word < scratch->message.ranges[1].from)
		scratch->message.ranges[1].from = word;
}

/* A signal's context, or a saved frame pointer, tells how much of the thread's own stack is in use. */
TAKER_STEP long taker_seek_line(__u64 line, struct taker_call *call)
{
	const __u64 *words = taker_line(call->scratch, line);

#pragma unroll
	for (int i = 0; i < TAKER_LINE_WORDS; i++)
		taker_seek_word(call->scratch, words[i]);
	return 0;
}

/* Reads as much of the range as is in its next page. Returns its size, or 0 if that is not in memory. */
static __always_inline __u64 taker_read_page(struct taker_scratch *scratch)
{
	__u64 at = scratch->at, size = TAKER_PAGE_BYTES - at % TAKER_PAGE_BYTES;

	if (size > scratch->to - at)
		size = scratch->to - at;
	barrier_var(size);
	scratch->piece.address = at;
	scratch->at = at + size;
	if (size > TAKER_PAGE_BYTES ||
	    (int)bpf_probe_read_user(scratch->piece.words, size, (void *)at))
		return 0;
	return size;
}

TAKER_STEP long taker_scan_page(__u64 unused, struct taker_call *call)
{
	struct taker_scratch *scratch = call->scratch;
	__u64 size;

	if (scratch->at >= scratch->to)
		return 1;
	size = taker_read_page(scratch);
	scratch->digest = taker_mix(scratch->digest, size);
	if (scratch->passes & TAKER_DIGEST)
		bpf_loop(size / TAKER_LINE_BYTES, TAKER_STEP_OF(taker_digest_line), call, 0);
	if (scratch->passes & TAKER_SEEK)
		bpf_loop(size / TAKER_LINE_BYTES, TAKER_STEP_OF(taker_seek_line), call, 0);
	return 0;
}

/* A page that a large frame has never touched is not in memory, and holds no return address. */
TAKER_STEP long taker_send_page(__u64 unused, struct taker_call *call)
{
	struct taker_scratch *scratch = call->scratch;
	__u64 size;

	if (scratch->at >= scratch->to)
		return 1;
	size = taker_read_page(scratch);
	if (!size)
		return 0;
	scratch->piece.number = scratch->message.nr_pieces++;
	scratch->piece.size = size;
	scratch->failed = uplink_send(call->ctx, call->map, &scratch->piece,
				      __builtin_offsetof(struct taker_piece, words) + size);
	if (scratch->failed)
		return 1;
	scratch->message.sent_bytes += size;
	return 0;
}

#define TAKER_MAX_PAGES (TAKER_MAX_BYTES / TAKER_PAGE_BYTES + 2)

static __always_inline void taker_begin(struct taker_scratch *scratch, struct taker_range *range)
{
	if (range->from < range->to) {
		range->from &= -TAKER_LINE_BYTES;
		range->to = (range->to + TAKER_LINE_BYTES - 1) & -TAKER_LINE_BYTES;
	}
	scratch->at = range->from;
	scratch->to = range->to;
}

static __always_inline void taker_scan(struct taker_call *call, int range, __u32 passes)
{
	taker_begin(call->scratch, &call->scratch->message.ranges[range]);
	call->scratch->passes = passes;
	bpf_loop(TAKER_MAX_PAGES, TAKER_STEP_OF(taker_scan_page), call, 0);
}

/*
 * Go keeps the running goroutine in a register. That begins with the bounds of its stack, and a guard
 * which is just above the lower one, or else a small negative number that asks it to yield.
 */
static __always_inline __u64 taker_goroutine_top(struct taker_scratch *scratch)
{
	__u64 goroutine = taker_register(scratch, TAKER(goroutine)), sp = scratch->message.sp;
	__u64 *bounds = scratch->piece.words, size;

	if ((goroutine ^ sp) >> 36 ||
	    (int)bpf_probe_read_user(bounds, 3 * sizeof(*bounds), (void *)goroutine))
		return 0;
	size = bounds[1] - bounds[0];
	if (sp - bounds[0] >= size || size > 1 << 30)
		return 0;
	return bounds[2] - bounds[0] - 512 < 4096 || bounds[2] + 2048 < 1024 ? bounds[1] : 0;
}

/* glibc and musl put a thread's control block just above its stack. Go has none. */
static __always_inline __u64 taker_control_block(struct taker_scratch *scratch, const void *task)
{
	__u64 pointer = TAKER_FIELD(__u64, task, task_thread_pointer), *word = scratch->piece.words;

	if (!TAKER(has_self_pointer))
		return pointer;
	bpf_probe_read_user(word, sizeof(*word), (void *)pointer);
	return *word == pointer ? pointer : 0;
}

/* Returns whether the thread is on a stack that is not its own, and that may lead back to that. */
static __always_inline bool taker_find_top(struct taker_scratch *scratch, const void *task)
{
	struct taker_message *message = &scratch->message;
	__u64 main_top = TAKER_FIELD(__u64, TAKER_FIELD(void *, task, task_mm), mm_start_stack);
	__u64 signal_stack = TAKER_FIELD(__u64, task, task_sas_ss_sp);
	__u64 signal_bytes = TAKER_FIELD(__u64, task, task_sas_ss_size);

	message->thread = TAKER_FIELD(__u32, task, task_pid) % TAKER_TASK_SLOTS;
	message->top = scratch->own_top = main_top;
	if (message->sp - signal_stack < signal_bytes)
		message->top = signal_stack + signal_bytes;
	else if (main_top - message->sp < TAKER_MAIN_STACK_BYTES)
		return false;
	else if ((message->top = taker_goroutine_top(scratch)))
		return false;

	scratch->control_block = taker_control_block(scratch, task);
	if (TAKER_FIELD(__u32, task, task_pid) == TAKER_FIELD(__u32, task, task_tgid))
		return true;
	scratch->own_top = scratch->control_block;
	if (TAKER_FRESH(message->top) || scratch->own_top - message->sp >= TAKER_THREAD_STACK_BYTES)
		return true;
	message->top = scratch->own_top;
	return false;
}

static __always_inline void taker_limit(struct taker_message *message, __u64 bytes,
					enum taker_end end)
{
	if (message->ranges[0].to - message->sp <= bytes)
		return;
	message->ranges[0].to = message->sp + bytes;
	message->end = end;
}

/* How much to take of a stack whose top is unknown. */
static __always_inline __u64 taker_reach(const struct taker_call *call)
{
	const struct taker_message *message = &call->scratch->message;
	__u32 process = TAKER_FRESH(message->process) % TAKER_TASK_SLOTS;
	__u64 thread_bytes = call->scratch->control_block - message->sp;

	/* The child that a thread has forked goes on with that thread's stack. */
	return call->arena->processes[process].reach_bytes     ?:
		       thread_bytes < TAKER_THREAD_STACK_BYTES ? thread_bytes :
								 TAKER_FIRST_REACH;
}

/*
 * Whether a whole copy of a deep stack would crowd the ring, or is more than the target should pay for:
 * the time of a read is that of its pages, whether or not they are in memory.
 */
static __always_inline bool taker_is_strained(const struct taker_scratch *scratch,
					      const struct taker_cpu *cpu)
{
	__u64 bytes = scratch->message.top - scratch->message.sp;

	return bytes > TAKER_DEEP_BYTES &&
	       ((__s64)(bytes + TAKER(budget_bytes) / 4 * 3) > scratch->room_bytes ||
		cpu->paid_until_ns > bpf_ktime_get_ns() + TAKER_BUDGET_NS);
}

static __always_inline void taker_pay(struct taker_cpu *cpu, __u64 bytes)
{
	__u64 now_ns;

	if (bytes <= TAKER_DEEP_BYTES ||
	    cpu->paid_until_ns > (now_ns = bpf_ktime_get_ns()) + TAKER_BUDGET_NS)
		return;
	cpu->paid_until_ns = (cpu->paid_until_ns > now_ns ? cpu->paid_until_ns : now_ns) +
			     bytes * TAKER_BUDGET_NS / TAKER(budget_bytes);
}

/* Chooses what to send. Returns the passes that the first range needs, apart from its digest. */
static __always_inline __u32 taker_choose(struct taker_call *call, const void *task)
{
	struct taker_scratch *scratch = call->scratch;
	struct taker_message *message = &scratch->message;
	struct taker_cpu *cpu = &call->arena->cpus[bpf_get_smp_processor_id() % TAKER_CPU_SLOTS];

	scratch->room_bytes = TAKER(budget_bytes) - (cpu->sent_bytes - cpu->read_bytes);
	scratch->passes = taker_find_top(scratch, task) && scratch->room_bytes > 0 ? TAKER_SEEK : 0;
	message->base = message->nr_held = 0;
	message->ranges[0] = (struct taker_range){ message->sp, TAKER_FRESH(message->top) };
	message->ranges[1].from = message->ranges[1].to = TAKER_FRESH(scratch->own_top);
	message->end = TAKER_AT_TOP;
	if (TAKER_FRESH(scratch->passes))
		taker_seek_word(scratch, taker_register(scratch, TAKER(fp)));
	if (!TAKER_FRESH(message->top))
		taker_limit(message, taker_reach(call), TAKER_AT_REACH);
	else if (taker_is_strained(scratch, cpu))
		taker_use_base(call);
	taker_limit(message, TAKER_MAX_BYTES, TAKER_AT_LIMIT);
	taker_limit(message, scratch->room_bytes > 0 ? scratch->room_bytes : 0, TAKER_BEHIND);
	taker_pay(cpu, message->ranges[0].to - message->sp);
	return TAKER_FRESH(scratch->passes);
}

/* The code of a program that is not position-independent is low in memory, among the counters. */
static __always_inline void taker_begin_digest(struct taker_scratch *scratch, const void *task)
{
	struct taker_message *message = &scratch->message;
	__u64 code = TAKER_FIELD(__u64, TAKER_FIELD(void *, task, task_mm), mm_start_code);
	__u64 digest = taker_mix(taker_first_key(message), message->sp);

	message->least_pointer = code >> 32 ? 1ULL << 32 : 1 << 16;
	digest = taker_mix(taker_mix(digest, message->base), message->nr_held);
#pragma unroll
	for (int i = 0; i < TAKER_MAX_REGISTERS; i++)
		digest = taker_mix(digest + 1,
				   taker_if_pointer(message->words[i], message->least_pointer));
	scratch->digest = digest;
}

/* ==== 32-bit tasks ==== */

/* Their unwind tables are not read, so this follows frame pointers. `at` is the next. */
TAKER_STEP long taker_follow_compat(__u64 index, struct taker_call *call)
{
	struct taker_scratch *scratch = call->scratch;
	__u64 *word = &scratch->piece.words[index % (TAKER_PAGE_BYTES / sizeof(__u64))];

	if (scratch->at < scratch->to ||
	    (int)bpf_probe_read_user(word, sizeof(*word), (void *)scratch->at))
		return 1;
	scratch->to = scratch->at + sizeof(*word);
	scratch->at = (__u32)*word;
	*word >>= 32;
	scratch->piece.size += sizeof(*word);
	scratch->message.token = taker_mix(scratch->message.token, *word);
	return 0;
}

static __always_inline void taker_walk_compat(struct taker_call *call)
{
	struct taker_scratch *scratch = call->scratch;

	scratch->message.kind = TAKER_COMPAT;
	scratch->message.token = taker_mix(scratch->message.space, scratch->message.pc);
	scratch->piece.size = 0;
	scratch->at = (__u32)taker_register(scratch, TAKER(fp));
	scratch->to = scratch->message.sp;
	bpf_loop(TAKER_PAGE_BYTES / sizeof(__u64), TAKER_STEP_OF(taker_follow_compat), call, 0);
}

static __always_inline bool taker_send_compat(const struct taker_call *call)
{
	struct taker_piece *piece = &call->scratch->piece;
	__u64 size = TAKER_FRESH(piece->size);

	piece->kind = TAKER_PIECE;
	piece->number = 0;
	barrier_var(size);
	return size <= TAKER_PAGE_BYTES &&
	       !uplink_send(call->ctx, call->map, piece,
			    __builtin_offsetof(struct taker_piece, words) + size);
}

/* ==== The steps ==== */

/* Which process it is, which of its programs, and how much code that has mapped. */
static __always_inline __u64 taker_space(const void *task)
{
	const void *leader = TAKER_FIELD(void *, task, task_group_leader);
	__u64 space = taker_mix(0, TAKER_FIELD(__u32, task, task_tgid));

	space = taker_mix(space, TAKER_FIELD(__u64, leader, task_start_time));
	space = taker_mix(space, TAKER_FIELD(__u64, task, task_self_exec_id));
	return taker_mix(space, TAKER_FIELD(__u64, TAKER_FIELD(void *, task, task_mm), mm_exec_vm));
}

static __always_inline void taker_examine(struct taker_call *call, bool repeats)
{
	struct taker_scratch *scratch = call->scratch;
	struct taker_message *message = &scratch->message;
	void *task = bpf_get_current_task_btf();
	const __u64 *registers = (const __u64 *)bpf_task_pt_regs(task);
	__u32 process = TAKER_FIELD(__u32, task, task_tgid) % TAKER_TASK_SLOTS, passes;

	scratch->registers = (__u64)registers;
	message->pc = registers[TAKER(pc)];
	message->sp = registers[TAKER(sp)];
	/* A kernel thread, one of io_uring, or a task that is exiting. */
	if (!message->pc || !TAKER_FIELD(__u64, TAKER_FIELD(void *, task, task_mm), mm_start_stack))
		return;
	message->process = process;
	message->space = taker_mix(taker_space(task), call->arena->processes[process].epoch);
	if (taker_recognise(call))
		return;

	bpf_probe_read_kernel(message->words, TAKER(nr_words) * sizeof(__u64),
			      (void *)TAKER_FRESH(scratch->registers));
	if ((taker_register(scratch, TAKER(mode)) & TAKER(compat_mask)) == TAKER(compat_value)) {
		taker_walk_compat(call);
		return;
	}

	message->kind = TAKER_COPIED;
	message->token = 0;
	passes = taker_choose(call, task);
	if (repeats)
		taker_begin_digest(scratch, task);
	if (repeats || passes)
		taker_scan(call, 0, passes | (repeats ? TAKER_DIGEST : 0));
	if (!repeats)
		return;
	taker_scan(call, 1, TAKER_DIGEST);
	/* It expires well before the entry that user space makes of the copy. */
	message->token = taker_mix(scratch->digest, call->arena->oldest / (TAKER_LOG_CELLS / 4)) |
			 1ULL << 63;
}

/*
 * With @repeats, returns a token. Equal tokens stand for the same stack under the same mappings; 0
 * is for none. A stack has many tokens at first, and a single one once user space has walked it.
 * A clock's samples seldom repeat, so without it there is no digest, and only deep ones get entries.
 */
static __always_inline __u64 taker_look(struct taker_scratch *scratch, bool repeats)
{
	struct taker_call call = { .scratch = scratch, .arena = TAKER_ARENA };

	scratch->message.kind = TAKER_NONE;
	scratch->message.token = 0;
	if (call.arena)
		taker_examine(&call, repeats);
	return TAKER_FRESH(scratch->message.token);
}

static __always_inline bool taker_send_copy(struct taker_call *call)
{
	struct taker_scratch *scratch = call->scratch;
	struct taker_message *message = &scratch->message;
	struct taker_cpu *cpu = &call->arena->cpus[bpf_get_smp_processor_id() % TAKER_CPU_SLOTS];

	scratch->piece.kind = TAKER_PIECE;
	scratch->failed = message->nr_pieces = message->sent_bytes = 0;
#pragma unroll
	for (int range = 0; range < 2; range++) {
		taker_begin(scratch, &message->ranges[range]);
		bpf_loop(TAKER_MAX_PAGES, TAKER_STEP_OF(taker_send_page), call, 0);
		if (TAKER_FRESH(scratch->failed))
			return false;
	}
	message->sent_bytes += cpu->sent_bytes;
	if (uplink_send(call->ctx, call->map, message,
			__builtin_offsetof(struct taker_message, words) +
				TAKER(nr_words) * sizeof(__u64)))
		return false;
	cpu->sent_bytes = message->sent_bytes;
	/* Only now, so that whatever refers to it comes later in the merge. */
	call->arena->sent[message->token % TAKER_SENT_SLOTS] = message->token;
	return true;
}

/*
 * Sends what taker_look() found to @map, an UPLINK_MAP() whose messages go to taker_receive(). The
 * thread's next sample gets that stack. Returns false if the ring is full.
 */
static __always_inline bool taker_send(void *ctx, struct taker_scratch *scratch, void *map)
{
	struct taker_call call = { scratch, TAKER_ARENA, ctx, map };
	struct taker_message *message = &scratch->message;
	__u64 token = TAKER_FRESH(message->token);

	if (call.arena && TAKER_FRESH(message->kind) == TAKER_COPIED) {
		if (!token || call.arena->sent[token % TAKER_SENT_SLOTS] != token)
			return taker_send_copy(&call);
		message->kind = TAKER_REPEATED;
	}
	if (TAKER_FRESH(message->kind) == TAKER_COMPAT && !taker_send_compat(&call))
		return false;
	return !uplink_send(ctx, map, message, __builtin_offsetof(struct taker_message, nr_pieces));
}

/* All the steps, for a hit that perf is about to sample. */
static __always_inline void taker_announce(void *ctx, void *map, bool repeats)
{
	struct taker_scratch *scratch = taker_claim();

	if (!scratch) {
		uplink_send(ctx, map, &(__u64){ TAKER_MISSED }, sizeof(__u64));
		return;
	}
	taker_look(scratch, repeats);
	taker_send(ctx, scratch, map);
	taker_release(scratch);
}
