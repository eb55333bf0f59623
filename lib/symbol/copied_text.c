// SPDX-License-Identifier: GPL-2.0-only
#include "symbol/copied_text.h"

#include "symbol/module.h"
#include "symbol/module_private.h"
#include "target/proc.h"

#define COMPARED_BYTES 64

/* Probes and debuggers change a byte here and there. */
static bool are_alike(const u8 *a, const u8 *b, size_t len)
{
	size_t nr_different = 0;

	for (size_t i = 0; i < len; i++)
		nr_different += a[i] != b[i];
	return nr_different <= len / 16;
}

static bool matches_at(struct mapping *mapping, u64 bias, u64 address, const u8 *found, size_t len)
{
	u8 expected[COMPARED_BYTES];

	vec_for_each(code, &mapping->module->file->segments) {
		u64 inside = address - bias - code->p_vaddr;

		if (!(code->p_flags & PF_X) || inside >= code->p_filesz)
			continue;
		len = MIN(len, code->p_filesz - inside);
		if (!module_read(mapping->module, code->p_offset + inside, expected, len) ||
		    !are_alike(found, expected, len))
			return false;
		mapping->file_offset = code->p_offset + inside - (address - mapping->start);
		mapping->bias = bias;
		mapping->has_bias = true;
		return true;
	}
	return false;
}

int copied_text_check(pid_t pid, struct mapping *mapping, u64 address)
{
	u8 found[COMPARED_BYTES];
	ssize_t len;
	u64 ignored;

	if (!module_elf(mapping->module))
		return 0;
	len = proc_read_memory(pid, address, found, MIN(sizeof(found), mapping->end - address));
	if (len <= 0)
		return len ?: -ESRCH;
	/* This also sets the module's link base. */
	module_bias(mapping->module, mapping, &ignored);
	vec_for_each(segment, &mapping->module->file->segments)
		if (matches_at(mapping,
			       mapping->start - mapping->file_offset + segment->p_offset -
				       segment->p_vaddr,
			       address, found, len))
			return 1;
	return 0;
}
