// SPDX-License-Identifier: GPL-2.0-only
/* Finding functions in ELF files, against binutils and the dynamic linker. */
#include "unit.h"

#include <dlfcn.h>
#include <limits.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "probe/uprobe_symbol.h"

#define KNOWN "build/workloads/known"

static int find(const char *path, const char *name, struct elf_function *function,
		struct error *err)
{
	__autoclose int fd = open(path, O_RDONLY);

	assert_true(fd >= 0);
	return elf_find_function(fd, path, name, function, err);
}

static u64 offset_of(const char *path, const char *name)
{
	__autoerror struct error err = {};
	struct elf_function function = {};

	if (find(path, name, &function, &err))
		fail_msg("%s", err.text);
	return function.file_offset;
}

static void expect_refusal(const char *path, const char *name, const char *message)
{
	__autoerror struct error err = {};
	struct elf_function function;

	assert_int_equal(find(path, name, &function, &err), -EINVAL);
	assert_int_equal(err.status, STATUS_USAGE);
	assert_contains(err.text, message);
}

static const char *libc_path(void)
{
	static char path[PATH_MAX];
	Dl_info info;

	assert_true(dladdr(dlsym(RTLD_NEXT, "getppid"), &info));
	/* qemu-user adds this prefix for the program alone, and nm must find the file too. */
	snprintf(path, sizeof(path), "%s%s", is_emulated() ? getenv("QEMU_LD_PREFIX") : "",
		 info.dli_fname);
	return path;
}

static FILE *run(const char *command, const char *path)
{
	__autofree char *line = xasprintf("%s '%s'", command, path);
	FILE *output = popen(line, "r");

	assert_non_null(output);
	return output;
}

static void offsets_are_those_that_objdump_shows(void **state)
{
	FILE *output = run("objdump -dF -j .text", KNOWN);
	char line[512], name[256], offset[32];
	size_t count = 0;

	while (fgets(line, sizeof(line), output)) {
		if (sscanf(line, "%*[0-9a-f] <%255[^>]> (File Offset: %31[^)]", name, offset) != 2)
			continue;
		assert_int_equal(offset_of(KNOWN, name), strtoull(offset, NULL, 16));
		count++;
	}
	assert_int_equal(pclose(output), 0);
	assert_true(count > 10);
}

static void versioned_names_are_at_the_addresses_that_nm_shows(void **state)
{
	const char *libc = libc_path();
	FILE *output = run("nm -D --defined-only --with-symbol-versions", libc);
	char address[32] = "0x", type, name[256];
	size_t count = 0;

	while (fscanf(output, "%28s %c %255s", address + 2, &type, name) == 3) {
		char *sign = strstr(name, "@@");

		/* Many of these have an old version too. */
		if ((type != 'T' && type != 'W') || !skip_prefix(name, "pthread_"))
			continue;
		assert_int_equal(offset_of(libc, name), offset_of(libc, address));
		if (sign) {
			*sign = '\0';
			assert_int_equal(offset_of(libc, name), offset_of(libc, address));
		}
		count++;
	}
	assert_int_equal(pclose(output), 0);
	assert_true(count > 20);
}

static void what_would_never_be_hit_is_explained(void **state)
{
	expect_refusal(KNOWN, "probd", "no function probd in " KNOWN "; did you mean probed?");
	expect_refusal(KNOWN, "malloc", "only imports malloc");
	expect_refusal(KNOWN, "watched", "is not a function");
	expect_refusal(KNOWN, "0x7fffffff", "is not in the code");
	expect_refusal(libc_path(), "strlen", "is an IFUNC");
	expect_refusal(libc_path(), "malloc@NO_SUCH_1.0", "no function malloc@NO_SUCH_1.0");
	expect_refusal("Makefile", "main", "is not an ELF");
}

static void a_damaged_file_gives_an_answer_or_a_message(void **state)
{
	__autoclose int original = open(KNOWN, O_RDONLY), copy = memfd_create("damaged", 0);
	size_t size = lseek(original, 0, SEEK_END), refused = 0, rounds = 1000;
	__autofree u8 *bytes = xcalloc(size, 1);

	for (u64 round = 0, seed = 3; round < rounds; round++) {
		__autoerror struct error err = {};
		struct elf_function function;

		assert_int_equal(pread(original, bytes, size, 0), size);
		/* The headers and symbol tables lie at both ends. */
		for (int i = 0; i < 60; i++) {
			size_t at = random_below(&seed, 2500);

			bytes[i % 2 ? at : size - 1 - at] = random_next(&seed);
		}
		assert_int_equal(pwrite(copy, bytes, size, 0), size);
		if (elf_find_function(copy, "damaged", "probed", &function, &err)) {
			assert_contains(err.text, "damaged");
			refused++;
		}
	}
	assert_in_range(refused, 1, rounds - 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(offsets_are_those_that_objdump_shows),
		cmocka_unit_test(versioned_names_are_at_the_addresses_that_nm_shows),
		cmocka_unit_test(what_would_never_be_hit_is_explained),
		cmocka_unit_test(a_damaged_file_gives_an_answer_or_a_message),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
