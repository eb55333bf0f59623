// SPDX-License-Identifier: GPL-2.0-only
/* The walk, and the cache that makes a frame cost one look-up. */
#include "unwind/unwind.h"

#include <kscope/sampling.h>
#include "stack/spaces.h"
#include "symbol/module_private.h"
#include "unwind/unwind_general.h"
#include "unwind/unwind_rules.h"

/* 512 KB, of which only the slots in use are ever touched. */
#define CACHE_BITS 14
/* A frame pointer that is further from sp than this is not into the same stack. */
#define MAX_FRAME_BYTES (8 << 20)
/* Moves to a stack at a lower address. */
#define MAX_SWITCHES 4

struct cached_rule {
	u64 key; /* the pc, doubled, plus 1 if it is exact */
	u64 generation;
	struct unwind_rule rule;
};

struct unwinder {
	struct cached_rule cache[1 << CACHE_BITS];
	struct unwind_rules rules;
	struct unw_addr_space *libunwind;
	struct unwind_end last_end;
};

struct walk {
	struct unwinder *unwinder;
	struct space *space;
	u64 generation;
	struct unwind_cursor cursor;

	/* The last frame that was found. */
	struct unwind_rule rule;
	u64 pc, sp;
	unsigned int nr_switches;
};

u64 unwind_register_mask(void)
{
	return arch_sample_mask;
}

struct unwinder *unwinder_new(void)
{
	struct unwinder *unwinder = NEW(struct unwinder);

	unwind_rules_init(&unwinder->rules);
	unwinder->libunwind = unwind_general_new();
	return unwinder;
}

void unwinder_forget_modules(struct unwinder *unwinder)
{
	unwind_rules_free(&unwinder->rules);
	unwind_rules_init(&unwinder->rules);
}

void unwinder_free(struct unwinder *unwinder)
{
	if (!unwinder)
		return;
	unwind_general_free(unwinder->libunwind);
	unwind_rules_free(&unwinder->rules);
	free(unwinder);
}

static const struct unwind_rule *find_rule(struct walk *walk)
{
	static const struct unwind_rule unmapped = { .kind = RULE_UNMAPPED };
	u64 pc = walk->cursor.registers[ARCH_PC], key = pc << 1 | walk->cursor.exact;
	/* With the generation in it, processes that share an address do not evict each other. */
	u64 hash = (key ^ walk->generation << 32) * 0x9e3779b97f4a7c15;
	struct cached_rule *slot = &walk->unwinder->cache[hash >> (64 - CACHE_BITS)];

	if (unlikely(pc >> 63))
		return &unmapped;
	if (unlikely(slot->key != key || slot->generation != walk->generation)) {
		slot->key = key;
		slot->generation = walk->generation;
		slot->rule = unwind_rules_find(&walk->unwinder->rules, walk->space, pc,
					       walk->cursor.exact);
	}
	return &slot->rule;
}

static inline enum step step_by_layout(struct unwind_cursor *cursor, u64 base,
				       const struct frame_layout *layout)
{
	u64 *registers = cursor->registers, cfa = base + layout->size_bytes, ra;

	/* Only a frame that has made no call can have its return address in a register. */
	if (likely(layout->ra_offset)) {
		if (!cursor_read(cursor, cfa + layout->ra_offset, false, &ra))
			return STEP_STUCK;
	} else if (cursor->exact && cursor_use(cursor, ARCH_RA, false)) {
		ra = registers[ARCH_RA];
	} else {
		return STEP_STUCK;
	}
	if (layout->fp_offset && !cursor_has_popped(cursor, cfa + layout->fp_offset))
		cursor_set_saved(cursor, ARCH_FP, cfa + layout->fp_offset);

	registers[ARCH_PC] = arch_code_address(ra);
	registers[ARCH_SP] = cfa;
	cursor->known = REGISTER_BIT(ARCH_PC) | REGISTER_BIT(ARCH_SP) | REGISTER_BIT(ARCH_FP);
	cursor->exact = false;
	cursor->guessed = false;
	return STEP_MOVED;
}

static enum step step_from_fp(struct unwind_cursor *cursor, const struct frame_layout *layout)
{
	return cursor_use(cursor, ARCH_FP, true) ?
		       step_by_layout(cursor, cursor->registers[ARCH_FP], layout) :
		       STEP_STUCK;
}

static enum step step_by_frame_pointer(struct unwind_cursor *cursor)
{
	static const struct frame_layout record = { 16, .ra_offset = -8, .fp_offset = -16 };
	const u64 *fp = &cursor->registers[ARCH_FP];

	if (!cursor_use(cursor, ARCH_FP, true))
		return STEP_STUCK;
	/* Zero ends a chain of frame pointers. Outside of one it is just a number. */
	if (!*fp && cursor->guessed)
		return STEP_OUTERMOST;
	if (*fp < cursor->registers[ARCH_SP] || *fp % sizeof(*fp) ||
	    step_by_layout(cursor, *fp, &record) != STEP_MOVED)
		return STEP_STUCK;
	cursor->guessed = true;
	return cursor->registers[ARCH_PC] || (cursor_use(cursor, ARCH_FP, true) && !*fp) ?
		       STEP_MOVED :
		       STEP_STUCK;
}

