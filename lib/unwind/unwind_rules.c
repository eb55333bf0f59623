// SPDX-License-Identifier: GPL-2.0-only
/* Reduces an address's row of call frame information to a rule, or does without one. */
#include "unwind/unwind_rules.h"

#include <dwarf.h>
#include <gelf.h>

#include "symbol/elf_file.h"
#include "runtime/runtime.h"
#include "symbol/module_names.h"
#include "symbol/module_private.h"
#include "stack/space.h"
#include "target/proc.h"
#include "symbol/module.h"

/* About 5 MB. The table then starts afresh, which costs only time. */
#define MAX_KNOWN_RULES 65536
/* The dynamic loader's entry code has no CFI, and makes its last call within this distance. */
#define ENTRY_CODE_BYTES 80

struct rule_key {
	struct module *module;
	u64 address;
	u64 exact;
};

void unwind_rules_init(struct unwind_rules *rules)
{
	cfi_tables_init(&rules->tables);
	hash_init(&rules->known, sizeof(struct rule_key), sizeof(struct unwind_rule));
}

void unwind_rules_free(struct unwind_rules *rules)
{
	cfi_tables_free(&rules->tables);
	hash_free(&rules->known);
}

/* Where the caller's value of a register is. */
struct place {
	enum { UNDEFINED, UNCHANGED, SAVED_AT_OFFSET, IS_CFA, ELSEWHERE } kind;
	s32 offset;
};

static bool fits_s32(s64 value)
{
	return value == (s32)value;
}

static struct place place_of(Dwarf_Frame *row, int number)
{
	Dwarf_Op storage[3], *ops;
	size_t nr_ops;

	if (dwarf_frame_register(row, number, storage, &ops, &nr_ops))
		return (struct place){ ELSEWHERE };
	if (!nr_ops)
		return (struct place){ ops ? UNDEFINED : UNCHANGED };
	if (nr_ops != 2 || ops[0].atom != DW_OP_call_frame_cfa)
		return (struct place){ ELSEWHERE };
	if (ops[1].atom == DW_OP_stack_value)
		return (struct place){ IS_CFA };
	if (ops[1].atom == DW_OP_plus_uconst && ops[1].number && fits_s32(ops[1].number))
		return (struct place){ SAVED_AT_OFFSET, ops[1].number };
	return (struct place){ ELSEWHERE };
}

static bool fits_layout(struct place place)
{
	return place.kind != IS_CFA && place.kind != ELSEWHERE;
}

static struct unwind_rule reduce(Dwarf_Frame *row)
{
	struct place ra = place_of(row, ARCH_RA), fp = place_of(row, ARCH_FP);
	struct unwind_rule rule = { .kind = RULE_GENERAL, .has_row = true };
	Dwarf_Op *cfa;
	size_t nr_ops;

	if (dwarf_frame_info(row, NULL, NULL, &rule.signal) != ARCH_RA || rule.signal)
		return rule;
	if (ra.kind == UNDEFINED)
		return (struct unwind_rule){ .kind = RULE_OUTERMOST };
	if (!fits_layout(ra) || !fits_layout(fp) || place_of(row, ARCH_SP).kind != IS_CFA)
		return rule;
	if (dwarf_frame_cfa(row, &cfa, &nr_ops) || nr_ops != 1 || cfa->atom != DW_OP_bregx ||
	    (cfa->number != ARCH_SP && cfa->number != ARCH_FP) || !fits_s32(cfa->number2))
		return rule;

	rule.kind = cfa->number == ARCH_SP ? RULE_FROM_SP : RULE_FROM_FP;
	rule.layout = (struct frame_layout){ cfa->number2, ra.offset, fp.offset };
	return rule;
}

static bool is_entry_code(Elf *elf, u64 address)
{
	u64 entry = elf_header(elf).e_entry;

	return entry && address - entry < ENTRY_CODE_BYTES;
}

/* A call may be its function's last instruction, so a return address may lie in the next one. */
static u64 site_of(u64 pc, bool exact)
{
	return exact ? pc : pc - 1;
}

static size_t read_file_code(void *arg, u64 address, u8 *bytes, size_t len)
{
	const struct mapping *mapping = arg;
	u64 offset = address - mapping->start + mapping->file_offset;

	if (address < mapping->start || address >= mapping->end)
		return 0;
	/* The file may end within the mapping's last page. */
	for (len = MIN(len, mapping->end - address); len; len /= 2)
		if (module_read(mapping->module, offset, bytes, len))
			break;
	return len;
}

static size_t read_generated_code(void *arg, u64 address, u8 *bytes, size_t len)
{
	ssize_t got = proc_read_memory(((struct space *)arg)->pid, address, bytes, len);

	return MAX(got, 0);
}

static struct unwind_rule infer_rule(const struct code_source *source, u64 pc, bool exact)
{
	static const u8 kinds[] = {
		[INFERRED_NOTHING] = RULE_FRAME_POINTER,
		[INFERRED_LIKELY] = RULE_LIKELY,
		[INFERRED_LAYOUT] = RULE_FROM_SP,
		[INFERRED_OUTERMOST] = RULE_OUTERMOST,
	};
	struct unwind_rule rule = {};

	rule.kind = kinds[arch_infer_frame(source, pc, exact, &rule.layout)];
	return rule;
}

static struct unwind_rule generated_rule(struct space *space, u64 pc, bool exact)
{
	struct generated_code code = runtimes_describe_code(space, pc);

