// SPDX-License-Identifier: GPL-2.0-only
#include "event/kernel_names.h"

#include <tracefs.h>

#include "arch/arch.h"
#include "base/string_pool.h"
#include "event/print/conversion.h"
#include "event/print/record.h"
#include "event/stored.h"
#include "symbol/kallsyms.h"
#include "target/facts.h"

/* The table of symbols starts afresh when it has this many addresses. */
#define MAX_SYMBOLS (1 << 18)
#define MAX_STRING_PIECES 64
#define MAX_SYSCALLS 1024

struct kernel_names {
	struct machine *machine;
	struct kallsyms_source by_facts, nothing;
	struct hash
		symbols; /* of struct kernel_symbol, by address; without a name if there is none */
	struct string_pool pool;
	bool asking, missing;

	struct writer string_file;
	struct hash strings; /* of const char *, into `string_file` */
	bool has_strings;

	bool has_syscalls, is_native;
	const char *(*syscall_table)(s64 number);
	string_vec syscalls[2]; /* those that the file has, by `compat` */
};

static struct kernel_names *names_of(struct machine *machine)
{
	struct kernel_names *names = machine->names;

	if (likely(names))
		return names;
	names = machine->names = NEW(struct kernel_names);
	names->machine = machine;
	hash_init(&names->symbols, sizeof(u64), sizeof(struct kernel_symbol));
	hash_init(&names->strings, sizeof(u64), sizeof(const char *));
	string_pool_init(&names->pool);
	return names;
}

void kernel_names_free(struct kernel_names *names)
{
	if (!names)
		return;
	hash_free(&names->symbols);
	string_pool_free(&names->pool);
	writer_free(&names->string_file);
	hash_free(&names->strings);
	string_vec_free(&names->syscalls[0]);
	string_vec_free(&names->syscalls[1]);
	free(names);
}

/* Its start, its name, a NUL and its module. Empty if there is no symbol. */
static bool read_symbol(void *machine, u64 address, struct writer *answer)
{
	struct kernel_symbol symbol;

	if (!kallsyms_find_code(((struct machine *)machine)->code_symbols, address, &symbol))
		return true;
	writer_bytes(answer, &symbol.start, sizeof(symbol.start));
	writer_printf(answer, "%s%c%s", symbol.name, '\0', symbol.module ?: "");
	return true;
}

/* perf.data has no facts. Its reader gives `code_symbols` the names that it can find. */
static const char *ask_offline_table(struct kernel_names *names, const struct fact *fact,
				     u64 address, size_t *len)
{
	__cleanup(writer_free) struct writer text = {};
	struct machine *machine = names->machine;

	names->asking = true;
	read_symbol(machine, address, &text);
	names->asking = false;
	if (text.len)
		facts_put(machine->facts,
			  &(struct answer){ fact->name, address, true, text.buf, text.len });
	return facts_bytes(machine->facts, fact, machine, address, len);
}

static struct kernel_symbol ask_symbol(struct kernel_names *names, u64 address)
{
	static const struct fact fact = { "kernel-symbol", true, .bytes = read_symbol };
	struct machine *machine = names->machine;
	struct kernel_symbol symbol = {};
	size_t len, module;
	const char *answer = facts_bytes(machine->facts, &fact, machine, address, &len);

	if (!answer)
		answer = ask_offline_table(names, &fact, address, &len);
	if (!answer || len <= sizeof(symbol.start))
		return symbol;
	memcpy(&symbol.start, answer, sizeof(symbol.start));
	symbol.name = string_pool_add(&names->pool, answer + sizeof(symbol.start));
	module = sizeof(symbol.start) + strlen(symbol.name) + 1;
	symbol.module = module < len ? string_pool_add(&names->pool, answer + module) : NULL;
	return symbol;
}

static bool find_by_facts(struct kallsyms_source *source, u64 address, struct kernel_symbol *symbol)
{
	struct kernel_names *names = container_of(source, struct kernel_names, by_facts);
	const struct kernel_symbol *known = hash_find(&names->symbols, &address);

	*symbol = known ? *known : ask_symbol(names, address);
	if (!known && names->symbols.len == MAX_SYMBOLS)
		hash_clear(&names->symbols);
	if (!known)
		*(struct kernel_symbol *)hash_insert(&names->symbols, &address) = *symbol;
	return symbol->name;
}

