// SPDX-License-Identifier: GPL-2.0-only
/* Looks up members and tracepoints in the kernel's BTF. */
#include "bpf/bpf_btf.h"

#include <bpf/btf.h>

static const char *const struct_names[NR_KERNEL_STRUCTS] = {
	[KERNEL_TASK] = "task_struct",
	[KERNEL_PT_REGS] = "pt_regs",
};

void bpf_btf_free(struct bpf_btf *types)
{
	btf__free(types->btf);
	*types = (struct bpf_btf){};
}

bool bpf_btf_available(struct bpf_btf *types)
{
	if (types->tried)
		return types->btf;
	types->tried = true;
	types->btf = btf__load_vmlinux_btf();
	for (int i = 0; types->btf && i < NR_KERNEL_STRUCTS; i++)
		types->structs[i] =
			btf__find_by_name_kind(types->btf, struct_names[i], BTF_KIND_STRUCT);
	return types->btf;
}

/* Returns the type of the member that the first @len bytes of @name name, and adds its offset. */
static int find_member(const struct btf *btf, int id, const char *name, size_t len, u32 *offset)
{
	const struct btf_type *type = btf__type_by_id(btf, btf__resolve_type(btf, id));

	for (int i = 0; type && btf_is_composite(type) && i < btf_vlen(type); i++) {
		const struct btf_member *member = &btf_members(type)[i];
		const char *found = btf__name_by_offset(btf, member->name_off);
		int member_id = -ENOENT;

		if (!*found)
			member_id = find_member(btf, member->type, name, len, offset);
		else if (strlen(found) == len && !memcmp(found, name, len))
			member_id = member->type;
		if (member_id > 0) {
			*offset += btf_member_bit_offset(type, i) / 8;
			return member_id;
		}
	}
	return -ENOENT;
}

bool bpf_btf_member(struct bpf_btf *types, enum kernel_struct type, const char *path,
		    struct kernel_member *member)
{
	int id = bpf_btf_available(types) ? types->structs[type] : -ENOENT;

	member->offset = 0;
	while (id > 0 && *path && *path != '[') {
		size_t len = strcspn(path, ".[");

		id = find_member(types->btf, id, path, len, &member->offset);
		path += len + (path[len] == '.');
	}
	if (id <= 0)
		return false;
	if (*path == '[')
		id = btf_array(btf__type_by_id(types->btf, id))->type;
	member->size = btf__resolve_size(types->btf, id);
	if (*path == '[')
		member->offset += strtoul(path + 1, NULL, 10) * member->size;
	return true;
}

int bpf_btf_tracepoint(struct bpf_btf *types, const char *name)
{
	__autofree char *typedef_name = xasprintf("btf_trace_%s", name);

	if (!bpf_btf_available(types))
		return -ENOENT;
	return btf__find_by_name_kind(types->btf, typedef_name, BTF_KIND_TYPEDEF);
}