static enum step step_over_signal(struct unwind_cursor *cursor)
{
	u64 context = cursor->registers[ARCH_SP];

	for (unsigned int number = 0; number < ARCH_NR_REGISTERS; number++)
		cursor_set_saved(cursor, number, context + arch_signal_offset(number));
	if (!cursor_use(cursor, ARCH_PC, false) || !cursor_use(cursor, ARCH_SP, true))
		return STEP_STUCK;
	cursor->known = ALL_REGISTERS;
	cursor->exact = true;
	cursor->guessed = false;
	return STEP_MOVED;
}

static enum step step_by_row(struct walk *walk)
{
	struct unwind_cursor *cursor = &walk->cursor;
	__autofree Dwarf_Frame *row = unwind_rules_row(&walk->unwinder->rules, walk->space,
						       cursor->registers[ARCH_PC], cursor->exact);
	enum step step = unwind_general_step(walk->unwinder->libunwind, cursor, row);

	return step == STEP_UNSUPPORTED ? step_by_frame_pointer(cursor) : step;
}

static inline enum step step_from_sp(struct unwind_cursor *cursor,
				     const struct frame_layout *layout)
{
	u64 sp = cursor->registers[ARCH_SP];

	/* A frame pointer gave only a bound for sp, but this frame's own points at its record. */
	if (!ARCH_RECORD_ENDS_FRAME && cursor->guessed && layout->fp_offset) {
		if (!cursor_use(cursor, ARCH_FP, true))
			return STEP_STUCK;
		sp = cursor->registers[ARCH_FP] - layout->fp_offset - layout->size_bytes;
	}
	return step_by_layout(cursor, sp, layout);
}

static enum step step_if_to_code(struct walk *walk, const struct frame_layout *layout)
{
	struct unwind_cursor *cursor = &walk->cursor;
	u64 sp = cursor->registers[ARCH_SP], ra;

	if (cursor_read(cursor, sp + layout->size_bytes + layout->ra_offset, false, &ra) &&
	    space_find(walk->space, ra - 1))
		return step_by_layout(cursor, sp, layout);
	return step_by_frame_pointer(cursor);
}

static enum step step_by_rule(struct walk *walk, const struct unwind_rule *rule)
{
	struct unwind_cursor *cursor = &walk->cursor;

	if (likely(rule->kind == RULE_FROM_SP))
		return step_from_sp(cursor, &rule->layout);

	switch (rule->kind) {
	case RULE_FROM_FP:
		return step_from_fp(cursor, &rule->layout);
	case RULE_GENERAL:
		return step_by_row(walk);
	case RULE_SIGNAL:
		return step_over_signal(cursor);
	case RULE_LIKELY:
		return step_if_to_code(walk, &rule->layout);
	case RULE_CUT:
		return STEP_STUCK;
	case RULE_OUTERMOST:
		return STEP_OUTERMOST;
	default:
		return step_by_frame_pointer(cursor);
	}
}

/* Each caller must be higher on the stack, but for a few switches, so the walk cannot go round. */
static enum step take_step(struct walk *walk, const struct unwind_rule *rule, bool all_registers)
{
	struct unwind_cursor *cursor = &walk->cursor;
	u64 sp = cursor->registers[ARCH_SP];
	bool was_exact = cursor->exact;
	enum step step = unlikely(all_registers && rule->has_row) ? step_by_row(walk) :
								    step_by_rule(walk, rule);

	if (unlikely(step != STEP_MOVED))
		return step;
	if (unlikely(cursor->registers[ARCH_SP] <= sp)) {
		bool is_lower = cursor->registers[ARCH_SP] < sp;

		/* A signal's handler may have a stack of its own, and CFI may lead to another. */
		if (cursor->exact || (is_lower && rule->has_row && cursor->input->more)) {
			if (++walk->nr_switches > MAX_SWITCHES)
				return STEP_STUCK;
		} else if (!was_exact || is_lower) {
			return STEP_STUCK;
		}
	}
	return cursor->registers[ARCH_PC] || cursor->exact ? STEP_MOVED : STEP_OUTERMOST;
}

static void start_walk(struct unwind_cursor *cursor, const struct unwind_input *input)
{
	for (unsigned int number = 0; number < ARCH_NR_REGISTERS; number++) {
		cursor->registers[number] = input->registers[arch_sample_index[number]];
		cursor->places[number] = UNWIND_REGISTER(number);
	}
	cursor->known = ALL_REGISTERS;
	cursor->unused = ALL_REGISTERS & ~(REGISTER_BIT(ARCH_PC) | REGISTER_BIT(ARCH_SP));
	cursor->exact = true;
	cursor->guessed = false;
	cursor->input = input;
	cursor->stack_address = cursor->registers[ARCH_SP];
}

