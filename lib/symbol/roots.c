// SPDX-License-Identifier: GPL-2.0-only
#include "symbol/roots.h"

#include <linux/magic.h>

#include <kscope/files.h>
#include "symbol/downloads.h"

/* Each mount namespace has mounts of its own, so this tells namespaces apart as well as chroots. */
static int identify(int directory, const char *path, struct root *root)
{
	struct statx status;

	if (statx(directory, path, AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID,
		  &status) < 0)
		return -errno;
	root->mount_id = status.stx_mnt_id;
	root->inode = status.stx_ino;
	return 0;
}

static bool same_root(const struct root *a, const struct root *b)
{
	return a->mount_id == b->mount_id && a->inode == b->inode;
}

void roots_init(struct roots *roots)
{
	*roots = (struct roots){ .own.fd = AT_FDCWD, .downloads = downloads_new() };
	identify(AT_FDCWD, "/", &roots->own);
}

void roots_free(struct roots *roots)
{
	vec_for_each(root, &roots->others)
		close(root->fd);
	vec_free(&roots->others);
	downloads_free(roots->downloads);
}

static void forget(struct roots *roots, struct root *root)
{
	close(root->fd);
	memmove(root, root + 1, (vec_last(&roots->others) - root) * sizeof(*root));
	roots->others.len--;
}

int roots_remember(struct roots *roots, pid_t pid)
{
	struct root root = {};
	__autoclose int fd = -1;
	char path[32];

	if (roots->offline)
		return -ENOENT;
	snprintf(path, sizeof(path), "/proc/%d/root", pid);
	fd = open(path, O_PATH | O_CLOEXEC);
	if (fd < 0 || identify(fd, "", &root) < 0)
		return -errno;
	if (same_root(&root, &roots->own))
		return AT_FDCWD;

	vec_for_each(known, &roots->others)
		if (same_root(known, &root))
			forget(roots, known);
	if (roots->others.len == MAX_ROOTS)
		forget(roots, roots->others.at);
	root.fd = TAKE_FD(fd);
	vec_push(&roots->others, root);
	return root.fd;
}

int open_recorded_path(int root, const char *path)
{
	__autoclose int handle = skip_prefix(path, "/proc/") ? -ENOENT : open_in_root(root, path);
	char link[32];

	if (handle < 0)
		return handle;
	switch (guarded_filesystem(handle)) {
	case PROC_SUPER_MAGIC:
	case SYSFS_MAGIC:
	case TRACEFS_MAGIC:
	case DEBUGFS_MAGIC:
	case SECURITYFS_MAGIC:
	case CGROUP_SUPER_MAGIC:
	case CGROUP2_SUPER_MAGIC:
	case BPF_FS_MAGIC:
		return -ENOENT;
	case -ETIMEDOUT:
		return -ETIMEDOUT;
	default:
		snprintf(link, sizeof(link), "/proc/self/fd/%d", handle);
		return open_regular(AT_FDCWD, link);
	}
}
