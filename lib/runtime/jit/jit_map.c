// SPDX-License-Identifier: GPL-2.0-only
#include "runtime/jit/jit_map.h"

#include <ctype.h>
#include <sys/stat.h>

#include <kscope/files.h>
#include "base/errand.h"
#include "base/digest.h"
#include "runtime/jit/jit_file.h"
#include "symbol/ranges.h"

#define MAX_FILE_BYTES (256 << 20)
#define MAX_LINES (2 << 20)
#define MAX_LINE_BYTES (64 << 10)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
/* A buffered writer flushes multiples of this, wherever its line has got to. */
#define BLOCK_BYTES 1024

struct jit_map {
	struct jit_file file;
	int fd;

	off_t offset;  /* of the first byte not yet read */
	bool skipping; /* the rest of an overlong line */
	struct timespec modified;
	off_t size;
	u64 nr_reads;
	struct digest tail;
	struct ranges ranges; /* their values are offsets in `names` */
	struct writer names;
	/* The line at `offset`, which has no end and may yet grow. Its name follows the others. */
	struct range last;
};

static void forget_lines(struct jit_map *map)
{
	ranges_free(&map->ranges);
	writer_free(&map->names);
	map->last = (struct range){};
	map->offset = 0;
	map->skipping = false;
}

static bool open_file(struct jit_map *map)
{
	int fd = jit_file_open(&map->file);

	if (fd < 0)
		return false;
	close_fd(&map->fd);
	map->fd = fd;
	map->size = -1;
	forget_lines(map);
	return true;
}

struct jit_map *jit_map_new(struct roots *roots, pid_t pid, u64 run_start_ns)
{
	struct jit_map *map = NEW(struct jit_map);

	jit_file_init(&map->file, roots, pid, run_start_ns);
	map->fd = -1;
	open_file(map);
	return map;
}

void jit_map_free(struct jit_map *map)
{
	if (!map)
		return;
	forget_lines(map);
	close_fd(&map->fd);
	jit_file_free(&map->file);
	free(map);
}

const char *jit_map_path(const struct jit_map *map)
{
	return map->file.path;
}

void jit_map_study_process(struct jit_map *map)
{
	jit_file_inspect_process(&map->file);
	if (map->fd < 0)
		open_file(map);
}

static bool take_hex(char **text, u64 *value)
{
	*text += strspn(*text, " \t");
	if (!isxdigit((u8)(*text)[0]))
		return false;
	errno = 0;
	*value = strtoull(*text, text, 16);
	return !errno && isblank((u8)(*text)[0]);
}

static size_t trimmed_len(const char *text)
{
	size_t len = strlen(text);

	while (isblank((u8)text[len - 1]))
		len--;
	return len;
}

/* "START SIZE NAME". The name is appended to `names`. The range is empty if the line is bad. */
static struct range parse_line(struct jit_map *map, char *line, const char *suffix)
{
	struct range range = { .value = map->names.len };
	u64 size;

	if (skip_prefix(line, BYTE_ORDER_MARK))
		line += strlen(BYTE_ORDER_MARK);
	if (!take_hex(&line, &range.start) || !take_hex(&line, &size))
		return range;
	line += strspn(line, " \t");
	if (!*line)
		return range;
	range.end = range.start + size;
	writer_bytes(&map->names, line, trimmed_len(line));
	writer_bytes(&map->names, suffix, strlen(suffix) + 1);
	return range;
}

static void add_line(struct jit_map *map, char *line)
{
	struct range range = parse_line(map, line, "");

	if (range.end > range.start)
		ranges_add(&map->ranges, range.start, range.end - range.start, range.value);
}

static bool is_full(const struct jit_map *map)
{
	return map->offset >= MAX_FILE_BYTES || map->ranges.all.len >= MAX_LINES;
}

