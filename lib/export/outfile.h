/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A file that appears whole or not at all: it has no name until it is committed, so nothing is
 * left behind however kscope ends. A FIFO or a device is written directly.
 */
#pragma once

#include <kscope/base.h>

enum {
	OUTFILE_GZIP = 1,
	OUTFILE_KEEP_OLD = 2, /* an earlier file becomes PATH.old */
	OUTFILE_PRIVATE = 4,  /* mode 0600, whatever an earlier file had */
};

struct outfile {
	struct writer out; /* fill this, and flush now and then */

	char *path; /* as it was given */
	unsigned int flags;
	int fd;
	int error; /* of the first failed write */
	struct z_stream_s *gzip;
	struct writer *text;
	/* Where it will appear, with links followed. Without a name, it is written directly. */
	int dir_fd;
	char *name;
	dev_t device; /* of that directory, or of the FIFO or device */
	ino_t inode;
	bool published;
};

/* Fails if @path could not be written later. */
int outfile_open(const char *path, unsigned int flags, struct outfile **opened, struct error *err);
/* One that passes its bytes on to @text. */
struct outfile *outfile_for_text(struct writer *text);
void outfile_free(struct outfile *file);
DEFINE_CLEANUP(struct outfile *, outfile_free)

/* Whether @path exists, and is neither a regular file nor a directory. */
bool is_stream(const char *path);
bool outfile_same(const struct outfile *a, const struct outfile *b);
/* Whether it would take the place of the file that @fd is open on. */
bool outfile_replaces(const struct outfile *file, int fd);

/* The first NAME.N.SUFFIX after *@number that does not exist, for the caller to free. */
char *outfile_next_path(const struct outfile *file, unsigned int *number);

/* A nameless file on the same disk, or in /tmp if @file is a stream. NULL if none can be made. */
FILE *outfile_scratch(const struct outfile *file);

/* May wait for the reader of a FIFO, until wait_is_abandoned(). */
void outfile_flush(struct outfile *file);

static inline void outfile_flush_if_full(struct outfile *file)
{
	if (unlikely(file->out.len >= WRITER_BATCH_BYTES))
		outfile_flush(file);
}

/* In place of every flush: once the first has succeeded, the file has its name and grows in view. */
void outfile_publish(struct outfile *file);

/* Fails if a write has. */
int outfile_check(const struct outfile *file, struct error *err);

/* Puts the file in place and appends its path to @written; or adds a line to @err. */
int outfile_commit(struct outfile *file, string_vec *written, struct error *err);
