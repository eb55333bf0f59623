// SPDX-License-Identifier: GPL-2.0-only
#include "symbol/elf_file.h"

#include <elfutils/libdwelf.h>
#include <limits.h>

#include <kscope/probes.h>

void build_id_set(struct build_id *id, const void *bytes, ssize_t len)
{
	*id = (struct build_id){};
	if (len <= 0 || (size_t)len > sizeof(id->bytes))
		return;
	id->len = len;
	memcpy(id->bytes, bytes, len);
}

const char *build_id_path(const struct build_id *id, char text[BUILD_ID_PATH_BYTES])
{
	char *at = text;

	*at = '\0';
	for (size_t i = 0; i < id->len; i++)
		at += sprintf(at, i ? "%02x" : "%02x/", id->bytes[i]);
	return text;
}

static void read_build_id(Elf *elf, struct build_id *id)
{
	const void *bytes = NULL;
	ssize_t len = elf_kind(elf) == ELF_K_ELF ? dwelf_elf_gnu_build_id(elf, &bytes) : 0;

	build_id_set(id, bytes, len);
}

static struct elf_file *identify(struct elf_file *file)
{
	GElf_Phdr segment;

	if (elf_kind(file->elf) != ELF_K_ELF)
		elf_end(TAKE(file->elf));
	read_build_id(file->elf, &file->build_id);
	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD)
			vec_push(&file->segments, segment);
	return file;
}

struct elf_file *elf_file_open(int fd)
{
	struct elf_file *file;

	if (fd < 0)
		return NULL;
	file = NEW(struct elf_file);
	file->fd = fd;
	fstat(fd, &file->status);
	elf_version(EV_CURRENT);
	/* Not mapped: touching a page that a truncation took away raises SIGBUS. */
	file->elf = elf_begin(fd, ELF_C_READ, NULL);
	return identify(file);
}

struct elf_file *elf_file_from_image(void *image, size_t size)
{
	struct elf_file *file = NEW(struct elf_file);

	file->fd = -1;
	file->image = image;
	elf_version(EV_CURRENT);
	file->elf = elf_memory(image, size);
	return identify(file);
}

void elf_file_free(struct elf_file *file)
{
	if (!file)
		return;
	elf_end(file->elf);
	close_fd(&file->fd);
	vec_free(&file->segments);
	free(file->image);
	free(file);
}

Elf *elf_file_begin_again(const struct elf_file *file)
{
	size_t size = 0;

	if (!file->image)
		return elf_begin(file->fd, ELF_C_READ, NULL);
	elf_rawfile(file->elf, &size);
	return elf_memory(file->image, size);
}

char *elf_file_path(const struct elf_file *file)
{
	__autofree char *link = xasprintf("/proc/self/fd/%d", file->fd);
	char path[PATH_MAX];
	ssize_t len = readlink(link, path, sizeof(path));

	return xstrndup(len > 0 ? path : "", MAX(len, 0));
}

/* This is asked for each mapping and each read, and the guarded fstat() takes two system calls. */
static bool is_untouched(const struct elf_file *file)
{
	struct statx now;

	return !statx(file->fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_SIZE | STATX_MTIME,
		      &now) &&
	       now.stx_size == (u64)file->status.st_size &&
	       now.stx_mtime.tv_sec == file->status.st_mtim.tv_sec &&
	       now.stx_mtime.tv_nsec == file->status.st_mtim.tv_nsec;
}

bool elf_file_changed(struct elf_file *file)
{
	__cleanup(elf_endp) Elf *again = NULL;
	struct build_id id;
	struct stat now;

	if (file->image || is_untouched(file))
		return false;
	if (fstat(file->fd, &now) < 0 || now.st_size != file->status.st_size)
		return true;
	if (!memcmp(&now.st_mtim, &file->status.st_mtim, sizeof(now.st_mtim)))
		return false;

	/* It may only have been touched, or overwritten with a copy of itself. */
	again = elf_file_begin_again(file);
	read_build_id(again, &id);
	if (!id.len || !build_id_equal(&id, &file->build_id))
		return true;
	file->status = now;
	return false;
}

