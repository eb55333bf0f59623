// SPDX-License-Identifier: GPL-2.0-only
/* The reader of ELF files, against binutils and files made to order. */
#include "workshop.h"

#include <kscope/probes.h>
#include "symbol/elf_table.h"
#include "symbol/symbol.h"

static struct elf_file *open_file(const char *path)
{
	return elf_file_open(open(path, O_RDONLY | O_CLOEXEC));
}

static void addresses_are_read_through_the_segments(void **state)
{
	__cleanup(elf_file_freep) struct elf_file *file = NULL;
	struct workshop *w = *state;
	char text[64] = "";
	u64 data;

	write_file("data.c", "char data[] = \"known text\"; char zeroes[1 << 16];\n");
	build_library(w, "a.so", "inner", "data.c -Wl,-Ttext-segment=0x400000");
	file = open_file("a.so");
	data = address_of(w, "a.so", "data");
	assert_in_range(elf_read_address(file, data, text, sizeof(text)), 11, sizeof(text) - 1);
	assert_string_equal(text, "known text");
	assert_true(elf_file_offset(file, data, NULL));
	assert_false(elf_code_offset(file, data, NULL));
	assert_true(elf_code_offset(file, address_of(w, "a.so", "inner"), NULL));
	assert_false(elf_file_offset(file, address_of(w, "a.so", "zeroes") + 4096, NULL));

	/* A mapping of the file would raise SIGBUS. */
	assert_int_equal(truncate("a.so", 0), 0);
	assert_int_equal(elf_read_address(file, data, text, sizeof(text)), 0);
	assert_false(elf_table_begin(file->elf, SHT_SYMTAB).data);
}

static void both_tables_agree_on_versions(void **state)
{
	static const GElf_Word types[] = { SHT_SYMTAB, SHT_DYNSYM };
	__cleanup(elf_file_freep) struct elf_file *file = NULL;
	struct workshop *w = *state;

	write_file("v.c", "int old_f(void) { return 1; } int new_f(void) { return 2; }\n"
			  "asm(\".symver old_f, f@V1; .symver new_f, f@@V2\");\n");
	write_file("v.map", "V1 { }; V2 { } V1;");
	build_library(w, "a.so", "inner", "v.c -Wl,--version-script=v.map");
	file = open_file("a.so");
	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		__autovec elf_match_vec found = {};

		elf_find_symbols(file->elf, types[i], "f", false, &found);
		assert_int_equal(found.len, 2);
		vec_for_each(match, &found)
			assert_string_equal(match->version,
					    match->rank == RANK_OLD_VERSION ? "V1" : "V2");
		elf_matches_keep_best(&found);
		assert_int_equal(found.len, 1);
		assert_int_equal(found.at[0].symbol.st_value, address_of(w, "a.so", "new_f"));
	}
}

static void notes_are_chosen_by_owner_and_never_pass_their_end(void **state)
{
	const u32 words[] = { 4, 1, 3, 'X', 'a', 4, 2, 3, 'G' | 'N' << 8 | 'U' << 16, 'b' };

	for (size_t len = 0; len <= sizeof(words); len++) {
		__autofree char *bytes = memcpy(xcalloc(len ?: 1, 1), words, len);
		struct elf_notes notes = { bytes, len };
		bool found = elf_notes_next(&notes, "GNU", 3);

		assert_int_equal(found, len >= sizeof(words) - 2);
		assert_true(!found || (notes.len == 2 && notes.body[0] == 'b'));
		assert_false(elf_notes_next(&notes, "GNU", 3));
	}
}

static void only_a_compilers_suffix_marks_a_split_part(void **state)
{
	assert_string_equal(symbol_part_suffix("parse.isra.0.cold.3"), ".cold.3");
	assert_string_equal(symbol_part_suffix("parse.__part.1"), ".__part.1");
	assert_null(symbol_part_suffix("main.coldStart"));
	assert_null(symbol_part_suffix("parse.part.0"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		workshop_test(addresses_are_read_through_the_segments),
		workshop_test(both_tables_agree_on_versions),
		cmocka_unit_test(notes_are_chosen_by_owner_and_never_pass_their_end),
		cmocka_unit_test(only_a_compilers_suffix_marks_a_split_part),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
