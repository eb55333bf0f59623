// SPDX-License-Identifier: GPL-2.0-only
/* Reads what it needs through the table of its own fields that HotSpot exports for debuggers. */
#include "runtime/java/jvm.h"

#include <kscope/machine.h>
#include "symbol/elf_table.h"
#include "stack/space.h"
#include "target/proc.h"
#include "symbol/module.h"

#define FLAG "PreserveFramePointer"
#define MAX_ENTRIES 4096
#define MAX_ENTRY_BYTES 256
#define NAME_BYTES 32
#define ARGUMENT_BYTES (128 << 10)
#define MAX_READINGS 64
#define BLOCK_BYTES 4096
#define NR_BLOCKS 64

struct jvm {
	u64 library; /* an address in libjvm.so */
	bool inspected, flag_was_read, keeps_frame_pointers;
	u64 queue, code_at, code_end_at, call_stub; /* where in the JVM the next are read from */
	unsigned int nr_readings;
	u64 interpreter_start, interpreter_bytes;
	u64 call_stub_return; /* where the outermost Java frame returns to */
};

enum export {
	TABLE,
	STRIDE,
	TYPE_AT,
	NAME_AT,
	OFFSET_AT,
	ADDRESS_AT,
	TYPES,
	TYPES_STRIDE,
	TYPES_NAME_AT,
	TYPES_SIZE_AT,
	NR_EXPORTS
};

static const char *const export_names[NR_EXPORTS] = {
	[TABLE] = "gHotSpotVMStructs",
	[STRIDE] = "gHotSpotVMStructEntryArrayStride",
	[TYPE_AT] = "gHotSpotVMStructEntryTypeNameOffset",
	[NAME_AT] = "gHotSpotVMStructEntryFieldNameOffset",
	[OFFSET_AT] = "gHotSpotVMStructEntryOffsetOffset",
	[ADDRESS_AT] = "gHotSpotVMStructEntryAddressOffset",
	[TYPES] = "gHotSpotVMTypes",
	[TYPES_STRIDE] = "gHotSpotVMTypeEntryArrayStride",
	[TYPES_NAME_AT] = "gHotSpotVMTypeEntryTypeNameOffset",
	[TYPES_SIZE_AT] = "gHotSpotVMTypeEntrySizeOffset",
};

enum field { FLAGS, NR_FLAGS, FLAG_NAME, FLAG_VALUE, QUEUE, CODE, CODE_END, STUB, NR_FIELDS };

/* Before Java 11, JVMFlag was Flag. */
static const char *const field_names[NR_FIELDS][2] = {
	[FLAGS] = { "Flag", "flags" },
	[NR_FLAGS] = { "Flag", "numFlags" },
	[FLAG_NAME] = { "Flag", "_name" },
	[FLAG_VALUE] = { "Flag", "_addr" },
	[QUEUE] = { "AbstractInterpreter", "_code" },
	[CODE] = { "StubQueue", "_stub_buffer" },
	[CODE_END] = { "StubQueue", "_queue_end" },
	[STUB] = { "StubRoutines", "_call_stub_return_address" },
};

struct block {
	u64 start; /* 0 if it is empty */
	u8 bytes[BLOCK_BYTES];
};

struct vm_layout {
	pid_t pid;
	struct block *blocks; /* NR_BLOCKS, or NULL */
	u64 exports[NR_EXPORTS];
	u64 fields[NR_FIELDS]; /* the address of a static one, else its offset */
};

/* The tables take thousands of small reads, and each one of the process is a trip to the helper. */
static bool read_bytes(const struct vm_layout *vm, u64 address, void *bytes, size_t len)
{
	u64 offset = address % BLOCK_BYTES, start = address - offset;
	struct block *block;

	if (!vm->blocks || !start || offset + len > BLOCK_BYTES)
		return proc_read_memory(vm->pid, address, bytes, len) > 0;
	block = &vm->blocks[start / BLOCK_BYTES % NR_BLOCKS];
	if (block->start != start) {
		block->start = 0;
		if (proc_read_memory(vm->pid, start, block->bytes, BLOCK_BYTES) != BLOCK_BYTES)
			return false;
		block->start = start;
	}
	memcpy(bytes, block->bytes + offset, len);
	return true;
}