size_t elf_read_offset(const struct elf_file *file, u64 offset, void *bytes, size_t len)
{
	size_t size = 0;
	ssize_t got;

	if (!file->image) {
		got = pread(file->fd, bytes, len, offset);
		return MAX(got, 0);
	}
	elf_rawfile(file->elf, &size);
	if (offset >= size)
		return 0;
	len = MIN(len, size - offset);
	memcpy(bytes, (const char *)file->image + offset, len);
	return len;
}

/* The segment with all of @flags that has the contents of @address, or NULL. */
static const GElf_Phdr *locate(const struct elf_file *file, u64 address, GElf_Word flags,
			       u64 *offset)
{
	vec_for_each(segment, &file->segments) {
		if ((segment->p_flags & flags) != flags ||
		    address - segment->p_vaddr >= segment->p_filesz)
			continue;
		if (offset)
			*offset = address - segment->p_vaddr + segment->p_offset;
		return segment;
	}
	return NULL;
}

size_t elf_read_address(const struct elf_file *file, u64 address, void *bytes, size_t len)
{
	u64 offset;
	const GElf_Phdr *segment = locate(file, address, 0, &offset);

	if (!segment)
		return 0;
	return elf_read_offset(file, offset, bytes,
			       MIN(len, segment->p_filesz - (address - segment->p_vaddr)));
}

bool elf_file_offset(const struct elf_file *file, u64 address, u64 *offset)
{
	return locate(file, address, 0, offset);
}

bool elf_code_offset(const struct elf_file *file, u64 address, u64 *offset)
{
	return locate(file, address, PF_X, offset);
}

GElf_Ehdr elf_header(Elf *elf)
{
	GElf_Ehdr header;

	return gelf_getehdr(elf, &header) ? header : (GElf_Ehdr){};
}

GElf_Phdr elf_segment_of_type(Elf *elf, GElf_Word type)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == type)
			return segment;
	return (GElf_Phdr){};
}

Elf_Scn *elf_section_named(Elf *elf, const char *name, GElf_Shdr *header)
{
	GElf_Shdr unwanted;
	size_t names;

	header = header ?: &unwanted;
	if (elf_getshdrstrndx(elf, &names))
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, header) && header->sh_type != SHT_NOBITS &&
		    streq(elf_strptr(elf, names, header->sh_name) ?: "", name))
			return section;
	return NULL;
}

Elf_Scn *elf_section_of_type(Elf *elf, GElf_Word type, GElf_Shdr *header)
{
	GElf_Shdr unwanted;

	header = header ?: &unwanted;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, header) && header->sh_type == type)
			return section;
	return NULL;
}

/* The first section is missing before Go 1.13, and the second with -ldflags=-buildid=. */
bool elf_is_go(Elf *elf)
{
	return elf_section_named(elf, ".go.buildinfo", NULL) ||
	       elf_section_named(elf, ".note.go.buildid", NULL);
}

struct elf_notes elf_notes_begin(Elf *elf, const char *section)
{
	const Elf_Data *data = elf_getdata(elf_section_named(elf, section, NULL), NULL);

	return data && data->d_buf ? (struct elf_notes){ data->d_buf, data->d_size } :
				     (struct elf_notes){};
}

bool elf_notes_next(struct elf_notes *notes, const char *owner, GElf_Word type)
{
	GElf_Nhdr header;

	while (notes->rest_len >= sizeof(header)) {
		const char *note = notes->rest;
		size_t body, next;

		memcpy(&header, note, sizeof(header));
		body = sizeof(header) + roundup((size_t)header.n_namesz, 4);
		if (body + header.n_descsz > notes->rest_len)
			break;
		next = MIN(body + roundup((size_t)header.n_descsz, 4), notes->rest_len);
		*notes = (struct elf_notes){ note + next, notes->rest_len - next, note + body,
					     header.n_descsz };
		if (header.n_type == type && header.n_namesz == strlen(owner) + 1 &&
		    !memcmp(note + sizeof(header), owner, header.n_namesz))
			return true;
	}
	return false;
}
