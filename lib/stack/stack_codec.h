/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Stacks, with their names, as pieces of a recording. Documentation/recording-stacks.md has the
 * bytes. A reader passes each stack that it finds through stacks_narrow() and then stacks_count().
 */
#pragma once

#include <kscope/stack.h>

#define STACK_PIECE_MAX_BYTES (120 * 1024)

struct stack_encoder;
struct stack_decoder;

typedef void stack_piece_fn(void *arg, const void *bytes, size_t len);

struct stack_encoder *stack_encoder_new(struct stacks *stacks, stack_piece_fn *emit, void *arg);
void stack_encoder_free(struct stack_encoder *encoder);
/* The stack's number in the recording, or 0 for NO_STACK. What is new about it is emitted first. */
u32 stack_encoder_add(struct stack_encoder *encoder, stack_id stack);
/* Just before a sweep. No earlier number is used again, so a reader can free its stacks too. */
void stack_encoder_forget(struct stack_encoder *encoder);
/*
 * At the end, once downloads may be waited for: emits later names, source lines and shortcomings.
 * A reader that prints a frame before it has taken these prints it without its line.
 */
void stack_encoder_finish(struct stack_encoder *encoder);

struct stack_decoder *stack_decoder_new(struct stacks *stacks);
void stack_decoder_free(struct stack_decoder *decoder);
/* Trusts none of the bytes, which need not be aligned. Fails with -EBADMSG. */
int stack_decoder_take(struct stack_decoder *decoder, const void *bytes, size_t len,
		       struct error *err);
/* False if no stack has that number. */
bool stack_decoder_find(const struct stack_decoder *decoder, u32 number, stack_id *stack);
/* During a sweep. */
void stack_decoder_hold(struct stack_decoder *decoder);
