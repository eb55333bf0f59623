// SPDX-License-Identifier: GPL-2.0-only
#include "probe/code_returns.h"

#include "arch/instruction.h"

#define MAX_DEPTH 8
#define MAX_STEPS 4096

struct search {
	struct code_file *file;
	size_t steps_left;
};

static bool decode(struct search *search, u64 address, struct instruction *instruction)
{
	u8 code[ARCH_INSTRUCTION_MAX_BYTES];

	if (!search->steps_left)
		return false;
	search->steps_left--;
	return arch_decode(code, elf_read_address(search->file->file, address, code, sizeof(code)),
			   address, instruction);
}

static bool reaches_return(struct search *search, u64 entry, int depth)
{
	__cleanup(hash_free) struct hash seen;
	__autovec VEC(u64) ahead = {};
	struct instruction instruction;

	hash_init(&seen, sizeof(u64), sizeof(bool));
	vec_push(&ahead, entry);
	for (size_t i = 0; i < ahead.len && depth < MAX_DEPTH; i++) {
		u64 at = ahead.at[i];
		bool goes_on;

		if (hash_find(&seen, &at) || !decode(search, at, &instruction))
			continue;
		hash_insert(&seen, &at);
		if (instruction.kind == INSTRUCTION_RETURN)
			return true;
		if (instruction.kind == INSTRUCTION_JUMP || instruction.kind == INSTRUCTION_BRANCH)
			vec_push(&ahead, instruction.target);
		if (instruction.kind == INSTRUCTION_CALL)
			goes_on = instruction.target &&
				  reaches_return(search, instruction.target, depth + 1);
		else
			goes_on = instruction.kind != INSTRUCTION_JUMP &&
				  instruction.kind != INSTRUCTION_INDIRECT_JUMP &&
				  instruction.kind != INSTRUCTION_TRAP;
		if (goes_on)
			vec_push(&ahead, at + instruction.len);
	}
	return false;
}

bool code_can_return(struct code_file *file, u64 entry)
{
	return reaches_return(&(struct search){ file, MAX_STEPS }, entry, 0);
}