struct wanted_address {
	struct kallsyms *table;
	const char *name;
};

static bool read_address(void *arg, u64 id, struct writer *answer)
{
	const struct wanted_address *wanted = arg;

	writer_bytes(answer, &(u64){ kallsyms_address(wanted->table, wanted->name) }, sizeof(u64));
	return true;
}

static u64 address_by_facts(struct kallsyms_source *source, const char *name)
{
	static const struct fact fact = { "kernel-address", true, .bytes = read_address };
	struct machine *machine = container_of(source, struct kernel_names, by_facts)->machine;
	struct wanted_address wanted = { machine->code_symbols, name };
	u64 address;

	if (facts_struct(machine->facts, &fact, &wanted, fact_id(name), &address, sizeof(address)))
		return address;
	return kallsyms_address(machine->code_symbols, name);
}

static const char *no_problem(const struct kallsyms_source *source)
{
	return NULL;
}

static bool find_nothing(struct kallsyms_source *source, u64 address, struct kernel_symbol *symbol)
{
	struct kernel_names *names = container_of(source, struct kernel_names, nothing);

	names->missing |= names->asking && (s64)address < 0;
	return false;
}

static u64 no_address(struct kallsyms_source *source, const char *name)
{
	return 0;
}

void kernel_names_use_facts(struct machine *machine)
{
	struct kernel_names *names = names_of(machine);

	if (machine->kallsyms != machine->code_symbols)
		return;
	names->by_facts = (struct kallsyms_source){ find_by_facts, address_by_facts, no_problem };
	names->nothing = (struct kallsyms_source){ find_nothing, no_address, no_problem };
	machine->kallsyms = machine->env.kallsyms = kallsyms_new();
	kallsyms_set_source(machine->kallsyms, &names->by_facts);
	if (machine->stored)
		kallsyms_set_source(machine->code_symbols, &names->nothing);
}

bool kernel_names_were_missing(const struct machine *machine)
{
	return machine->names && machine->names->missing;
}

static bool read_string_piece(void *arg, u64 number, struct writer *answer)
{
	char **file = arg;
	size_t start = number * FACT_MAX_BYTES, len;

	*file = *file ?: tracefs_instance_file_read(NULL, "printk_formats", NULL) ?: xstrdup("");
	len = strlen(*file);
	if (start < len)
		writer_bytes(answer, *file + start, MIN(len - start, FACT_MAX_BYTES));
	return start < len;
}

/* 0xADDRESS : "TEXT" */
static void add_string(struct hash *strings, char *line)
{
	u64 address = strtoull(line, NULL, 16);
	char *open = strchr(line, '"'), *close = strrchr(line, '"');

	if (open == close)
		return;
	if (close - open > 2 && skip_prefix(close - 2, "\\n"))
		close -= 2;
	*close = '\0';
	*(const char **)hash_insert(strings, &address) = open + 1;
}

const struct hash *machine_kernel_strings(struct machine *machine)
{
	static const struct fact fact = { "kernel-strings", true, .bytes = read_string_piece };
	const char *stored = machine->stored ? machine->stored->strings : NULL;
	struct kernel_names *names = names_of(machine);
	struct writer *text = &names->string_file;
	__autofree char *file = NULL;

	if (likely(names->has_strings))
		return &names->strings;
	names->has_strings = true;
	for (size_t i = 0, left = stored ? strlen(stored) : 0; left && i < MAX_STRING_PIECES; i++) {
		size_t len = MIN(left, FACT_MAX_BYTES);

		facts_put(machine->facts,
			  &(struct answer){ fact.name, i, true, stored + i * FACT_MAX_BYTES, len });
		left -= len;
	}
	for (u64 i = 0; i < MAX_STRING_PIECES; i++) {
		const char *piece = facts_bytes(machine->facts, &fact, &file, i, NULL);

		if (!piece)
			break;
		writer_string(text, piece);
	}
	writer_text(text);
	for (char *rest = text->buf; rest;)
		add_string(&names->strings, strsep(&rest, "\n"));
	return &names->strings;
}

const char *machine_kernel_string(struct machine *machine, u64 address)
{
	const char **text = hash_find(machine_kernel_strings(machine), &address);

	return text ? *text : NULL;
}

/* A line for each number. */
static bool read_syscalls(void *arg, u64 compat, struct writer *answer)
{
	for (int i = 0; i < MAX_SYSCALLS; i++)
		writer_printf(answer, "%s\n",
			      (compat ? arch_compat_syscall_name : arch_syscall_name)(i) ?: "");
	return true;
}

