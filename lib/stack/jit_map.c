// SPDX-License-Identifier: GPL-2.0-only
#include "stack/jit_map.h"

#include <ctype.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "stack/digest.h"
#include "stack/ranges.h"
#include "target/proc.h"

#define MAX_FILE_BYTES (256 << 20)
#define MAX_LINES (2 << 20)
#define MAX_LINE_BYTES (64 << 10)
#define STAT_START_TIME_FIELD 22

struct jit_map {
	char *path;
	int directory; /* the process's /tmp if it has another root, or else AT_FDCWD */
	int fd;
	time_t process_start;

	off_t offset;  /* of the first byte not yet read */
	bool skipping; /* the rest of an overlong line */
	struct timespec modified;
	off_t size;
	u64 nr_reads;
	struct digest tail;
	struct ranges ranges; /* their values are offsets in `names` */
	struct writer names;
};

/* The last of the process's ids is the one that it knows itself by. */
static pid_t innermost_pid(pid_t pid)
{
	char status[4096], *at;

	proc_read(pid, "status", status, sizeof(status));
	at = strstr(status, "\nNStgid:");
	for (at = at ? at + strlen("\nNStgid:") : ""; *at == '\t';)
		pid = strtol(at, &at, 10);
	return pid;
}

/* By CLOCK_BOOTTIME. */
static u64 start_time_ns(pid_t pid, u64 otherwise_ns)
{
	char stat[1024];
	const char *at;

	proc_read(pid, "stat", stat, sizeof(stat));
	at = strrchr(stat, ')');
	for (int field = 2; at && field < STAT_START_TIME_FIELD; field++)
		at = strchr(at + 1, ' ');
	return at ? strtoull(at, NULL, 10) * (NSEC_PER_SEC / sysconf(_SC_CLK_TCK)) : otherwise_ns;
}

static void forget_lines(struct jit_map *map)
{
	ranges_free(&map->ranges);
	writer_free(&map->names);
	map->offset = 0;
	map->skipping = false;
}

static bool open_file(struct jit_map *map)
{
	const char *path = map->directory == AT_FDCWD ? map->path : strrchr(map->path, '/');
	__autoclose int fd = open_regular(map->directory, path);
	struct stat status;

	/* Nobody removes these files, so an old one is that of an earlier process with this id. */
	if (fd < 0 || fstat(fd, &status) < 0 || status.st_mtime + 1 < map->process_start)
		return false;
	close_fd(&map->fd);
	map->fd = TAKE_FD(fd);
	map->size = -1;
	forget_lines(map);
	return true;
}

struct jit_map *jit_map_new(struct roots *roots, pid_t pid, u64 run_start_ns)
{
	u64 boot_ns = clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME);
	struct jit_map *map = NEW(struct jit_map);
	int root = roots_remember(roots, pid);

	map->path = xasprintf("/tmp/perf-%d.map", innermost_pid(pid));
	map->process_start = (boot_ns + start_time_ns(pid, run_start_ns)) / NSEC_PER_SEC;
	/* The root would not do: what is mounted under it goes with the namespace's last process. */
	map->directory = root >= 0 ? open_in_root(root, "/tmp") : AT_FDCWD;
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
	close_fd(&map->directory);
	free(map->path);
	free(map);
}

const char *jit_map_path(const struct jit_map *map)
{
	return map->path;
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

/* "START SIZE NAME". */
static void add_line(struct jit_map *map, char *line)
{
	u64 start, size;
	size_t len;

	if (!take_hex(&line, &start) || !take_hex(&line, &size))
		return;
	line += strspn(line, " \t");
	len = strcspn(line, "\r");
	if (!len)
		return;
	ranges_add(&map->ranges, start, size, map->names.len);
	writer_bytes(&map->names, line, len);
	writer_char(&map->names, '\0');
}

static bool is_full(const struct jit_map *map)
{
	return map->offset >= MAX_FILE_BYTES || map->ranges.all.len >= MAX_LINES;
}

/* Returns how many bytes it used. A line without its newline is still being written. */
static size_t add_lines(struct jit_map *map, char *text, size_t len)
{
	char *line = text;

	for (char *end; (end = memchr(line, '\n', text + len - line)); line = end + 1) {
		*end = '\0';
		if (!map->skipping)
			add_line(map, line);
		map->skipping = false;
	}
	if (line > text || len < MAX_LINE_BYTES)
		return line - text;
	map->skipping = true;
	return len;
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
	__autofree char *chunk = xreallocarray(NULL, MAX_LINE_BYTES, 1);
	struct digest tail = read_tail(map);
	size_t used = 1;

	/* A JVM writes the whole file anew each time that it is asked to. */
	if (memcmp(&tail, &map->tail, sizeof(tail)))
		forget_lines(map);
	while (used && !is_full(map)) {
		ssize_t len = pread(map->fd, chunk, MAX_LINE_BYTES, map->offset);

		used = add_lines(map, chunk, MAX(len, 0));
		map->offset += used;
	}
	map->tail = read_tail(map);
}

u64 jit_map_refresh(struct jit_map *map)
{
	struct stat status;
	bool is_open = map->fd >= 0 && fstat(map->fd, &status) == 0;

	/* One that was removed still serves until another takes its place. */
	if ((!is_open || !status.st_nlink) && open_file(map))
		is_open = fstat(map->fd, &status) == 0;
	if (!is_open || (status.st_size == map->size &&
			 !memcmp(&status.st_mtim, &map->modified, sizeof(map->modified))))
		return map->nr_reads;
	map->size = status.st_size;
	map->modified = status.st_mtim;
	read_lines(map);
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

	if (!range || !first)
		return false;
	*symbol = (struct symbol){ map->names.buf + range->value, range->start, .verbatim = true };
	symbol->doubtful = !streq(symbol->name, map->names.buf + first->value);
	return true;
}

const char *jit_map_lack(const struct jit_map *map)
{
	if (is_full(map))
		return "too long; only its start was read";
	if (map->ranges.all.len)
		return NULL;
	return "no names for generated code; have the runtime write them (node --perf-basic-prof, java -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit, python -X perf, DOTNET_PerfMapEnabled=1)";
}

size_t jit_map_bytes(const struct jit_map *map)
{
	return ranges_bytes(&map->ranges) + map->names.cap;
}
