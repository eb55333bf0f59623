/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * How a field of a probe is fetched, as text. tracefs understands these forms:
 *
 *	%REGISTER  \NUMBER  @ADDRESS  @+FILE_OFFSET  $stack  $stackN  +OFFSET(FETCH)
 *
 * Only the relay (aggregate/bpf_relay.h) understands these:
 *
 *	+OFFSET(FETCH,%INDEX,SHIFT[,s32|u32])	with the index register added
 *	fs:FETCH				with the thread pointer added
 *	high:FETCH				the second byte
 *	FETCH:TYPE				widened from a type, such as s16, to that of the field
 */
#pragma once

#include "arch/operands.h"
#include "bpf/relay.h"

/* Its symbol has been added to its offset, which for SYMBOL_PC_RELATIVE is one in the file. */
char *fetch_from_operand(const struct operand *operand);
/* For a place at @file_offset. Leaves field_size to the caller, and value_size if there is no TYPE. */
bool fetch_parse(const char *text, u64 file_offset, struct relay_fetch *fetch);
