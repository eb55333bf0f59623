// SPDX-License-Identifier: GPL-2.0-only
/* Calls that a helper process makes, and files that are read through it. */
#include "workshop.h"

#include <poll.h>

#include <kscope/files.h>
#include "base/errand.h"

#define FILE_BYTES (3 * ERRAND_BYTES + 17)

static s64 read_byte(const struct errand *errand, char *buffer)
{
	return read(errand->fd, buffer, 1);
}

static void a_stall_costs_one_wait_and_only_its_own_place(void **state)
{
	struct errand stalled = { read_byte, { ERRAND_FILESYSTEM, 1 } }, other = stalled;
	int silent[2], ready[2];
	char byte = 0;

	assert_int_equal(pipe(silent) | pipe(ready), 0);
	assert_int_equal(write(ready[1], "ab", 2), 2);
	stalled.fd = silent[0];
	other.fd = ready[0];
	assert_int_equal(errand_run(&stalled, NULL, &byte), -ETIMEDOUT);
	/* It would have an answer, but nobody is sent there. */
	assert_int_equal(errand_run(&other, NULL, &byte), -ETIMEDOUT);
	other.place.id = 2;
	assert_int_equal(errand_run(&other, NULL, &byte), 1);
	assert_int_equal(byte, 'a');
	assert_int_equal(errand_recoveries(), 0);

	assert_int_equal(write(silent[1], "x", 1), 1);
	for (int tries = 0; tries < 6000 && !errand_recoveries(); tries++)
		poll(NULL, 0, 10);
	other.place.id = 1;
	assert_int_equal(errand_run(&other, NULL, &byte), 1);
	assert_int_equal(byte, 'b');
}

static s64 read_slowly(const struct errand *errand, char *buffer)
{
	poll(NULL, 0, errand->len);
	return read_byte(errand, buffer);
}

static void a_slow_disk_is_waited_for(void **state)
{
	struct errand slow = { read_slowly, { ERRAND_FILESYSTEM, 3 }, .on_disk = true };
	int ready[2];
	char byte = 0;

	assert_int_equal(pipe(ready), 0);
	assert_int_equal(write(ready[1], "a", 1), 1);
	slow.fd = ready[0];
	slow.len = ERRAND_PATIENCE_MS + 500;
	assert_int_equal(errand_run(&slow, NULL, &byte), 1);
	assert_int_equal(byte, 'a');
}

static void any_part_of_a_file_is_read_through_either_descriptor(void **state)
{
	__autofree char *bytes = xcalloc(FILE_BYTES, 1), *got = xcalloc(FILE_BYTES, 1);
	__autoclose int out = creat("data", 0600), path = open("data", O_PATH), direct = -1;
	unsigned int seed = 1;
	struct stat status;

	for (size_t i = 0; i < FILE_BYTES; i++)
		bytes[i] = (char)rand_r(&seed);
	assert_int_equal(write(out, bytes, FILE_BYTES), FILE_BYTES);
	assert_int_equal(fsync(out), 0);
	direct = open_regular(AT_FDCWD, "data");
	assert_int_equal(fstat(path, &status), 0);
	assert_int_equal(status.st_size, FILE_BYTES);
	for (int round = 0; round < 60; round++) {
		size_t offset = rand_r(&seed) % (FILE_BYTES + 9999),
		       len = rand_r(&seed) % FILE_BYTES;
		size_t expected = MIN(len, FILE_BYTES - MIN(offset, FILE_BYTES));

		posix_fadvise(out, rand_r(&seed) % FILE_BYTES, 0, POSIX_FADV_DONTNEED);
		assert_int_equal(pread(round % 2 ? path : direct, got, len, offset), expected);
		assert_memory_equal(got, bytes + MIN(offset, FILE_BYTES), expected);
	}
}

/* No name here has been looked up before, so each is taken step by step. */
static void an_uncached_path_ends_where_the_kernel_says(void **state)
{
	struct workshop *w = *state;
	__autoclose int root = -1;
	struct stat status;

	skip_if_emulated("openat2");
	shell(w,
	      "mkdir -p root/a && : >root/a/file && ln -s /a root/link && ln -s gone root/dangling");
	root = open("root", O_PATH);
	assert_int_equal(open_regular(root, "/link/new"), -ENOENT);
	assert_int_equal(open_regular(root, "/a/file/new"), -ENOTDIR);
	assert_int_equal(open_regular(root, "/dangling"), -ENOENT);
	assert_int_equal(guarded_lstat(root, "dangling", &status), 0);
	assert_true(S_ISLNK(status.st_mode));
	assert_int_equal(close(open_regular(root, "/../link/file")), 0);
}

/* The helper of the earlier tests was started where there is a Makefile. */
static void a_relative_path_starts_where_the_caller_is_now(void **state)
{
	struct workshop *w = *state;

	shell(w, "test -e %s/Makefile", w->previous_directory);
	assert_int_equal(open_regular(AT_FDCWD, "Makefile"), -ENOENT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_stall_costs_one_wait_and_only_its_own_place),
		cmocka_unit_test(a_slow_disk_is_waited_for),
		workshop_test(any_part_of_a_file_is_read_through_either_descriptor),
		workshop_test(an_uncached_path_ends_where_the_kernel_says),
		workshop_test(a_relative_path_starts_where_the_caller_is_now),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
