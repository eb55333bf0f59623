// SPDX-License-Identifier: GPL-2.0-only
/* Files appear whole or not at all. */
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "export/outfile.h"
#include "scratch.h"

static struct outfile *opened(const char *path, unsigned int flags, const char *text)
{
	__autoerror struct error err = {};
	struct outfile *file = NULL;

	if (outfile_open(path, flags, &file, &err))
		fail_msg("%s", err.text);
	writer_string(&file->out, text);
	return file;
}

static int committed(struct outfile *file)
{
	__cleanup(string_vec_free) string_vec written = {};
	__autoerror struct error err = {};
	int ret = outfile_commit(file, &written, &err);

	assert_int_equal(written.len, !ret);
	if (ret)
		assert_contains(err.text, file->path);
	outfile_free(file);
	return ret;
}

static void nothing_shows_before_the_commit(void **state)
{
	struct outfile *file = opened("a", 0, "text");

	outfile_flush(file);
	assert_directory_holds("");
	assert_int_equal(committed(file), 0);
	assert_directory_holds("a ");
	assert_file_holds("a", "text");
}

static void the_earlier_file_becomes_old(void **state)
{
	assert_int_equal(committed(opened("a", OUTFILE_KEEP_OLD, "1")), 0);
	assert_directory_holds("a ");
	assert_int_equal(committed(opened("a", OUTFILE_KEEP_OLD, "2")), 0);
	assert_int_equal(committed(opened("a", OUTFILE_KEEP_OLD, "3")), 0);
	assert_directory_holds("a a.old ");
	assert_file_holds("a", "3");
	assert_file_holds("a.old", "2");
}

static void a_link_and_a_mode_survive(void **state)
{
	struct stat status;

	scratch_write("target", "before");
	assert_int_equal(chmod("target", 0600) || symlink("target", "link"), 0);
	assert_int_equal(committed(opened("link", 0, "after")), 0);
	assert_file_holds("target", "after");
	assert_int_equal(lstat("target", &status), 0);
	assert_int_equal(status.st_mode, S_IFREG | 0600);
}

static void a_file_that_cannot_be_linked_is_copied(void **state)
{
	struct outfile *file = opened("a", 0, "text");

	/* What a file system without O_TMPFILE gives. */
	close(file->fd);
	file->fd = open("unlinked", O_RDWR | O_CREAT, 0644);
	assert_int_equal(unlink("unlinked"), 0);
	assert_int_equal(committed(file), 0);
	assert_directory_holds("a ");
	assert_file_holds("a", "text");
}

static void a_full_disk_leaves_the_earlier_file(void **state)
{
	struct outfile *file;
	struct rlimit before;
	int ret;

	scratch_write("a", "before");
	file = opened("a", OUTFILE_KEEP_OLD, "");
	writer_repeat(&file->out, 'x', 10000);
	getrlimit(RLIMIT_FSIZE, &before);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 4096, before.rlim_max });
	ret = committed(file);
	setrlimit(RLIMIT_FSIZE, &before);
	assert_int_equal(ret, -EFBIG);
	assert_directory_holds("a ");
	assert_file_holds("a", "before");
}

static void unwritable_paths_are_refused_at_once(void **state)
{
	static const struct {
		const char *path, *message;
	} cases[] = {
		{ "missing/a", "missing/a: No such file or directory; create its directory" },
		{ "b.old", "b.old: Is a directory" },
		{ "b", "b.old: Is a directory" },
		{ "b/a", "b/a: Not a directory" },
		{ "loop", "loop: Too many levels" },
	};

	scratch_write("b", "");
	assert_int_equal(mkdir("b.old", 0700) || symlink("loop", "loop"), 0);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		__autoerror struct error err = {};
		struct outfile *file;

		assert_true(outfile_open(cases[i].path, OUTFILE_KEEP_OLD, &file, &err) < 0);
		assert_contains(err.text, cases[i].message);
	}
	assert_directory_holds("b b.old loop ");
}

static void gzip_holds_what_was_flushed_in_parts(void **state)
{
	__cleanup(writer_free) struct writer expected = {};
	struct outfile *file = opened("a.gz", OUTFILE_GZIP, "");
	u64 seed = 1;

	for (int i = 0; i < 30000; i++) {
		u64 number = random_next(&seed);

		writer_u64(&expected, number);
		writer_u64(&file->out, number);
		outfile_flush_if_full(file);
	}
	assert_int_equal(committed(file), 0);
	assert_file_holds("a.gz", writer_text(&expected));
}

static void a_fifo_may_get_its_reader_late(void **state)
{
	__autoclose int reader = -1;
	struct outfile *file;
	char text[8] = {};

	assert_int_equal(mkfifo("fifo", 0600), 0);
	file = opened("fifo", OUTFILE_KEEP_OLD, "text");
	reader = open("fifo", O_RDONLY | O_NONBLOCK);
	assert_int_equal(committed(file), 0);
	assert_int_equal(read(reader, text, sizeof(text)), 4);
	assert_string_equal(text, "text");
	assert_directory_holds("fifo ");
}

static void a_reader_that_left_is_an_error(void **state)
{
	struct outfile *file;
	int reader;

	assert_int_equal(mkfifo("fifo", 0600), 0);
	reader = open("fifo", O_RDONLY | O_NONBLOCK);
	file = opened("fifo", 0, "text");
	close(reader);
	assert_int_equal(committed(file), -EPIPE);
}

static void a_signal_ends_the_wait_for_a_reader(void **state)
{
	sigset_t signals;

	assert_int_equal(mkfifo("fifo", 0600), 0);
	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	raise(SIGTERM);
	assert_int_equal(committed(opened("fifo", 0, "text")), -EINTR);
	assert_int_equal(sigwaitinfo(&signals, NULL), SIGTERM);
	sigprocmask(SIG_UNBLOCK, &signals, NULL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(nothing_shows_before_the_commit),
		scratch_test(the_earlier_file_becomes_old),
		scratch_test(a_link_and_a_mode_survive),
		scratch_test(a_file_that_cannot_be_linked_is_copied),
		scratch_test(a_full_disk_leaves_the_earlier_file),
		scratch_test(unwritable_paths_are_refused_at_once),
		scratch_test(gzip_holds_what_was_flushed_in_parts),
		scratch_test(a_fifo_may_get_its_reader_late),
		scratch_test(a_reader_that_left_is_an_error),
		scratch_test(a_signal_ends_the_wait_for_a_reader),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
