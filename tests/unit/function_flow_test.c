// SPDX-License-Identifier: GPL-2.0-only
/* The walk from a function's entry to its exits, in a file that may be damaged. */
#include "unit.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <kscope/probes.h>
#include "arch/instruction.h"
#include "symbol/elf_file.h"

#define EXITS "build/workloads/exits"
#define MAX_BYTES (1 << 20)

/* Returns how many exits there are. Each must be an instruction that the kernel can probe. */
static size_t walk_all(int fd)
{
	__cleanup(code_files_free) struct code_files files;
	struct code_file *file;
	size_t nr_exits = 0;

	code_files_init(&files);
	file = code_files_add(&files, dup(fd), "damaged", CODE_PROGRAM);
	for (size_t i = 0; file && i < file->symbols.len; i++) {
		struct function function = { "f", file, file->symbols.at[i].address };
		__cleanup(function_flow_free) struct function_flow flow = {};
		__autoerror struct error err = {};

		if (function_locate(&function, &file->symbols.at[i], &err) ||
		    function_flow_read(&files, &function, FLOW_EXCLUSIVE, &flow, &err))
			continue;
		vec_for_each(exit, &flow.exits) {
			u8 code[ARCH_INSTRUCTION_MAX_BYTES] = {};
			struct instruction instruction;

			assert_true(pread(exit->file->file->fd, code, sizeof(code),
					  exit->file_offset) > 0);
			assert_true(arch_can_probe(code, sizeof(code)));
			assert_true(
				arch_decode(code, sizeof(code), exit->file_offset, &instruction));
			assert_true(instruction.kind == INSTRUCTION_RETURN ||
				    exit->kind == EXIT_RESUMED);
			nr_exits++;
		}
	}
	return nr_exits;
}

static void damaged_code_gives_only_exits_that_can_be_probed(void **state)
{
	__autoclose int original = open(EXITS, O_RDONLY), copy = memfd_create("damaged", 0);
	__autofree u8 *bytes = xcalloc(MAX_BYTES, 1);
	ssize_t size = read(original, bytes, MAX_BYTES);
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)bytes;
	/* The headers of segments are spared, so that an offset still means the same place. */
	size_t spared = header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr);
	u64 seed = 1;

	assert_true(walk_all(original) > 10);
	for (int round = 0; round < 200; round++) {
		assert_int_equal(pwrite(copy, bytes, size, 0), size);
		for (int i = 0; i < 100; i++)
			assert_int_equal(pwrite(copy, &(u8){ random_next(&seed) }, 1,
						spared + random_below(&seed, size - spared)),
					 1);
		walk_all(copy);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(damaged_code_gives_only_exits_that_can_be_probed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
