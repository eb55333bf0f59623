// SPDX-License-Identifier: GPL-2.0-only
/* Looks up members and tracepoints in the kernel's BTF. */
#include "bpf/bpf_btf.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <sys/syscall.h>

DEFINE_CLEANUP(struct btf *, btf__free)

static const char *const struct_names[NR_KERNEL_STRUCTS] = {
	[KERNEL_TASK] = "task_struct",
	[KERNEL_MM] = "mm_struct",
	[KERNEL_PT_REGS] = "pt_regs",
	[KERNEL_PERF_EVENT] = "perf_event",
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

/* Loads "return offsetof(struct task_struct, pid);". libbpf cannot pass the kernel a relocation. */
static int load_pid_offset(struct btf *btf)
{
	const struct bpf_insn code[] = { { BPF_ALU64 | BPF_MOV | BPF_K }, { BPF_JMP | BPF_EXIT } };
	struct bpf_core_relo relocation = { .kind = BPF_CORE_FIELD_BYTE_OFFSET };
	int int_id = btf__add_int(btf, "int", sizeof(int), BTF_INT_SIGNED), ret;
	/* The kernel applies relocations only to a program that has this. */
	struct bpf_func_info function = {
		.type_id = btf__add_func(btf, "pid_offset", BTF_FUNC_STATIC,
					 btf__add_func_proto(btf, int_id)),
	};
	union bpf_attr attr;

	relocation.type_id = btf__add_struct(btf, "task_struct", sizeof(int));
	relocation.access_str_off = btf__add_str(btf, "0:0");
	ret = btf__add_field(btf, "pid", int_id, 0, 0) ?: btf__load_into_kernel(btf);
	if (ret)
		return ret;
	/* The kernel checks that every other byte of the union is zero. */
	memset(&attr, 0, sizeof(attr));
	attr.prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT;
	attr.license = (uintptr_t) "GPL";
	attr.insns = (uintptr_t)code;
	attr.insn_cnt = ARRAY_SIZE(code);
	attr.prog_btf_fd = btf__fd(btf);
	attr.func_info = (uintptr_t)&function;
	attr.func_info_rec_size = sizeof(function);
	attr.core_relos = (uintptr_t)&relocation;
	attr.core_relo_rec_size = sizeof(relocation);
	attr.func_info_cnt = attr.core_relo_cnt = 1;
	/* The verifier gives up with EAGAIN if a signal is pending. */
	do
		ret = syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof(attr));
	while (ret < 0 && errno == EAGAIN);
	return ret < 0 ? -errno : ret;
}

int bpf_btf_pid_offset(void)
{
	LIBBPF_OPTS(bpf_test_run_opts, run);
	__cleanup(btf__freep) struct btf *btf = btf__new_empty();
	__autoclose int program = btf ? load_pid_offset(btf) : -ENOMEM;

	return program < 0 ? program : bpf_prog_test_run_opts(program, &run) ?: (int)run.retval;
}