static const char *ask_syscalls(struct machine *machine, bool compat)
{
	static const struct fact fact = { "syscall-names", true, .bytes = read_syscalls };

	return facts_bytes(machine->facts, &fact, NULL, compat, NULL);
}

static void load_syscalls(struct kernel_names *names)
{
	const char *arch = machine_about(names->machine, "machine") ?: ARCH_MACHINE;

	names->has_syscalls = true;
	names->is_native = streq(arch, ARCH_MACHINE);
	if (streq(arch, "aarch64") || streq(arch, "arm64") || streq(arch, "riscv64") ||
	    streq(arch, "loongarch64"))
		names->syscall_table = arch_generic_syscall_name;
	else if (streq(ARCH_MACHINE, "x86_64") && arch[0] == 'i' &&
		 streq(arch + !!arch[1] + 1, "86"))
		names->syscall_table = arch_compat_syscall_name;
	for (int compat = 0; compat <= 1 && !names->is_native; compat++) {
		const char *line = ask_syscalls(names->machine, compat) ?: "";

		for (const char *end; (end = strchr(line, '\n')); line = end + 1)
			vec_push(&names->syscalls[compat],
				 xstrndup(line, MIN(end - line, ARCH_NAME_MAX)));
	}
}

const char *machine_syscall_name(struct machine *machine, s64 number, bool compat)
{
	struct kernel_names *names = machine->stored ? names_of(machine) : NULL;
	const string_vec *listed;

	if (names && unlikely(!names->has_syscalls))
		load_syscalls(names);
	if (!names || names->is_native)
		return (compat ? arch_compat_syscall_name : arch_syscall_name)(number);
	listed = &names->syscalls[compat];
	if ((u64)number < listed->len)
		return *listed->at[number] ? listed->at[number] : NULL;
	return names->syscall_table && !compat ? names->syscall_table(number) : NULL;
}

static const struct tep_format_field *field_of(struct tep_event *format,
					       const struct tep_print_arg *arg)
{
	while (arg->type == TEP_PRINT_TYPE)
		arg = arg->typecast.item;
	return arg->type == TEP_PRINT_FIELD ? tep_find_field(format, arg->field.name) : NULL;
}

static void add_code_field(struct event *event, const struct tep_format_field *field)
{
	if (field && field->size == sizeof(u64))
		vec_push(&event->code_fields, field->offset);
}

static void find_code_fields(struct event *event)
{
	static const char *const of_kprobes[] = { "__probe_ip", "__probe_func", "__probe_ret_ip" };
	const struct tep_print_arg *arg = event->format->print_fmt.args;
	const char *at = event->format->print_fmt.format ?: "";
	struct print_conversion c;

	for (size_t i = 0; i < ARRAY_SIZE(of_kprobes) && !event_is_uprobe(event); i++)
		add_code_field(event, tep_find_field(event->format, of_kprobes[i]));
	while (arg && (at = strchr(at, '%'))) {
		at = print_conversion_parse(at + 1, &c);
		if (c.star_width || c.star_precision)
			arg = arg->next;
		if (arg && c.extension && strchr("sSfF", c.extension))
			add_code_field(event, field_of(event->format, arg));
		if (arg && c.letter != '%')
			arg = arg->next;
	}
}

void kernel_names_record_syscalls(struct machine *machine)
{
	for (int compat = 0; compat <= 1; compat++)
		ask_syscalls(machine, compat);
}

void kernel_names_record_event(struct machine *machine, struct event *event)
{
	if (!event->format)
		return;
	find_code_fields(event);
	for (const struct tep_format_field *field = event->format->format.fields; field;
	     field = field->next)
		if (strstr(field->type, "char *") && !skip_prefix(event->full_name, "syscalls:"))
			machine_kernel_strings(machine);
	if (strstr(event->full_name, "syscalls:"))
		kernel_names_record_syscalls(machine);
}

void kernel_names_record_hit(struct machine *machine, const struct sample *sample)
{
	vec_for_each(offset, &sample->event->code_fields)
		if (*offset + sizeof(u64) <= sample->record_size)
			kallsyms_name(
				machine->kallsyms,
				print_load((const char *)sample->record + *offset, sizeof(u64)),
				NULL);
}
