// SPDX-License-Identifier: GPL-2.0-only
/* The files behind a module. */
#include <kscope/files.h>
#include "base/errand.h"
#include "symbol/debug_file.h"
#include "symbol/downloads.h"
#include "symbol/elf_symbols.h"
#include "runtime/jit/jit_map.h"
#include "symbol/modules.h"
#include "symbol/sources.h"
#include "symbol/module.h"

enum module_kind module_kind(const struct module *module)
{
	return module->kind;
}

const char *module_path(const struct module *module)
{
	return module->path;
}

u64 module_link_base(const struct module *module)
{
	return module->link_base;
}

const u8 *module_build_id(const struct module *module, size_t *len)
{
	*len = module->build_id.len;
	return *len ? module->build_id.bytes : NULL;
}

static Elf *unchanged_elf(struct elf_file *file)
{
	return file && !elf_file_changed(file) ? file->elf : NULL;
}

Elf *module_elf(struct module *module)
{
	return unchanged_elf(module->file);
}

u64 module_deferrals(const struct module *module)
{
	return downloads_deferrals(module->owner->roots.downloads);
}

void module_note_deferrals(struct module *module, u64 before)
{
	if (module_deferrals(module) == before || module->awaits_download)
		return;
	module->awaits_download = true;
	module->downloads_seen = downloads_generation(module->owner->roots.downloads);
}

u64 module_catch_up(struct module *module)
{
	struct downloads *downloads = module->owner->roots.downloads;

	if (!module->awaits_download)
		return module->nr_retries;
	downloads_poll(downloads);
	if (downloads_generation(downloads) == module->downloads_seen)
		return module->nr_retries;
	module->awaits_download = false;
	module->stripped_symbols_sought &= module->debug != NULL;
	module->debug_sought = module->debug;
	module->sources_sought = module->sources;
	return ++module->nr_retries;
}

Elf *module_debug_elf(struct module *module)
{
	u64 timeouts = errand_timeouts(), deferrals = module_deferrals(module);

	if (!module->debug_sought && module->kind != MODULE_KERNEL)
		module->debug = debug_file_find(&module->owner->roots, &module->build_id,
						module_elf(module), module->path);
	module->debug_sought = true;
	module_note_deferrals(module, deferrals);
	module->stalled |= !module->debug && errand_timeouts() != timeouts;
	return unchanged_elf(module->debug);
}

bool module_read(struct module *module, u64 offset, void *bytes, size_t len)
{
	return module_elf(module) && elf_read_offset(module->file, offset, bytes, len) == len;
}

const char *module_stall(struct module *module)
{
	if (module->open_error == -EDEADLK)
		return "not read, since a stuck thread holds the process's mmap lock; its kernel stack shows why";
	module->stalled |= (module->file && guarded_timed_out(module->file->fd)) ||
			   (module->debug && guarded_timed_out(module->debug->fd));
	if (!module->stalled && module->open_error != -ETIMEDOUT)
		return NULL;
	return STALLED_FILESYSTEM "; check its server or device";
}

void module_close(struct module *module)
{
	module_stall(module);
	sources_free(TAKE(module->sources));
	elf_symbols_free(TAKE(module->symbols));
	elf_file_free(TAKE(module->embedded));
	jit_map_free(TAKE(module->jit_map));
	elf_file_free(TAKE(module->debug));
	elf_file_free(TAKE(module->file));
	module->debug_sought = module->sources_sought = true;
	module->awaits_download = false;
	module->closed = true;
}

/* lld lets segments share a page of the file, so code comes first, and then the larger overlap. */
static u64 bias_by_offset(const struct elf_file *file, const struct mapping *mapping)
{
	u64 first = mapping->file_offset, last = first + (mapping->end - mapping->start);
	u64 bias = mapping->start - first, best = 0;

	vec_for_each(segment, &file->segments) {
		u64 from = MAX(first, segment->p_offset);
		u64 to = MIN(last, segment->p_offset + segment->p_filesz);
		u64 score = (to - from) | (u64)(segment->p_flags & PF_X) << 63;

		if (from >= to || score <= best)
			continue;
		best = score;
		bias = mapping->start - first + segment->p_offset - segment->p_vaddr;
	}
	return bias;
}

/* A debug file keeps the addresses and sizes of the segments, but not their offsets. */
static bool bias_by_size(const struct elf_file *debug, const struct mapping *mapping, u64 *bias)
{
	u64 page = getpagesize();

	vec_for_each(segment, &debug->segments) {
		u64 first = segment->p_vaddr & -page;
		u64 last = roundup(segment->p_vaddr + segment->p_memsz, page);

		if (segment->p_flags & PF_X && last - first == mapping->end - mapping->start) {
			*bias = mapping->start - first;
			return true;
		}
	}
	return false;
}

bool module_bias(struct module *module, const struct mapping *mapping, u64 *bias)
{
	*bias = mapping->start - mapping->file_offset;
	if (module->kind == MODULE_JIT)
		return true;
	if (!module->file)
		return module_debug_elf(module) && bias_by_size(module->debug, mapping, bias);
	if (module->file->segments.len)
		module->link_base = module->file->segments.at[0].p_vaddr;
	*bias = bias_by_offset(module->file, mapping);
	return true;
}
