// SPDX-License-Identifier: GPL-2.0-only
/* A BPF program that is attached to nothing, and prints its argument with %pS when it is run. */
#include "symbol/kernel_query.h"

#include <bpf/bpf.h>
#include <ctype.h>

/* KSYM_NAME_LEN, a module's name and two numbers. */
#define TEXT_BYTES 640
#define BPF_TAG_DIGITS 16

struct kernel_query {
	int program, text_map;
	char text[TEXT_BYTES];
};

DEFINE_CLEANUP(struct kernel_query *, kernel_query_free)

static int create_map(size_t bytes, u32 flags)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = flags);

	return bpf_map_create(BPF_MAP_TYPE_ARRAY, "kscope_symbol", sizeof(u32), bytes, 1, &options);
}

/* bpf_snprintf() takes its format only from a map that nothing can change. */
static int create_format_map(void)
{
	static const char format[] = "%pS";
	__autoclose int map = create_map(sizeof(format), BPF_F_RDONLY_PROG);

	if (map < 0 || bpf_map_update_elem(map, &(u32){ 0 }, format, BPF_ANY) ||
	    bpf_map_freeze(map))
		return -errno;
	return TAKE_FD(map);
}

static int load_program(int text_map, int format_map)
{
	/* bpf_snprintf(text, TEXT_BYTES, format, &(u64){ context->args[0] }, 8); return 0; */
	const struct bpf_insn code[] = {
		{ BPF_LDX | BPF_MEM | BPF_DW, BPF_REG_1, BPF_REG_1 },
		{ BPF_STX | BPF_MEM | BPF_DW, BPF_REG_10, BPF_REG_1, .off = -8 },
		{ BPF_LD | BPF_IMM | BPF_DW, BPF_REG_1, BPF_PSEUDO_MAP_VALUE, .imm = text_map },
		{},
		{ BPF_ALU64 | BPF_MOV, BPF_REG_2, .imm = TEXT_BYTES },
		{ BPF_LD | BPF_IMM | BPF_DW, BPF_REG_3, BPF_PSEUDO_MAP_VALUE, .imm = format_map },
		{},
		{ BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_4, BPF_REG_10 },
		{ BPF_ALU64 | BPF_ADD, BPF_REG_4, .imm = -8 },
		{ BPF_ALU64 | BPF_MOV, BPF_REG_5, .imm = 8 },
		{ BPF_JMP | BPF_CALL, .imm = BPF_FUNC_snprintf },
		{ BPF_ALU64 | BPF_MOV, BPF_REG_0 },
		{ BPF_JMP | BPF_EXIT },
	};

	return bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, "kscope_symbol", "GPL", code,
			     ARRAY_SIZE(code), NULL);
}

struct kernel_query *kernel_query_new(void)
{
	__cleanup(kernel_query_freep) struct kernel_query *query = NEW(struct kernel_query);
	__autoclose int format_map = create_format_map();

	query->text_map = create_map(TEXT_BYTES, 0);
	query->program = load_program(query->text_map, format_map);
	return query->program < 0 ? NULL : TAKE(query);
}

void kernel_query_free(struct kernel_query *query)
{
	if (!query)
		return;
	close_fd(&query->program);
	close_fd(&query->text_map);
	free(query);
}

/* %pS gives these no module, and the kernel has functions such as bpf_prog_load() as well. */
static bool is_bpf(const char *name)
{
	const char *tag = skip_prefix(name, "bpf_prog_");
	const char *key = skip_prefix(name, "bpf_trampoline_");

	return (tag && strspn(tag, "0123456789abcdef") == BPF_TAG_DIGITS) ||
	       (key && isdigit((u8)*key));
}

/* "NAME+0xOFFSET/0xSIZE [MODULE]", or the bare address if it has no name. */
bool kernel_query_find(struct kernel_query *query, u64 address, struct kernel_symbol *symbol)
{
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &address, .ctx_size_in = sizeof(address));
	char *rest = query->text;

	if (bpf_prog_test_run_opts(query->program, &run) ||
	    bpf_map_lookup_elem(query->text_map, &(u32){ 0 }, query->text))
		return false;
	symbol->name = strsep(&rest, "+");
	if (!rest)
		return false;
	symbol->start = address - strtoull(rest, NULL, 16);
	symbol->module = is_bpf(symbol->name) ? "[bpf]" : strchr(rest, '[');
	return true;
}