	if (code.cut)
		return (struct unwind_rule){ .kind = RULE_CUT, .cut = code.cut };
	/* A runtime has far too many calls to read the code at each, and a recording has no code. */
	if ((!exact && code.has_frame_at_calls) || !space->pid)
		return (struct unwind_rule){ .kind = RULE_FRAME_POINTER };
	return infer_rule(&(struct code_source){ read_generated_code, space, true }, pc, exact);
}

/* The cold part of a function is entered with a frame, and so may a label be. */
static u64 entry_of(const struct mapping *mapping, u64 address)
{
	struct symbol symbol;

	if (!module_find_symbol(mapping->module, address, &symbol) || symbol.plt ||
	    symbol.unsized || symbol_part_suffix(symbol.name))
		return 0;
	return symbol.start + mapping->bias;
}

/*
 * These call on the scheduler's stack, which their CFI does not say, and what lies there is stale.
 * Once one that never returns has made its call, there are no callers to miss.
 */
static bool switches_go_stacks(struct module *module, u64 address, bool exact,
			       struct unwind_rule *rule)
{
	static const struct {
		const char *name;
		bool returns;
	} switches[] = {
		{ "runtime.mcall" },
		{ "runtime.morestack" },
		{ "runtime.systemstack", .returns = true },
		{ "runtime.asmcgocall", .returns = true },
	};
	struct symbol symbol;

	if (!elf_is_go(module_elf(module)) || !module_find_symbol(module, address, &symbol))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(switches); i++) {
		const char *suffix = skip_prefix(symbol.name, switches[i].name);

		if (!suffix || (*suffix && !streq(suffix, ".abi0")))
			continue;
		*rule = switches[i].returns || exact ?
				(struct unwind_rule){ .kind = RULE_CUT, .cut = CUT_SWITCHED } :
				(struct unwind_rule){ .kind = RULE_OUTERMOST };
		return true;
	}
	return false;
}

static struct unwind_rule make_rule(struct unwind_rules *rules, const struct mapping *mapping,
				    u64 pc, bool exact)
{
	struct module *module = mapping->module;
	u64 address = site_of(pc, exact) - mapping->bias;
	u64 file_offset = pc - mapping->start + mapping->file_offset;
	__autofree Dwarf_Frame *row = cfi_eh_frame_row(&rules->tables, module, address);
	u8 window[2 * ARCH_CODE_REACH], *code = window + ARCH_CODE_REACH;
	struct frame_layout layout;
	struct unwind_rule rule;
	bool has_code;

	if (row && (exact || !skip_prefix(basename(module_path(module)), "libc.")))
		return reduce(row);

	has_code = module_read(module, file_offset - ARCH_CODE_REACH, window, sizeof(window));
	/* No call precedes it, so the row would be that of whatever does. */
	if (has_code && !exact && arch_is_context_start(code))
		return (struct unwind_rule){ .kind = RULE_OUTERMOST, .signal = true };
	if (row)
		return reduce(row);

	/* The trampolines of the arm64 vDSO and of musl have no CFI, and Go's has the wrong CFI. */
	if (has_code && arch_is_signal_trampoline(code))
		return (struct unwind_rule){ .kind = RULE_SIGNAL, .signal = true };

	if (switches_go_stacks(module, address, exact, &rule))
		return rule;
	row = cfi_debug_frame_row(&rules->tables, module, address);
	if (row)
		return reduce(row);
	if (is_entry_code(module_elf(module), address))
		return (struct unwind_rule){ .kind = RULE_OUTERMOST };
	if (exact && has_code && arch_frameless_layout(code, &layout))
		return (struct unwind_rule){ .kind = RULE_FROM_SP, .layout = layout };
	rule = infer_rule(&(struct code_source){ read_file_code, (void *)mapping,
						 .entry = entry_of(mapping, address) },
			  pc, exact);
	/* Go keeps frame pointers, so CFI would get no further. */
	if (elf_is_go(module_elf(module)))
		rule.cut = CUT_SWITCHED;
	return rule;
}

struct unwind_rule unwind_rules_find(struct unwind_rules *rules, struct space *space, u64 pc,
				     bool exact)
{
	const struct mapping *mapping = space_find(space, site_of(pc, exact));
	struct unwind_rule *rule;
	struct rule_key key;

	if (!mapping)
		return (struct unwind_rule){ .kind = RULE_UNMAPPED };
	if (module_kind(mapping->module) == MODULE_JIT)
		return generated_rule(space, pc, exact);

	key = (struct rule_key){ mapping->module, pc - mapping->bias, exact };
	rule = hash_find(&rules->known, &key);
	if (!rule) {
		if (rules->known.len == MAX_KNOWN_RULES)
			hash_clear(&rules->known);
		rule = hash_insert(&rules->known, &key);
		*rule = make_rule(rules, mapping, pc, exact);
	}
	return *rule;
}

Dwarf_Frame *unwind_rules_row(struct unwind_rules *rules, struct space *space, u64 pc, bool exact)
{
	const struct mapping *mapping = space_find(space, site_of(pc, exact));
	u64 address;

	if (!mapping)
		return NULL;
	address = site_of(pc, exact) - mapping->bias;
	return cfi_eh_frame_row(&rules->tables, mapping->module, address) ?:
		       cfi_debug_frame_row(&rules->tables, mapping->module, address);
}
