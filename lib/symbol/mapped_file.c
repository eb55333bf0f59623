// SPDX-License-Identifier: GPL-2.0-only
#include "symbol/mapped_file.h"

#include <inttypes.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>

#include <kscope/files.h>
#include "base/errand.h"
#include "target/proc.h"

#define VDSO_MAX_BYTES (1 << 20)
/* How far off the wall time of an event may be. */
#define CLOCK_ERROR_NS (50 * NSEC_PER_USEC)

struct search {
	const struct mmap_event *event;
	struct elf_file *found;
	int error; /* the most informative so far */
};

/* On these, stat() gives the device of a layer or subvolume, and a mapping that of the whole. */
static bool has_several_devices(int fd)
{
	s64 type = guarded_filesystem(fd);

	return type == OVERLAYFS_SUPER_MAGIC || type == BTRFS_SUPER_MAGIC;
}

/* A file that replaces a deleted one often gets its inode number, but not its generation. */
static bool same_generation(int fd, u64 wanted)
{
	long generation = 0;

	return !wanted || ioctl(fd, FS_IOC_GETVERSION, &generation) < 0 ||
	       (u32)generation == (u32)wanted;
}

bool is_mapped_inode(const struct elf_file *file, const struct mmap_event *event)
{
	return file->status.st_ino == event->inode &&
	       (file->status.st_dev == event->device || has_several_devices(file->fd)) &&
	       same_generation(file->fd, event->inode_generation);
}

static bool is_mapped_file(const struct elf_file *file, const struct mmap_event *event)
{
	struct build_id wanted;

	build_id_set(&wanted, event->build_id, event->build_id_len);
	return wanted.len ? build_id_equal(&wanted, &file->build_id) : is_mapped_inode(file, event);
}

/*
 * Without a build id, only its times show that a file was overwritten in place before kscope got to
 * it; and cp -p sets mtime back. A link in /proc leads to what is mapped now, whatever its times.
 */
static bool changed_since_mapped(const struct elf_file *file, const struct mmap_event *event,
				 const char *path)
{
	u64 changed_ns = file->status.st_ctim.tv_sec * NSEC_PER_SEC + file->status.st_ctim.tv_nsec;

	return event->wall_time_ns && !event->build_id_len && !skip_prefix(path, "/proc/") &&
	       changed_ns > event->wall_time_ns + CLOCK_ERROR_NS &&
	       changed_ns <= clock_ns(CLOCK_REALTIME);
}

static bool try_path(struct search *search, int root, const char *path)
{
	u64 timeouts = errand_timeouts();
	int fd = open_regular(root, path);
	__cleanup(elf_file_freep) struct elf_file *file = elf_file_open(fd);

	if (errand_timeouts() != timeouts)
		search->error = -ETIMEDOUT;
	else if (fd == -EACCES && search->error != -ETIMEDOUT)
		search->error = fd;
	if (search->error == -ETIMEDOUT && file && !file->elf)
		return false;
	if (file && is_mapped_file(file, search->event) &&
	    !changed_since_mapped(file, search->event, path))
		search->found = TAKE(file);
	return search->found;
}

static bool try_everywhere(struct search *search, struct roots *roots, const char *path)
{
	const struct mmap_event *event = search->event;
	int root = roots_remember(roots, event->pid);
	char link[80];

	snprintf(link, sizeof(link), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, event->pid,
		 event->start, event->start + event->size);
	/* The path is mostly right, and cached. The link waits for the process's mmap lock. */
	if ((root >= 0 || root == AT_FDCWD) && streq(path, event->path) &&
	    try_path(search, root, path))
		return true;
	if ((root != -ENOENT && try_path(search, AT_FDCWD, link)) ||
	    (root >= 0 && try_path(search, root, path)) || try_path(search, AT_FDCWD, path))
		return true;
	/* map_files takes privilege. This link to a deleted program does not. */
	snprintf(link, sizeof(link), "/proc/%d/exe", event->pid);
	if (root != -ENOENT && try_path(search, AT_FDCWD, link))
		return true;
	for (size_t i = roots->others.len; i--;)
		if (try_path(search, roots->others.at[i].fd, path))
			return true;
	return false;
}

int mapped_file_open(struct roots *roots, const struct mmap_event *event, const char *path,
		     struct elf_file **file)
{
	struct search search = { event, .error = -ENOENT };

	if (!try_everywhere(&search, roots, path))
		return search.error;
	*file = search.found;
	return 0;
}

struct elf_file *own_vdso_open(void)
{
	const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);
	size_t size;

	if (!header)
		return NULL;
	size = header->e_shoff + header->e_shnum * header->e_shentsize;
	return elf_file_from_image(memcpy(xcalloc(size, 1), header, size), size);
}

struct elf_file *mapped_vdso_open(const struct mmap_event *event)
{
	__cleanup(elf_file_freep) struct elf_file *file = NULL;
	size_t size = MIN(event->size, VDSO_MAX_BYTES);
	__autofree void *image = NULL;

	if (!is_compat_vdso(event))
		return own_vdso_open();
	image = xcalloc(size, 1);
	if (proc_read_memory(event->pid, event->start, image, size) != (ssize_t)size)
		return NULL;
	file = elf_file_from_image(TAKE(image), size);
	return file->elf ? TAKE(file) : NULL;
}
