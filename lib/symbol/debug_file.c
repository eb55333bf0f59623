// SPDX-License-Identifier: GPL-2.0-only
#include "symbol/debug_file.h"

#include <elfutils/libdwelf.h>
#include <lzma.h>

#include <kscope/files.h>
#include "symbol/downloads.h"
#include "symbol/offline_private.h"

#define EMBEDDED_MAX_BYTES (256 << 20)
#define CHUNK_BYTES (64 << 10)

struct wanted {
	const struct build_id *id;
	u32 checksum; /* if there is no build id */
	string_vec paths;
};

static void wanted_free(struct wanted *wanted)
{
	string_vec_free(&wanted->paths);
}

static u32 checksum_of(int fd)
{
	__autofree u8 *chunk = xcalloc(CHUNK_BYTES, 1);
	u32 checksum = 0;
	ssize_t len;

	for (off_t at = 0; (len = pread(fd, chunk, CHUNK_BYTES, at)) > 0; at += len)
		checksum = lzma_crc32(chunk, len, checksum);
	return checksum;
}

/* A link may name the stripped file itself, which has the right build id and nothing else. */
static bool has_debug_data(Elf *elf)
{
	return elf_has_symtab(elf) || elf_section_named(elf, ".debug_info", NULL) ||
	       elf_section_named(elf, ".zdebug_info", NULL) ||
	       elf_section_named(elf, ".debug_str", NULL);
}

static bool is_wanted(struct elf_file *file, void *arg)
{
	const struct wanted *wanted = arg;

	return build_id_equal(&file->build_id, wanted->id) && has_debug_data(file->elf) &&
	       (wanted->id->len || checksum_of(file->fd) == wanted->checksum);
}

static struct elf_file *open_if(int fd, debug_file_test *test, void *arg)
{
	__cleanup(elf_file_freep) struct elf_file *file = elf_file_open(fd);

	return file && test(file, arg) ? TAKE(file) : NULL;
}

struct elf_file *debug_file_search(const struct roots *roots, const string_vec *paths,
				   debug_file_test *test, void *arg)
{
	typeof(open_regular) *open_file = roots->offline ? open_recorded_path : open_regular;
	struct elf_file *file;

	/* kscope's own root, and then the newest first. */
	for (size_t i = 0; i <= roots->others.len; i++) {
		int root = i ? roots->others.at[roots->others.len - i].fd : AT_FDCWD;

		vec_for_each(path, paths)
			if ((file = open_if(open_file(root, *path), test, arg)))
				return file;
	}
	return NULL;
}

static struct elf_file *search(struct wanted *wanted, const struct roots *roots)
{
	return debug_file_search(roots, &wanted->paths, is_wanted, wanted) ?:
		       open_if(downloads_open(roots->downloads, wanted->id), is_wanted, wanted);
}

static void add_build_id_paths(struct wanted *wanted, const struct roots *roots)
{
	char hex[BUILD_ID_PATH_BYTES];

	if (!wanted->id->len)
		return;
	if (roots->offline && roots->offline->cache)
		vec_push(&wanted->paths, offline_cache_path(roots->offline, wanted->id, "debug"));
	vec_push(&wanted->paths,
		 xasprintf(DEBUG_DIRECTORY "/.build-id/%s.debug", build_id_path(wanted->id, hex)));
}

/* Where distributions put a debug file that nothing links to. */
static void add_customary_paths(struct wanted *wanted, const char *path)
{
	vec_push(&wanted->paths, xasprintf(DEBUG_DIRECTORY "%s.debug", path));
	vec_push(&wanted->paths, xasprintf(DEBUG_DIRECTORY "%s", path));
	/* /lib has since become a link to /usr/lib. */
	if (skip_prefix(path, "/usr/lib"))
		add_customary_paths(wanted, path + strlen("/usr"));
}

struct elf_file *debug_file_find(const struct roots *roots, const struct build_id *id, Elf *elf,
				 const char *path)
{
	__cleanup(wanted_free) struct wanted wanted = { id };
	const char *link = elf ? dwelf_elf_gnu_debuglink(elf, &wanted.checksum) : NULL;
	int len = directory_len(path);

	add_build_id_paths(&wanted, roots);
	if (link) {
		vec_push(&wanted.paths, xasprintf("%.*s%s", len, path, link));
		vec_push(&wanted.paths, xasprintf("%.*s.debug/%s", len, path, link));
		vec_push(&wanted.paths, xasprintf(DEBUG_DIRECTORY "%.*s%s", len, path, link));
	}
	if (path[0] == '/' && (link || id->len)) {
		add_customary_paths(&wanted, path);
		vec_push(&wanted.paths, xasprintf("%.*s.debug/%s", len, path, path + len));
		vec_push(&wanted.paths, xasprintf("%s.debug", path));
	}
	return search(&wanted, roots);
}

struct elf_file *debug_file_find_shared(const struct roots *roots, const struct build_id *id,
					const char *path)
{
	__cleanup(wanted_free) struct wanted wanted = { id };

	add_build_id_paths(&wanted, roots);
	vec_push(&wanted.paths, xstrdup(path));
	return search(&wanted, roots);
}

struct elf_file *debug_file_embedded(Elf *elf)
{
	__cleanup(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
	__cleanup(writer_free) struct writer image = {};
	Elf_Data *data = elf_getdata(elf_section_named(elf, ".gnu_debugdata", NULL), NULL);
	lzma_ret status;

	if (!data)
		return NULL;
	stream.next_in = data->d_buf;
	stream.avail_in = data->d_size;
	status = lzma_stream_decoder(&stream, EMBEDDED_MAX_BYTES, 0);
	while (status == LZMA_OK && image.len < EMBEDDED_MAX_BYTES) {
		stream.next_out = (u8 *)writer_reserve(&image, CHUNK_BYTES);
		stream.avail_out = CHUNK_BYTES;
		status = lzma_code(&stream, LZMA_FINISH);
		writer_commit(&image, (char *)stream.next_out);
	}
	return status == LZMA_STREAM_END ? elf_file_from_image(TAKE(image.buf), image.len) : NULL;
}
