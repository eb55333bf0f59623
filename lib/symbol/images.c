// SPDX-License-Identifier: GPL-2.0-only
#include "symbol/images.h"

#include <inttypes.h>

#include <kscope/files.h>
#include "stack/spaces.h"
#include "symbol/elf_table.h"
#include "symbol/mapped_code.h"
#include "symbol/module.h"
#include "symbol/module_private.h"
#include "symbol/symbol.h"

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

static bool is_scoped(const char *name)
{
	return strstr(name, "::");
}

static void search_table(Elf *elf, GElf_Word type, const char *name, u64 bias, elf_match_vec *found)
{
	size_t before = found->len;

	elf_find_symbols(elf, type, name, is_scoped(name), found);
	for (size_t i = before; i < found->len; i++)
		found->at[i].symbol.st_value += bias;
	vec_keep_if(match, found, elf_symbol_is_placed(&match->symbol));
}

static void search_images(const image_vec *images, const char *name, elf_match_vec *found)
{
	vec_for_each(image, images) {
		search_table(module_elf(image->module), SHT_DYNSYM, name, image->bias, found);
		search_table(module_elf(image->module), SHT_SYMTAB, name, image->bias, found);
		if (!found->len)
			search_table(module_debug_elf(image->module), SHT_SYMTAB, name, image->bias,
				     found);
		elf_matches_keep_best(found);
		/* The program's own hides those of its libraries, even if it is static. */
		if (found->len && (found->at[0].rank > RANK_LOCAL || image == images->at))
			return;
	}
}

static void offer_names(Elf *elf, GElf_Word type, struct nearest *nearest)
{
	struct elf_table table = elf_table_begin(elf, type);
	bool scoped = is_scoped(nearest->word);

	while (elf_table_next(&table)) {
		__autofree char *demangled = scoped ? demangle(table.name) : NULL;

		if (!elf_symbol_is_placed(&table.symbol))
			continue;
		nearest_offer(nearest, demangled ?: table.name);
		/* Only the file's own spelling outlives this step. */
		if (demangled && nearest->best == demangled)
			nearest->best = table.name;
	}
}

int images_find_symbol(const image_vec *images, struct nearest *nearest, GElf_Sym *symbol,
		       struct error *err)
{
	const char *name = nearest->word;
	__autovec elf_match_vec found = {};

	search_images(images, name, &found);
	if (!found.len) {
		vec_for_each(image, images) {
			offer_names(module_elf(image->module), SHT_DYNSYM, nearest);
			offer_names(module_elf(image->module), SHT_SYMTAB, nearest);
			offer_names(module_debug_elf(image->module), SHT_SYMTAB, nearest);
		}
		return -ENOENT;
	}
	*symbol = found.at[0].symbol;
	/* Two global ones are versions of one thing, unless they are overloads. */
	if (found.len > 1 && (found.at[0].rank == RANK_LOCAL || is_scoped(name)))
		return error_usage(err,
				   "several symbols are called %s, at 0x%" PRIx64 " and 0x%" PRIx64
				   "; give a mangled name, or -p and the address of one",
				   name, symbol->st_value, found.at[1].symbol.st_value);
	if (GELF_ST_TYPE(symbol->st_info) == STT_TLS)
		return error_usage(err, "%s is thread-local; give the address of one thread's copy",
				   name);
	if (GELF_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
		return error_usage(
			err,
			"%s is an IFUNC, which only chooses among implementations; name one of those",
			name);
	return 0;
}
