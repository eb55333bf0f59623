// SPDX-License-Identifier: GPL-2.0-only
/* Loads a program that returns the offset which its argument asks for, each a CO-RE relocation. */
#include "bpf/bpf_offsets.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <sys/syscall.h>

DEFINE_CLEANUP(struct btf *, btf__free)

/* Adds a structure that has only the member at @path. @access gets a step for each level. */
static int add_struct(struct btf *btf, const char *name, const char *path, int leaf,
		      struct writer *access)
{
	size_t len = strcspn(path, ".");
	__autofree char *member = xstrndup(path, len);
	int inner = path[len] ? add_struct(btf, NULL, path + len + 1, leaf, access) : leaf;
	int id = btf__add_struct(btf, name, sizeof(u64));

	btf__add_field(btf, member, inner, 0, 0);
	writer_string(access, ":0");
	return id;
}

/* libbpf cannot pass the kernel a relocation. */
static int load(struct btf *btf, const struct offset_query *queries, size_t count)
{
	__autovec VEC(struct bpf_insn) code = {};
	__autovec VEC(struct bpf_core_relo) relocations = {};
	int int_id = btf__add_int(btf, "int", sizeof(int), BTF_INT_SIGNED), leaves[3], ret;
	/* The kernel applies relocations only to a program that has this. */
	struct bpf_func_info function = {
		.type_id = btf__add_func(btf, "offsets", BTF_FUNC_STATIC,
					 btf__add_func_proto(btf, int_id)),
	};
	union bpf_attr attr;

	leaves[MEMBER_INTEGER] = int_id;
	leaves[MEMBER_POINTER] = btf__add_ptr(btf, int_id);
	leaves[MEMBER_STRUCT] = btf__add_struct(btf, NULL, sizeof(u64));
	vec_push(&code, { BPF_LDX | BPF_MEM | BPF_DW, BPF_REG_1, BPF_REG_1 });
	for (size_t i = 0; i < count; i++) {
		__cleanup(writer_free) struct writer access = {};
		int type;

		writer_char(&access, '0');
		type = add_struct(btf, queries[i].type, queries[i].path, leaves[queries[i].kind],
				  &access);
		vec_push(&relocations,
			 { code.len * sizeof(*code.at), type,
			   btf__add_str(btf, writer_text(&access)), BPF_CORE_FIELD_BYTE_OFFSET });
		vec_push(&code, { BPF_ALU64 | BPF_MOV | BPF_K });
		vec_push(&code,
			 { BPF_JMP | BPF_JEQ, BPF_REG_1, .off = 2 * (count - i - 1), .imm = i });
	}
	vec_push(&code, { BPF_JMP | BPF_EXIT });
	ret = btf__load_into_kernel(btf);
	if (ret)
		return ret;
	/* The kernel checks that every other byte of the union is zero. */
	memset(&attr, 0, sizeof(attr));
	attr.prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT;
	attr.license = (uintptr_t) "GPL";
	attr.insns = (uintptr_t)code.at;
	attr.insn_cnt = code.len;
	attr.prog_btf_fd = btf__fd(btf);
	attr.func_info = (uintptr_t)&function;
	attr.func_info_rec_size = sizeof(function);
	attr.func_info_cnt = 1;
	attr.core_relos = (uintptr_t)relocations.at;
	attr.core_relo_rec_size = sizeof(*relocations.at);
	attr.core_relo_cnt = relocations.len;
	/* The verifier gives up with EAGAIN if a signal is pending. */
	do
		ret = syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof(attr));
	while (ret < 0 && errno == EAGAIN);
	return ret < 0 ? -errno : ret;
}

int bpf_find_offsets(const struct offset_query *queries, size_t count)
{
	__cleanup(btf__freep) struct btf *btf = btf__new_empty();
	__autoclose int program = btf ? load(btf, queries, count) : -ENOMEM;
	int ret = MIN(program, 0);

	for (u64 i = 0; !ret && i < count; i++) {
		LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &i, .ctx_size_in = sizeof(i));

		ret = bpf_prog_test_run_opts(program, &run);
		*queries[i].offset = run.retval;
	}
	return ret;
}
