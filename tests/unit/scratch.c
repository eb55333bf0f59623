// SPDX-License-Identifier: GPL-2.0-only
#include "scratch.h"

#include <dirent.h>
#include <ftw.h>
#include <zlib.h>

int scratch_enter(void **state)
{
	*state = xstrdup("/tmp/kscope-test-XXXXXX");
	return !mkdtemp(*state) || chdir(*state);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	return remove(path);
}

int scratch_leave(void **state)
{
	__autofree char *directory = *state;

	return chdir("/") || nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

char *scratch_read(const char *path, size_t *len)
{
	const unsigned int chunk = 65536;
	gzFile file = gzopen(path, "r");
	struct writer text = {};
	int got;

	assert_non_null(file);
	while ((got = gzread(file, writer_reserve(&text, chunk), chunk)) > 0)
		text.len += got;
	assert_int_equal(got, 0);
	assert_int_equal(gzclose(file), Z_OK);
	if (len)
		*len = text.len;
	writer_text(&text);
	return text.buf;
}

void scratch_write(const char *path, const char *text)
{
	__cleanup(fclosep) FILE *file = fopen(path, "we");

	assert_non_null(file);
	fputs(text, file);
}

void assert_file_holds(const char *path, const char *text)
{
	__autofree char *found = scratch_read(path, NULL);

	assert_string_equal(found, text);
}

void assert_directory_holds(const char *names)
{
	__cleanup(writer_free) struct writer found = {};
	__autofree struct dirent **entries = NULL;
	int count = scandir(".", &entries, NULL, alphasort);

	for (int i = 0; i < count; i++) {
		if (!streq(entries[i]->d_name, ".") && !streq(entries[i]->d_name, ".."))
			writer_printf(&found, "%s ", entries[i]->d_name);
		free(entries[i]);
	}
	assert_string_equal(writer_text(&found), names);
}
