/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The reader of ELF files; elf_table.h has their symbols, and debug_file.h what was stripped from them.
 * Anyone may corrupt, overwrite or truncate a file while it is open, so it is read and never mapped.
 * Every function that takes an Elf treats NULL as a file with nothing in it.
 */
#pragma once

#include <fcntl.h>
#include <gelf.h>
#include <sys/stat.h>

#include <kscope/base.h>

struct build_id {
	u8 len; /* 0 if there is none */
	u8 bytes[63];
};

struct elf_file {
	Elf *elf; /* NULL if it is not ELF, which libelf's functions take as an error */
	int fd;
	void *image; /* instead of `fd` */
	struct stat status;
	struct build_id build_id;
	VEC(GElf_Phdr) segments; /* PT_LOAD */
};

/* Takes @fd. NULL if that is negative. */
struct elf_file *elf_file_open(int fd);
/* Takes @image, which came from malloc(). */
struct elf_file *elf_file_from_image(void *image, size_t size);
void elf_file_free(struct elf_file *file);
DEFINE_CLEANUP(struct elf_file *, elf_file_free)

/* libelf keeps all that it has read. What it reads through this is freed by elf_end(). */
Elf *elf_file_begin_again(const struct elf_file *file);
DEFINE_CLEANUP(Elf *, elf_end)

/* Its present path, or "". The caller frees it. */
char *elf_file_path(const struct elf_file *file);

/* Whether what is read from it now would belong to something else than what was opened. */
bool elf_file_changed(struct elf_file *file);

/* Returns how many bytes it read, which is fewer where the file ends. */
size_t elf_read_offset(const struct elf_file *file, u64 offset, void *bytes, size_t len);
/* Where the file has what it loads at a link-time @address. @offset may be NULL. */
bool elf_file_offset(const struct elf_file *file, u64 address, u64 *offset);
/* Each is all zeroes if there is none. */
GElf_Ehdr elf_header(Elf *elf);
GElf_Phdr elf_segment_of_type(Elf *elf, GElf_Word type);

/* Each returns NULL if there is no such section with contents. Else it fills @header, if given. */
Elf_Scn *elf_section_named(Elf *elf, const char *name, GElf_Shdr *header);
Elf_Scn *elf_section_of_type(Elf *elf, GElf_Word type, GElf_Shdr *header);

static inline bool elf_has_symtab(Elf *elf)
{
	return elf_section_of_type(elf, SHT_SYMTAB, NULL);
}

static inline bool elf_is_64_bit(Elf *elf)
{
	return gelf_getclass(elf) == ELFCLASS64;
}

bool elf_is_go(Elf *elf);

/* A walk through notes that are aligned to 4 bytes. */
struct elf_notes {
	const char *rest;
	size_t rest_len;

	/* After each step: */
	const char *body;
	size_t len;
};

struct elf_notes elf_notes_begin(Elf *elf, const char *section);
/* Steps to the next note of that @owner and @type. */
bool elf_notes_next(struct elf_notes *notes, const char *owner, GElf_Word type);

/* Leaves @id empty if @len does not fit. */
void build_id_set(struct build_id *id, const void *bytes, ssize_t len);

#define BUILD_ID_PATH_BYTES 128
/* Spells @id as "xx/rest", as in a .build-id directory. Returns @text. */
const char *build_id_path(const struct build_id *id, char text[BUILD_ID_PATH_BYTES]);

static inline bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
	return a->len == b->len && !memcmp(a->bytes, b->bytes, a->len);
}

static inline bool same_inode(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}
