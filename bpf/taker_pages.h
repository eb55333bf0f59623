/* SPDX-License-Identifier: GPL-2.0-only */
/* Goes over the pages of a stack, to digest them or to send them. A part of taker_code.h. */
#pragma once

#include "taker_lane.h"

/* What one step of a loop over a page looks at. */
#define TAKER_LINE_WORDS 8
#define TAKER_LINE_BYTES (TAKER_LINE_WORDS * sizeof(__u64))

/* What to do with each page of a range. */
enum { TAKER_DIGEST = 1, TAKER_SEEK = 2 };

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
