// SPDX-License-Identifier: GPL-2.0-only
#include "taker/copies.h"

#include "bpf/taker.h"

void copies_free(copy_vec *copies)
{
	vec_for_each(copy, copies) {
		vec_free(&copy->bytes);
		vec_free(&copy->spans);
	}
	vec_free(copies);
}

static struct copy *find(copy_vec *copies, int cpu, u32 lane)
{
	vec_for_each(copy, copies)
		if (copy->cpu == cpu && (copy->lane == lane || cpu < 0))
			return copy;
	return NULL;
}

static struct copy *begin(copy_vec *copies, int cpu, u32 lane)
{
	struct copy *copy = find(copies, cpu, lane) ?: find(copies, -1, 0);

	if (!copy) {
		vec_push(copies, {});
		copy = vec_last(copies);
	}
	copy->cpu = cpu;
	copy->lane = lane;
	copy->nr_pieces = copy->bytes.len = copy->spans.len = 0;
	return copy;
}

void copies_add_piece(copy_vec *copies, int cpu, const void *record)
{
	const size_t head_bytes = offsetof(struct taker_piece, words);
	struct taker_piece piece;
	struct copy *copy;

	memcpy(&piece, record, head_bytes);
	copy = piece.number ? find(copies, cpu, piece.lane) : begin(copies, cpu, piece.lane);
	if (!copy || piece.number != copy->nr_pieces)
		return;
	copy->nr_pieces++;
	if (!copy->spans.len ||
	    vec_last(&copy->spans)->address + vec_last(&copy->spans)->size != piece.address)
		vec_push(&copy->spans, { piece.address, copy->bytes.len });
	vec_last(&copy->spans)->size += piece.size;
	vec_append(&copy->bytes, (const char *)record + head_bytes, piece.size);
}

const struct copy *copies_take(copy_vec *copies, int cpu, u32 lane)
{
	struct copy *copy = find(copies, cpu, lane);

	if (copy)
		copy->cpu = -1;
	return copy;
}

bool copy_read(const struct copy *copy, u64 address, u64 *word)
{
	vec_for_each(span, &copy->spans) {
		if (address - span->address <= span->size - sizeof(*word)) {
			memcpy(word, copy->bytes.at + span->offset + (address - span->address),
			       sizeof(*word));
			return true;
		}
	}
	return false;
}