static u64 read_word(const struct vm_layout *vm, u64 address)
{
	u64 word = 0;

	read_bytes(vm, address, &word, sizeof(word));
	return word;
}

static void read_name(const struct vm_layout *vm, u64 address, char name[NAME_BYTES])
{
	memset(name, 0, NAME_BYTES);
	read_bytes(vm, address, name, NAME_BYTES - 1);
}

static void read_exports(struct vm_layout *vm, const struct mapping *library)
{
	struct elf_table table = elf_table_begin(module_elf(library->module), SHT_DYNSYM);

	while (elf_table_next(&table))
		for (int i = 0; i < NR_EXPORTS; i++)
			if (streq(table.name, export_names[i]))
				vm->exports[i] =
					read_word(vm, library->bias + table.symbol.st_value);
}

/* The word at @offset in an entry of an array. */
static u64 member(const u8 *entry, u64 offset)
{
	u64 word = 0;

	if (offset <= MAX_ENTRY_BYTES - sizeof(word))
		memcpy(&word, entry + offset, sizeof(word));
	return word;
}

static void read_fields(struct vm_layout *vm)
{
	const u64 *exports = vm->exports;
	char type[NAME_BYTES], name[NAME_BYTES];
	u8 entry[MAX_ENTRY_BYTES] = {};
	u64 previous_type = 0;

	for (u64 i = 0; i < MAX_ENTRIES; i++) {
		if (!read_bytes(vm, exports[TABLE] + i * exports[STRIDE], entry,
				MIN(exports[STRIDE], sizeof(entry))) ||
		    !member(entry, exports[TYPE_AT]))
			return;
		if (member(entry, exports[TYPE_AT]) != previous_type)
			read_name(vm, previous_type = member(entry, exports[TYPE_AT]), type);
		name[0] = '\0';
		for (int field = 0; field < NR_FIELDS; field++) {
			if (!streq(skip_prefix(type, "JVM") ?: type, field_names[field][0]))
				continue;
			if (!name[0])
				read_name(vm, member(entry, exports[NAME_AT]), name);
			if (streq(name, field_names[field][1]))
				vm->fields[field] = member(entry, exports[ADDRESS_AT]) ?:
							    member(entry, exports[OFFSET_AT]);
		}
	}
}

static u64 flag_bytes(const struct vm_layout *vm)
{
	const u64 *exports = vm->exports;
	char type[NAME_BYTES];

	for (u64 i = 0; i < MAX_ENTRIES; i++) {
		u64 entry = exports[TYPES] + i * exports[TYPES_STRIDE];

		read_name(vm, read_word(vm, entry + exports[TYPES_NAME_AT]), type);
		if (!type[0])
			break;
		if (streq(type, "JVMFlag") || streq(type, "Flag"))
			return read_word(vm, entry + exports[TYPES_SIZE_AT]);
	}
	return 0;
}

static bool read_flag(const struct vm_layout *vm, bool *value)
{
	u64 flag = read_word(vm, vm->fields[FLAGS]), size = flag_bytes(vm);
	u64 count = MIN(read_word(vm, vm->fields[NR_FLAGS]), MAX_ENTRIES);
	char name[NAME_BYTES];
	u8 byte;

	for (; size && count--; flag += size) {
		read_name(vm, read_word(vm, flag + vm->fields[FLAG_NAME]), name);
		if (!streq(name, FLAG))
			continue;
		if (!read_bytes(vm, read_word(vm, flag + vm->fields[FLAG_VALUE]), &byte, 1))
			return false;
		*value = byte;
		return true;
	}
	return false;
}