/* The first @nr_full_steps steps recover every register. @end says why there are no more frames. */
static size_t walk_stack(struct walk *walk, size_t nr_full_steps, u64 *addresses,
			 size_t max_addresses, enum step *end)
{
	struct unwind_cursor *cursor = &walk->cursor;
	enum step step = STEP_MOVED;
	size_t count = 0;

	walk->nr_switches = 0;
	for (; step == STEP_MOVED && count < max_addresses; count++) {
		const struct unwind_rule *rule = find_rule(walk);
		/* No call precedes these, so the 1 that is taken from a return address is added. */
		bool follows_no_call = cursor->exact || rule->signal;

		if (unlikely(rule->kind == RULE_UNMAPPED && !cursor->exact))
			break;
		addresses[count] = cursor->registers[ARCH_PC] + (count && follows_no_call);
		walk->rule = *rule;
		walk->pc = cursor->registers[ARCH_PC];
		walk->sp = cursor->registers[ARCH_SP];
		cursor->missed = 0;
		step = take_step(walk, rule, count < nr_full_steps);
	}
	*end = step;
	return count;
}

/* If the last step failed for want of more of the stack, why that was not there. */
static enum cut_cause explain_lack(const struct walk *walk)
{
	const struct unwind_cursor *cursor = &walk->cursor;
	const struct unwind_input *input = cursor->input;

	if (input->more)
		return cursor->missed ? input->more->explain(input->more, cursor->missed) :
					CUT_NONE;
	if (walk->sp - cursor->stack_address > input->stack_bytes)
		return CUT_SWITCHED;
	return cursor->missed && (walk->rule.kind == RULE_FROM_SP ||
				  cursor->missed - walk->sp < MAX_FRAME_BYTES) ?
		       CUT_COPY :
		       CUT_NONE;
}

static enum cut_cause explain_cut(const struct walk *walk, enum step end, bool is_full)
{
	const struct unwind_cursor *cursor = &walk->cursor;
	const struct mapping *mapping = space_find(walk->space, walk->pc - !cursor->exact);
	enum cut_cause lack;

	if (end == STEP_MOVED && is_full)
		return CUT_FRAMES;
	if (walk->rule.kind == RULE_CUT)
		return walk->rule.cut;
	if (!mapping || (end == STEP_MOVED && walk->rule.has_row))
		return CUT_UNMAPPED;
	lack = end == STEP_MOVED ? CUT_NONE : explain_lack(walk);
	if (lack)
		return lack;
	if (walk->rule.has_row || walk->rule.cut)
		return walk->rule.cut ?: CUT_SWITCHED;
	if (module_kind(mapping->module) == MODULE_JIT)
		return CUT_GENERATED;
	return module_stall(mapping->module) ? CUT_STALLED : CUT_NO_CFI;
}

struct unwind_end unwinder_last_end(const struct unwinder *unwinder)
{
	return unwinder->last_end;
}

size_t unwind(struct unwinder *unwinder, const struct unwind_input *input, u64 *addresses,
	      size_t max_addresses, bool *whole)
{
	size_t count, nr_full_steps = 0;
	struct walk walk;
	enum step end;

	walk.unwinder = unwinder;
	walk.space = input->space;
	walk.generation = space_generation(input->space);
	if (input->trail)
		input->trail->len = 0;

	/*
	 * A rule recovers only pc, sp and fp. The rare frame that needs more, as the lazy binder's
	 * needs rbx, has the steps that lead to it taken again.
	 */
	for (;; nr_full_steps = 2 * count) {
		start_walk(&walk.cursor, input);
		count = walk_stack(&walk, nr_full_steps, addresses, max_addresses, &end);
		if (end != STEP_LACKS_REGISTER || count <= nr_full_steps)
			break;
	}
	*whole = end == STEP_OUTERMOST;
	if (!*whole) {
		unwinder->last_end.cut =
			count ? explain_cut(&walk, end, count == max_addresses) : CUT_FRAMES;
		unwinder->last_end.address = end == STEP_MOVED && count < max_addresses ?
						     walk.cursor.registers[ARCH_PC] :
						     0;
	}
	return count;
}

size_t unwind_process(struct unwinder *unwinder, struct spaces *spaces, pid_t pid,
		      const struct unwind_input *input, u64 *addresses, size_t max_addresses,
		      enum cut_cause *cut)
{
	const struct unwind_end *end = &unwinder->last_end;
	u64 pc = input->registers[arch_sample_index[ARCH_PC]];
	size_t count;
	bool whole;

	if (unlikely(!space_find(input->space, pc)))
		spaces_find_moved_code(spaces, pid, pc, true);
	do
		count = unwind(unwinder, input, addresses, max_addresses, &whole);
	while (!whole && end->address && !space_find(input->space, end->address - 1) &&
	       spaces_find_moved_code(spaces, pid, end->address - 1, false));
	*cut = whole ? CUT_NONE : end->cut;
	return count;
}
