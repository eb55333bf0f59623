// SPDX-License-Identifier: GPL-2.0-only
#include "page_role.h"

#include <bpf/btf.h>

DEFINE_CLEANUP(struct btf *, btf__free)

static void write_fields(const struct btf *btf, const struct btf_type *type, struct writer *out)
{
	for (u32 i = 0; i < btf_vlen(type); i++) {
		const char *name = btf__name_by_offset(btf, btf_members(type)[i].name_off);
		u32 bits = btf_member_bitfield_size(type, i), at = btf_member_bit_offset(type, i);

		if (*name && bits && at + bits <= 32)
			writer_printf(out, "%u %s\n", (u32)(((UINT64_C(1) << bits) - 1) << at),
				      name);
	}
}

/* A line for each field: its mask and its name. */
static bool read_layout(void *arg, u64 unused, struct writer *answer)
{
	__cleanup(btf__freep) struct btf *kernel = btf__parse_raw("/sys/kernel/btf/vmlinux");
	__cleanup(btf__freep) struct btf *module =
		kernel ? btf__parse_raw_split("/sys/kernel/btf/kvm", kernel) : NULL;
	const struct btf *btf = module ?: kernel;
	int id = btf ? btf__find_by_name_kind(btf, "kvm_mmu_page_role", BTF_KIND_UNION) : 0;
	const struct btf_type *role = id > 0 ? btf__type_by_id(btf, id) : NULL;

	for (u32 i = 0; role && i < btf_vlen(role); i++) {
		const struct btf_type *member = btf__type_by_id(btf, btf_members(role)[i].type);

		if (btf_is_struct(member))
			write_fields(btf, member, answer);
	}
	return true;
}

void role_layout_load(struct machine *machine, role_layout *layout)
{
	static const struct fact fact = { "kvm-page-role", true, .bytes = read_layout };
	const char *line = facts_bytes(machine->facts, &fact, NULL, 0, NULL) ?: "";

	for (const char *end; (end = strchr(line, '\n')); line = end + 1) {
		const char *space = memchr(line, ' ', end - line);

		if (space)
			vec_push(layout,
				 { xstrndup(space + 1, end - space - 1), strtoul(line, NULL, 10) });
	}
}

void role_layout_free(role_layout *layout)
{
	vec_for_each(field, layout)
		free(field->name);
	vec_free(layout);
}

u32 role_mask(const role_layout *layout, const char *name)
{
	vec_for_each(field, layout)
		if (streq(field->name, name))
			return field->mask;
	return 0;
}

void role_write(const role_layout *layout, u32 role, struct writer *out)
{
	if (!layout->len)
		writer_printf(out, "%#x", role);
	vec_for_each(field, layout) {
		if (!(role & field->mask) || streq(field->name, "level"))
			continue;
		writer_printf(out, "%s%s", out->len ? " " : "", field->name);
		if (!powerof2(field->mask))
			writer_printf(out, "=%u",
				      (role & field->mask) >> __builtin_ctz(field->mask));
	}
}