/* Reading memory takes the right to trace, which Yama may deny even to the same user. */
static bool has_flag_as_argument(pid_t pid)
{
	__autofree char *words = xreallocarray(NULL, ARGUMENT_BYTES, 1);
	ssize_t len = proc_read(pid, "cmdline", words, ARGUMENT_BYTES);

	return len > 0 && memmem(words, len, "-XX:+" FLAG, sizeof("-XX:+" FLAG));
}

static void inspect(struct jvm *jvm, struct space *space)
{
	const struct mapping *library = space_find(space, jvm->library);
	__autofree struct block *blocks = xcalloc(NR_BLOCKS, sizeof(*blocks));
	struct vm_layout vm = { space->pid, blocks };

	jvm->inspected = true;
	if (library)
		read_exports(&vm, library);
	if (vm.exports[TABLE])
		read_fields(&vm);
	jvm->flag_was_read = vm.fields[FLAGS] && read_flag(&vm, &jvm->keeps_frame_pointers);
	if (!jvm->flag_was_read)
		jvm->keeps_frame_pointers = has_flag_as_argument(space->pid);
	jvm->queue = vm.fields[QUEUE];
	jvm->code_at = vm.fields[CODE];
	jvm->code_end_at = vm.fields[CODE_END];
	jvm->call_stub = vm.fields[STUB];
}

/* The JVM runs a few stubs before it has generated these, so the first reads may find nothing. */
static void find_interpreter(struct jvm *jvm, pid_t pid)
{
	const struct vm_layout vm = { pid };
	u64 queue = read_word(&vm, jvm->queue);
	u64 start = queue ? read_word(&vm, queue + jvm->code_at) : 0;

	jvm->nr_readings++;
	if (!start)
		return;
	jvm->interpreter_start = start;
	jvm->interpreter_bytes = (u32)read_word(&vm, queue + jvm->code_end_at);
	jvm->call_stub_return = read_word(&vm, jvm->call_stub);
}

static bool has_frame_pointer(const struct jvm *jvm, u64 pc)
{
	return pc - jvm->interpreter_start < jvm->interpreter_bytes || pc == jvm->call_stub_return;
}

/* CUT_NONE if the frame pointer leads to the caller of the generated code at @pc. */
static enum cut_cause check_frame(struct jvm *jvm, struct space *space, u64 pc)
{
	/* A recording cannot tell, and whoever records Java's stacks with perf gives the flag. */
	if (!space->pid)
		return CUT_NONE;
	if (!jvm->inspected)
		inspect(jvm, space);
	if (jvm->keeps_frame_pointers)
		return CUT_NONE;
	if (!jvm->flag_was_read)
		return CUT_JAVA_UNREAD;
	if (!has_frame_pointer(jvm, pc) && jvm->nr_readings < MAX_READINGS)
		find_interpreter(jvm, space->pid);
	return has_frame_pointer(jvm, pc) ? CUT_NONE : CUT_JAVA;
}

static void jvm_attach(struct space *space, const struct mapping *mapping)
{
	struct jvm *jvm;

	if (!streq(basename(module_path(mapping->module)), "libjvm.so"))
		return;
	jvm = space_attach(space, &jvm_runtime);
	jvm->library = mapping->start;
}

static void jvm_fork(void *child, const void *parent, pid_t parent_tid, pid_t tid)
{
	memcpy(child, parent, sizeof(struct jvm));
}

static void jvm_describe_code(void *jvm, struct space *space, u64 pc, struct generated_code *code)
{
	code->cut = check_frame(jvm, space, pc);
	code->has_frame_at_calls = true;
}

const struct runtime_ops jvm_runtime = {
	.state_size = sizeof(struct jvm),
	.map = jvm_attach,
	.fork = jvm_fork,
	.describe_code = jvm_describe_code,
};
