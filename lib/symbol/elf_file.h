/* SPDX-License-Identifier: GPL-2.0-only */
/* An ELF file that anyone may corrupt, overwrite or truncate while it is open. */
#pragma once

#include <gelf.h>
#include <sys/stat.h>

#include "base/vec.h"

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

/* Whether what is read from it now would belong to something else than what was opened. */
bool elf_file_changed(struct elf_file *file);

/* Each returns NULL if there is no such section with contents, and else fills @header. */
Elf_Scn *elf_section_named(Elf *elf, const char *name, GElf_Shdr *header);
Elf_Scn *elf_section_of_type(Elf *elf, GElf_Word type, GElf_Shdr *header);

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

/* The file's .eh_frame, for dwarf_cfi_end() to free; or NULL. */
struct Dwarf_CFI_s *elf_open_cfi(Elf *elf);
