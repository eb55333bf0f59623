// SPDX-License-Identifier: GPL-2.0-only
/*
 * stalling_mount DIRECTORY MOUNTPOINT: shows the files of DIRECTORY through FUSE, with nothing cached
 * but pages. A line on stdin makes it take requests and answer none, which not even SIGKILL gets a
 * caller out of; the next makes it answer again. It says which it does on stdout.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define MAX_HELD 1024
#define MAX_FILES 64
#define MAX_READ (128 << 10)

struct request {
	struct fuse_in_header head;
	union {
		char name[FUSE_MIN_READ_BUFFER];
		struct fuse_read_in read;
	};
};

static int device, nr_nodes = FUSE_ROOT_ID + 1, nodes[MAX_FILES];
static struct request held[MAX_HELD + 1];

static void reply(const struct request *request, int error, void *bytes, size_t len)
{
	struct fuse_out_header head = { sizeof(head) + len, -error, request->head.unique };

	if (writev(device, (struct iovec[]){ { &head, sizeof(head) }, { bytes, len } }, 2) < 0 &&
	    errno != ENOENT)
		exit(1);
}

static struct fuse_attr attributes(int node)
{
	struct stat status;

	fstat(nodes[node], &status);
	return (struct fuse_attr){ .ino = status.st_ino,
				   .size = status.st_size,
				   .mtime = status.st_mtime,
				   .mode = status.st_mode,
				   .nlink = 1 };
}

static void look_up(const struct request *request)
{
	struct fuse_entry_out entry = { FUSE_ROOT_ID };

	nodes[nr_nodes] = openat(nodes[FUSE_ROOT_ID], request->name, O_RDONLY);
	if (nodes[nr_nodes] < 0)
		return reply(request, ENOENT, NULL, 0);
	entry.attr = attributes(nr_nodes);
	while (attributes(entry.nodeid).ino != entry.attr.ino)
		entry.nodeid++;
	if ((int)entry.nodeid < nr_nodes)
		close(nodes[nr_nodes]);
	else if (++nr_nodes == MAX_FILES)
		exit(1);
	reply(request, 0, &entry, sizeof(entry));
}

static void answer(const struct request *request)
{
	static char bytes[MAX_READ];
	int node = request->head.nodeid;

	switch (request->head.opcode) {
	case FUSE_INIT:
		return reply(request, 0, &(struct fuse_init_out){ 7, 31, .max_write = 4096 },
			     sizeof(struct fuse_init_out));
	case FUSE_LOOKUP:
		return look_up(request);
	case FUSE_GETATTR:
		return reply(request, 0, &(struct fuse_attr_out){ .attr = attributes(node) },
			     sizeof(struct fuse_attr_out));
	case FUSE_OPEN:
		return reply(request, 0, &(struct fuse_open_out){ .open_flags = FOPEN_KEEP_CACHE },
			     sizeof(struct fuse_open_out));
	case FUSE_READ:
		return reply(request, 0, bytes,
			     pread(nodes[node], bytes, request->read.size, request->read.offset));
	case FUSE_STATFS:
		return reply(request, 0, &(struct fuse_statfs_out){ .st.namelen = 255 },
			     sizeof(struct fuse_statfs_out));
	case FUSE_FLUSH:
	case FUSE_RELEASE:
		return reply(request, 0, NULL, 0);
	case FUSE_FORGET:
	case FUSE_BATCH_FORGET:
	case FUSE_INTERRUPT:
		return;
	default:
		return reply(request, ENOSYS, NULL, 0);
	}
}

int main(int argc, char **argv)
{
	bool stalled = false;
	size_t nr_held = 0;
	char text[128];

	if (argc != 3)
		return 2;
	device = open("/dev/fuse", O_RDWR);
	nodes[FUSE_ROOT_ID] = open(argv[1], O_RDONLY);
	snprintf(text, sizeof(text), "fd=%d,rootmode=40000,user_id=0,group_id=0,max_read=%d",
		 device, MAX_READ);
	if (mount("stalling", argv[2], "fuse", MS_RDONLY, text)) {
		perror("mount");
		return 1;
	}
	setlinebuf(stdout);
	puts("answering");
	for (;;) {
		struct pollfd ready[] = { { STDIN_FILENO, POLLIN }, { device, POLLIN } };

		poll(ready, 2, -1);
		if (ready[0].revents) {
			if (read(STDIN_FILENO, text, sizeof(text)) <= 0)
				return 0;
			stalled = !stalled;
			puts(stalled ? "stalled" : "answering");
		} else if (read(device, &held[nr_held], sizeof(*held)) > 0) {
			if (++nr_held > MAX_HELD)
				return 1;
		} else if (errno == ENODEV) {
			return 0;
		}
		while (!stalled && nr_held)
			answer(&held[--nr_held]);
	}
}
