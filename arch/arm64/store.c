// SPDX-License-Identifier: GPL-2.0-only
/* On arm64 a watchpoint fires before its store, and no decoder can be opened. */
#include <asm/perf_regs.h>

#include <kscope/memory.h>

const u64 store_register_mask = (1ULL << PERF_REG_ARM64_MAX) - 1;
const unsigned int store_ip_index = PERF_REG_ARM64_PC, store_sp_index = PERF_REG_ARM64_SP;

int store_decoder_open(struct store_decoder **result, struct error *err)
{
	return error_system(err, -EOPNOTSUPP, "stores are decoded only on x86-64");
}

void store_decoder_free(struct store_decoder *decoder)
{
}

bool store_decode(struct store_decoder *decoder, const u8 *code, size_t len, size_t end,
		  struct store *store)
{
	return false;
}

void store_find_results(struct store_decoder *decoder, const u8 *code, size_t len,
			store_vec *stores)
{
}

u64 store_address(const struct store *store, const u64 *registers)
{
	return 0;
}

void store_evaluate(const struct store *store, const u64 *registers, struct store_effect *effect)
{
	effect->has_data = false;
}
