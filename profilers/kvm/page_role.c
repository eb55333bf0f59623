// SPDX-License-Identifier: GPL-2.0-only
#include "page_role.h"

#include <bpf/btf.h>

DEFINE_CLEANUP(struct btf *, btf__free)

static void add_fields(const struct btf *btf, const struct btf_type *type, role_layout *layout)
{
	for (u32 i = 0; i < btf_vlen(type); i++) {
		const char *name = btf__name_by_offset(btf, btf_members(type)[i].name_off);
		u32 bits = btf_member_bitfield_size(type, i), at = btf_member_bit_offset(type, i);

		if (*name && bits && at + bits <= 32)
			vec_push(layout, { xstrdup(name), ((UINT64_C(1) << bits) - 1) << at });
	}
}

void role_layout_load(role_layout *layout)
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
			add_fields(btf, member, layout);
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
