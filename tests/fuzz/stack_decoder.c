// SPDX-License-Identifier: GPL-2.0-only
/* The stacks of a recording: decoded, printed, narrowed, counted and recorded again. */
#include "fuzz.h"

#include "stack/print.h"
#include "stack/spaces.h"
#include "stack/stack_codec.h"
#include "stack/stacks.h"

static void take_piece(void *decoder, const void *bytes, size_t len)
{
	__autoerror struct error err = {};

	assert(stack_decoder_take(decoder, bytes, len, &err) == 0);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	__cleanup(string_vec_free) string_vec shortcomings = {};
	__cleanup(writer_free) struct writer out = {};
	struct stack_decoder *decoder, *second;
	__autoerror struct error err = {};
	struct stack_encoder *encoder;
	struct stacks *stacks, *copies;
	stack_id stack;
	u64 overflowed;
	struct spaces *spaces = spaces_new(NULL);

	stacks = stacks_new(spaces, size % 2);
	copies = stacks_new(spaces, true);
	decoder = stack_decoder_new(stacks);
	second = stack_decoder_new(copies);
	encoder = stack_encoder_new(stacks, take_piece, second);

	fuzz_accepted(stack_decoder_take(decoder, data, size, &err), &err);
	stacks_begin_sweep(stacks);
	stack_decoder_hold(decoder);
	stacks_sweep(stacks);
	for (u32 number = 1; stack_decoder_find(decoder, number, &stack); number++) {
		stack_write_text(stacks, stack, &out);
		stack_write_json(stacks, stack, &out);
		stacks_from_tracepoint(stacks, stack);
		stacks_count(stacks, stack, number);
		stacks_narrow(stacks, stack, &(struct stack_request){ true, .max_frames = 2 });
		assert(stack_decoder_find(second, stack_encoder_add(encoder, stack), &stack));
	}
	stack_encoder_finish(encoder);
	cuts_explain(stacks_cuts(stacks), "", &out);
	stacks_shortcomings(stacks, &shortcomings, &overflowed);

	stack_encoder_free(encoder);
	stack_decoder_free(second);
	stack_decoder_free(decoder);
	stacks_free(copies);
	stacks_free(stacks);
	spaces_free(spaces);
	return 0;
}
