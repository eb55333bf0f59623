// SPDX-License-Identifier: GPL-2.0-only
#include "arch/x86_64/decoder.h"

#include <kscope/files.h>
#include <kscope/memory.h>

#define SPELL(number) #number
#define SONAME(major) "libcapstone.so." SPELL(major)
#define PACKAGE(major) "libcapstone" SPELL(major)
#define CAPSTONE_SYMBOLS(X) \
	X(cs_open) X(cs_close) X(cs_option) X(cs_malloc) X(cs_free) X(cs_disasm_iter)
DEFINE_LIBRARY(capstone, CAPSTONE_SYMBOLS, SONAME(CS_API_MAJOR), PACKAGE(CS_API_MAJOR))

struct store_decoder {
	struct capstone api;
	csh handle;
	cs_insn *insn;
};

int store_decoder_open(struct store_decoder **result, struct error *err)
{
	__autofree struct store_decoder *decoder = NEW(struct store_decoder);
	int r = capstone_load(&decoder->api, err);

	if (r < 0)
		return r;
	if (decoder->api.cs_open(CS_ARCH_X86, CS_MODE_64, &decoder->handle) != CS_ERR_OK)
		return error_system(err, -EOPNOTSUPP, "this capstone was built without x86");
	decoder->api.cs_option(decoder->handle, CS_OPT_DETAIL, CS_OPT_ON);
	decoder->insn = decoder->api.cs_malloc(decoder->handle);
	*result = TAKE(decoder);
	return 0;
}

void store_decoder_free(struct store_decoder *decoder)
{
	if (!decoder)
		return;
	decoder->api.cs_free(decoder->insn, 1);
	decoder->api.cs_close(&decoder->handle);
	free(decoder);
}

const cs_insn *decoder_step(struct store_decoder *decoder, const u8 *code, size_t len,
			    size_t *offset)
{
	const u8 *at = code + *offset;
	size_t left = len - *offset;
	u64 address = *offset;

	if (!decoder->api.cs_disasm_iter(decoder->handle, &at, &left, &address, decoder->insn))
		return NULL;
	*offset = address;
	return decoder->insn;
}
