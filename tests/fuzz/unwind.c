// SPDX-License-Identifier: GPL-2.0-only
/* The unwinder, over a garbage stack in this process's own address space. */
#include "fuzz.h"

#include "arch/unwind.h"
#include "stack/space.h"
#include "unwind/unwind.h"

#define STACK UINT64_C(0x7ffc00000000)
#define MAX_FRAMES 128

/* Random bits would end every walk at once, so most words point at code or into the stack. */
static u64 take_word(const struct space *space, const u8 **data, size_t *size)
{
	const struct mapping *code;
	u32 word;

	fuzz_take(data, size, &word, sizeof(word));
	code = &space->mappings.at[(word >> 2 & 31) % space->mappings.len];
	if (word & 1)
		return code->start + (word >> 7) % (code->end - code->start);
	return word & 2 ? STACK + (word >> 2) % 4096 : (u64)(s32)word;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	static struct unwinder *unwinder;
	static struct spaces *spaces;
	u64 registers[ARCH_NR_REGISTERS], addresses[MAX_FRAMES];
	__autofree u64 *stack = NULL;
	struct space *space;
	size_t words;
	bool whole;

	spaces = spaces ?: spaces_new(NULL);
	unwinder = unwinder ?: unwinder_new();
	space = spaces_find(spaces, getpid());
	for (size_t i = 0; i < ARCH_NR_REGISTERS; i++)
		registers[i] = take_word(space, &data, &size);
	registers[arch_sample_index[ARCH_SP]] = STACK;
	words = size / sizeof(u32) + 1;
	stack = xcalloc(words, sizeof(u64));
	for (size_t i = 0; i < words; i++)
		stack[i] = take_word(space, &data, &size);

	size = unwind(unwinder,
		      &(struct unwind_input){ space, registers, stack, words * sizeof(u64) },
		      addresses, MAX_FRAMES, &whole);
	assert(size <= MAX_FRAMES);
	return 0;
}
