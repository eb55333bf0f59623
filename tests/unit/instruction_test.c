// SPDX-License-Identifier: GPL-2.0-only
/* The decoder of this processor, against binutils. */
#include "unit.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>

#include "arch/effect.h"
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

/* The bit of the general register that objdump calls @name, whatever its width; else 0. */
static u32 register_bit(const char *name)
{
	for (unsigned int i = 0; *name == '%' && arch_register_name(i); i++) {
		const char *own = arch_register_name(i);
		const char *rest = skip_prefix(
			name + 1 + (name[1] == 'e' || (name[1] == 'r' && *own != 'r')), own);

		if (rest && (!*rest || (strchr("dwbl", *rest) && !rest[1])))
			return 1U << i;
		if (own[1] == 'x' && name[1] == own[0] && (name[2] == 'l' || name[2] == 'h'))
			return 1U << i;
	}
	return 0;
}

/* What an instruction writes is its last operand. */
static void check_effect(const struct effect *effect, char *text)
{
	static const char *const readers[] = { "cmp",	  "test",     "bt ",
					       "btl",	  "btq",      "push",
					       "nop",	  "prefetch", "xchg   %ax,%ax",
					       "endbr64", "pause" };
	u32 changed = effect->overwrites | (u32)effect->assigns << effect->to;
	char *last = text + strcspn(text, "#\n");

	while (last[-1] == ' ')
		last--;
	*last = '\0';
	for (size_t i = 0; i < ARRAY_SIZE(readers); i++)
		if (strstr(text, readers[i]))
			return;
	while (last > text && last[-1] != ',' && last[-1] != ' ')
		last--;
	if (strpbrk(last, "):") ? !effect->stores : register_bit(last) & ~changed)
		fail_msg("%s", text);
}

/* The C library has every kind of vector instruction, and much assembly. */
static void lengths_targets_and_effects_are_those_of_objdump(void **state)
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
		struct effect effect;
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
		if (!instruction.target && arch_effect(code, len, &effect))
			check_effect(&effect, text);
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
		cmocka_unit_test(lengths_targets_and_effects_are_those_of_objdump),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
