// SPDX-License-Identifier: GPL-2.0-only
#include "symbol/images.h"

#include <inttypes.h>

#include "base/guarded_file.h"
#include "symbol/elf_table.h"
#include "symbol/mapped_code.h"
#include "symbol/module_private.h"
#include "symbol/symbol.h"

struct search {
	const char *name;
	struct nearest *nearest; /* NULL, unless it only wants to be offered every name */
	GElf_Sym best;		 /* st_shndx is SHN_UNDEF until there is one */
	u64 rival;		 /* the address of another static one or overload, or 0 */
};

static bool is_listed(const image_vec *images, const struct module *module)
{
	vec_for_each(image, images)
		if (image->module == module)
			return true;
	return false;
}

static bool is_program(pid_t pid, const struct module *module)
{
	__autofree char *link = xasprintf("/proc/%d/exe", pid);
	__autofree char *path = guarded_realpath(link);

	return path && streq(path, module_path(module));
}

int images_list(struct spaces *spaces, pid_t pid, image_vec *images, struct error *err)
{
	__cleanup(mapped_code_free) mapped_code_vec mapped = {};
	int ret = mapped_code_list(pid, &mapped, err);
	size_t first = images->len;

	vec_for_each(code, &mapped) {
		const struct mapping *mapping = space_find(spaces_find(spaces, pid), code->start);
		struct image image;

		/* Any file may define what is sought. */
		if (mapping && module_stall(mapping->module))
			return error_system(err, -ETIMEDOUT, "cannot read %s: %s", code->path,
					    module_stall(mapping->module));
		if (!mapping || module_kind(mapping->module) != MODULE_FILE || !mapping->has_bias ||
		    is_listed(images, mapping->module))
			continue;
		image = (struct image){ mapping->module, mapping->bias };
		image.module->listed = true;
		vec_push(images, image);
		if (is_program(pid, image.module)) {
			*vec_last(images) = images->at[first];
			images->at[first] = image;
		}
	}
	return ret;
}

static bool is_global(const GElf_Sym *symbol)
{
	return symbol->st_shndx != SHN_UNDEF && GELF_ST_BIND(symbol->st_info) != STB_LOCAL;
}

static bool is_scoped(const char *name)
{
	return strstr(name, "::");
}

static void take_match(struct search *search, const GElf_Sym *symbol)
{
	/* Two global ones are versions of one thing, unless they are overloads. */
	if (is_global(&search->best) && !(is_global(symbol) && is_scoped(search->name)))
		return;
	if (is_global(symbol) > is_global(&search->best) || search->best.st_shndx == SHN_UNDEF)
		*search = (struct search){ .name = search->name, .best = *symbol };
	else if (symbol->st_value != search->best.st_value)
		search->rival = symbol->st_value;
}

/* Judges by @name, but keeps the file's own @spelling, which lasts. */
static void offer(struct nearest *nearest, const char *name, const char *spelling)
{
	nearest_offer(nearest, name);
	if (nearest->best == name)
		nearest->best = spelling;
}

static void scan_table(struct search *search, Elf *elf, GElf_Word type, u64 bias)
{
	struct elf_table table = elf_table_begin(elf, type);
	bool scoped = is_scoped(search->name);

	while (elf_table_next(&table)) {
		__autofree char *demangled = scoped ? demangle(table.name) : NULL;
		const char *name = demangled ?: table.name;
		const char *version = skip_prefix(name, search->name);
		GElf_Sym symbol = table.symbol;

		if (symbol.st_shndx == SHN_UNDEF || symbol.st_shndx == SHN_ABS)
			continue;
		symbol.st_value += bias;
		if (search->nearest)
			offer(search->nearest, name, table.name);
		else if (version && (!*version || *version == '@'))
			take_match(search, &symbol);
	}
}

static void scan_file(struct search *search, const struct image *image)
{
	Elf *elf = module_elf(image->module);

	scan_table(search, elf, SHT_DYNSYM, image->bias);
	scan_table(search, elf, SHT_SYMTAB, image->bias);
}

static void scan_images(struct search *search, const image_vec *images)
{
	vec_for_each(image, images) {
		scan_file(search, image);
		if (search->best.st_shndx == SHN_UNDEF)
			scan_table(search, module_debug_elf(image->module), SHT_SYMTAB,
				   image->bias);
		/* The program's own hides those of its libraries, even if it is static. */
		if (is_global(&search->best) ||
		    (image == images->at && search->best.st_shndx != SHN_UNDEF))
			return;
	}
}

int images_find_symbol(const image_vec *images, struct nearest *nearest, GElf_Sym *symbol,
		       struct error *err)
{
	struct search search = { nearest->word };

	scan_images(&search, images);
	*symbol = search.best;
	if (symbol->st_shndx == SHN_UNDEF) {
		search.nearest = nearest;
		scan_images(&search, images);
		return -ENOENT;
	}
	if (search.rival)
		return error_usage(err,
				   "several symbols are called %s, at 0x%" PRIx64 " and 0x%" PRIx64
				   "; give a mangled name, or -p and the address of one",
				   search.name, symbol->st_value, search.rival);
	if (GELF_ST_TYPE(symbol->st_info) == STT_TLS)
		return error_usage(err, "%s is thread-local; give the address of one thread's copy",
				   search.name);
	if (GELF_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
		return error_usage(
			err,
			"%s is an IFUNC, which only chooses among implementations; name one of those",
			search.name);
	return 0;
}
