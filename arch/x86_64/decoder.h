/* SPDX-License-Identifier: GPL-2.0-only */
/* Capstone, for the files of this folder. <kscope/memory.h> has the calls that load and free it. */
#pragma once

#include <capstone/capstone.h>

#include <kscope/base.h>

struct store_decoder;

/* The instruction at *@offset, which moves past it. NULL if there is none. The next call ends it. */
const cs_insn *decoder_step(struct store_decoder *decoder, const u8 *code, size_t len,
			    size_t *offset);