/* Returns how many bytes it used. @text has room for one more. */
static size_t add_lines(struct jit_map *map, char *text, size_t len)
{
	char *line = text;

	for (char *end = text; end < text + len; end++) {
		if (*end != '\n' && *end != '\r')
			continue;
		*end = '\0';
		if (!map->skipping)
			add_line(map, line);
		map->skipping = false;
		line = end + 1;
	}
	if (line > text)
		return line - text;
	if (len == MAX_LINE_BYTES) {
		map->skipping = true;
		return len;
	}
	text[len] = '\0';
	if (!map->skipping)
		map->last = parse_line(map, text, (map->offset + len) % BLOCK_BYTES ? "" : "...");
	return 0;
}

/* Of the bytes just before `offset`. */
static struct digest read_tail(const struct jit_map *map)
{
	struct digest digest = {};
	char bytes[256];
	size_t size = MIN(map->offset, (off_t)sizeof(bytes));
	ssize_t len = pread(map->fd, bytes, size, map->offset - size);

	digest_bytes(&digest, bytes, MAX(len, 0));
	return digest;
}

static void read_lines(struct jit_map *map)
{
	__autofree char *chunk = xreallocarray(NULL, MAX_LINE_BYTES + 1, 1);
	struct digest tail = read_tail(map);
	size_t used = 1;

	/* A JVM writes the whole file anew each time that it is asked to. */
	if (memcmp(&tail, &map->tail, sizeof(tail)))
		forget_lines(map);
	if (map->last.end)
		map->names.len = map->last.value;
	map->last = (struct range){};
	while (used && !is_full(map)) {
		ssize_t len = pread(map->fd, chunk, MAX_LINE_BYTES, map->offset);

		used = add_lines(map, chunk, MAX(len, 0));
		map->offset += used;
	}
	map->tail = read_tail(map);
}

u64 jit_map_refresh(struct jit_map *map)
{
	u64 timeouts = errand_timeouts();
	struct stat status;
	bool is_open = map->fd >= 0 && fstat(map->fd, &status) == 0;

	/* A deleted file is still used until another replaces it. */
	if ((!is_open || !status.st_nlink) && open_file(map))
		is_open = fstat(map->fd, &status) == 0;
	if (!is_open || (status.st_size == map->size &&
			 !memcmp(&status.st_mtim, &map->modified, sizeof(map->modified))))
		return map->nr_reads;
	/* What has been read is still used while the filesystem is stalled. */
	map->size = -1;
	if (pread(map->fd, &(char){ 0 }, 1, 0) < 0)
		return map->nr_reads;
	read_lines(map);
	if (errand_timeouts() == timeouts)
		map->size = status.st_size;
	map->modified = status.st_mtim;
	return ++map->nr_reads;
}

static bool is_later(const struct range *a, const struct range *b)
{
	return a->value > b->value;
}

static bool is_earlier(const struct range *a, const struct range *b)
{
	return a->value < b->value;
}

bool jit_map_find(struct jit_map *map, u64 address, struct symbol *symbol)
{
	const struct range *range = ranges_find(&map->ranges, address, is_later);
	const struct range *first = ranges_find(&map->ranges, address, is_earlier);

	if (map->last.start <= address && address < map->last.end)
		range = &map->last;
	if (!range)
		return false;
	*symbol = (struct symbol){ map->names.buf + range->value, range->start, .verbatim = true };
	symbol->doubtful = first && !map->file.is_current &&
			   !streq(symbol->name, map->names.buf + first->value);
	return true;
}

bool jit_map_is_current(struct jit_map *map)
{
	if (!map->file.inspected)
		jit_map_study_process(map);
	return map->file.is_current;
}

u64 jit_map_version(struct jit_map *map, u64 address)
{
	const struct range *range =
		map->file.is_current ? ranges_find(&map->ranges, address, is_later) : NULL;

	return range ? range->value + 1 : 0;
}

const char *jit_map_lack(const struct jit_map *map)
{
	if (guarded_timed_out(map->fd) && map->size < 0)
		return STALLED_FILESYSTEM;
	if (is_full(map))
		return "too long; only its start was read";
	if (!map->names.len && map->fd >= 0 && map->size > 0)
		return "no line of it is START SIZE NAME, in UTF-8 with the numbers in hex";
	return jit_file_advice(&map->file, map->names.len);
}

size_t jit_map_bytes(const struct jit_map *map)
{
	return ranges_bytes(&map->ranges) + map->names.cap;
}
