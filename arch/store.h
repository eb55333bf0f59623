/* SPDX-License-Identifier: GPL-2.0-only */
/* What an instruction stored, worked out from its bytes and the registers of a sample. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

/* The sample_regs_intr that the functions here expect, and two of its bits. */
extern const u64 store_register_mask;
extern const unsigned int store_ip_index, store_sp_index;

static inline u64 store_register(const u64 *registers, unsigned int perf_index)
{
	return registers[__builtin_popcountll(store_register_mask &
					      ((UINT64_C(1) << perf_index) - 1))];
}

/* Part of a register, or else a constant. */
struct store_operand {
	enum { OPERAND_UNKNOWN, OPERAND_CONSTANT, OPERAND_REGISTER } kind;
	u8 perf_index, shift_bits, size_bytes;
	u64 constant;
};

struct store {
	size_t offset;	/* in the code that it was decoded from */
	char bytes[48]; /* in hex */
	char text[96];
	unsigned int operation;
	unsigned int size_bytes;
	bool segmented; /* its address counts from a base that no sample has */
	struct store_operand source, base, index;
	u64 scale, displacement;
	struct store_operand swapped; /* what an exchange's register held before */
};

/* A value, before and after. */
struct store_effect {
	u64 old, data;
	bool has_old, has_data;
};

typedef VEC(struct store) store_vec;

struct store_decoder;

/* Loads the disassembler. */
int store_decoder_open(struct store_decoder **result, struct error *err);
void store_decoder_free(struct store_decoder *decoder);

/*
 * The instruction that ends @end bytes into @code, if it has an operand in memory. @code should
 * start with a function; from anywhere else, decoding falls into step within a few instructions.
 */
bool store_decode(struct store_decoder *decoder, const u8 *code, size_t len, size_t end,
		  struct store *store);
/* Appends the instructions of a function that could be its `*pointer = result`. */
void store_find_results(struct store_decoder *decoder, const u8 *code, size_t len,
			store_vec *stores);

/*
 * Where a probe sees a function's arguments and stack as they came, at the least cost. The kernel
 * emulates a branch or a push, but takes a second trap to step over most other instructions.
 */
size_t store_cheapest_entry(struct store_decoder *decoder, const u8 *code, size_t len);

/* These take the registers as the instruction left them. A plain move changes none. */
u64 store_address(const struct store *store, const u64 *registers);
/* @effect comes with the old value, if that is known. */
void store_evaluate(const struct store *store, const u64 *registers, struct store_effect *effect);
