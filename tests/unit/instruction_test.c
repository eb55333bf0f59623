// SPDX-License-Identifier: GPL-2.0-only
/* The decoder of this processor, against binutils. */
#include "unit.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>

#include "arch/instruction.h"

/* Reads "ADDRESS:\tBYTES\tTEXT". Returns the text, or NULL for any other line. */
static char *parse_line(char *line, u64 *address, u8 *code, size_t *len)
{
	char *at;

	*address = strtoull(line, &at, 16);
	if (!skip_prefix(at, ":\t") || !strchr(at + 2, '\t'))
		return NULL;
	*len = 0;
	for (at += 2; *at != '\t'; at += strspn(at, " ")) {
		char *start = at;
		u32 value = strtoul(at, &at, 16);

		memcpy(code + *len, &value, sizeof(value));
		*len += (at - start) / 2;
	}
	return at + 1;
}

/* The C library has every kind of vector instruction, and much assembly. */
static void lengths_and_targets_are_those_of_objdump(void **state)
{
	__autofree char *command = NULL;
	size_t nr_instructions = 0, nr_jumps = 0;
	char line[1024];
	FILE *listing;
	Dl_info libc;

	skip_if_emulated("objdump for its own programs");
	assert_true(dladdr(gnu_get_libc_version(), &libc));
	command = xasprintf("objdump -d -w -j .text %s", libc.dli_fname);
	listing = popen(command, "r");
	while (fgets(line, sizeof(line), listing)) {
		u8 code[2 * ARCH_INSTRUCTION_MAX_BYTES];
		struct instruction instruction;
		char *text, target[32];
		u64 address;
		size_t len;

		memset(code, 0x90, sizeof(code));
		text = parse_line(line, &address, code, &len);
		/* objdump joins fwait to the next instruction. */
		if (!text || (len > 1 && len != 4 && code[0] == 0x9b) || strstr(text, "fstcw") ||
		    strstr(text, "fstenv") || strstr(text, "fstsw"))
			continue;
		memset(code + len, 0x90, sizeof(u32));
		if (!arch_decode(code, sizeof(code), address, &instruction) ||
		    instruction.len != len)
			fail_msg("%s", line);
		assert_int_equal(instruction.kind == INSTRUCTION_RETURN,
				 skip_prefix(text, "ret") || skip_prefix(text, "repz ret"));
		nr_instructions++;
		if (!instruction.target)
			continue;
		snprintf(target, sizeof(target), "%zx <", (size_t)instruction.target);
		assert_contains(text, target);
		nr_jumps++;
	}
	assert_int_equal(pclose(listing), 0);
	assert_true(nr_instructions > 100000 && nr_jumps > 10000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lengths_and_targets_are_those_of_objdump),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
