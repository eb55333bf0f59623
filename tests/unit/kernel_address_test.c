// SPDX-License-Identifier: GPL-2.0-only
/* Stand-ins for kernel addresses. */
#include "unit.h"

#include <inttypes.h>

#include "base/kernel_address.h"

#define TEXT_ADDRESS UINT64_C(0xffffffff81234567)
#define HEAP_ADDRESS UINT64_C(0xffff888012345678)

/* The ninth of the reference implementation's vectors. */
static void the_hash_is_siphash(void **state)
{
	const u64 key[] = { 0x0706050403020100, 0x0f0e0d0c0b0a0908 };

	assert_int_equal(siphash_word(key, 0x0706050403020100), 0x93f5f5799a932462);
}

static void only_addresses_change(void **state)
{
	static const s64 others[] = { 0, 4096, 0x7ffc12345678, -1, -100, -4095, INT64_MIN };

	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		assert_int_equal(hide_kernel_address(others[i], false), others[i]);
	assert_int_equal(hide_kernel_address(-60000000000, true), -60000000000);
	assert_int_equal(hide_kernel_address(TEXT_ADDRESS, false) >> 48, 0x4b41);
	assert_int_equal(hide_kernel_address(HEAP_ADDRESS, true) >> 48, 0x4b41);
}

static void text_gets_the_same_stand_ins(void **state)
{
	static const char format[] = "%" PRIx64 " f(0x%" PRIx64 ") ffffffffffffffff %020" PRIu64;
	u64 code = kernel_address_stand_in(TEXT_ADDRESS);
	u64 heap = kernel_address_stand_in(HEAP_ADDRESS);
	__autofree char *text = xasprintf(format, TEXT_ADDRESS, HEAP_ADDRESS, HEAP_ADDRESS);
	__autofree char *expected = xasprintf(format, code, heap, heap);

	hide_kernel_addresses(text, strlen(text));
	assert_string_equal(text, expected);
	assert_int_not_equal(code, heap);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_hash_is_siphash),
		cmocka_unit_test(only_addresses_change),
		cmocka_unit_test(text_gets_the_same_stand_ins),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
