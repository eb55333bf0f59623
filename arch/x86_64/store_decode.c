// SPDX-License-Identifier: GPL-2.0-only
/* From capstone's view of an instruction to a struct store. */
#include <asm/perf_regs.h>

#include <kscope/memory.h>
#include "arch/x86_64/decoder.h"

/* The register that a move has just set, and to what. */
struct move {
	struct store_operand to, from;
};

#define LEGACY(name, low) \
	[PERF_REG_X86_##name] = { X86_REG_R##name, X86_REG_E##name, X86_REG_##name, X86_REG_##low }
#define LETTERED(x)                                                                 \
	[PERF_REG_X86_##x##X] = { X86_REG_R##x##X, X86_REG_E##x##X, X86_REG_##x##X, \
				  X86_REG_##x##L, X86_REG_##x##H }
#define NUMBERED(n) \
	[PERF_REG_X86_R##n] = { X86_REG_R##n, X86_REG_R##n##D, X86_REG_R##n##W, X86_REG_R##n##B }

static struct store_operand from_register(x86_reg reg)
{
	static const u8 sizes[] = { 8, 4, 2, 1, 1 }, shifts[] = { 0, 0, 0, 0, 8 };
	static const x86_reg parts[][ARRAY_SIZE(sizes)] = {
		LETTERED(A),
		LETTERED(B),
		LETTERED(C),
		LETTERED(D),
		LEGACY(SI, SIL),
		LEGACY(DI, DIL),
		LEGACY(BP, BPL),
		LEGACY(SP, SPL),
		NUMBERED(8),
		NUMBERED(9),
		NUMBERED(10),
		NUMBERED(11),
		NUMBERED(12),
		NUMBERED(13),
		NUMBERED(14),
		NUMBERED(15),
		[PERF_REG_X86_IP] = { X86_REG_RIP },
	};

	if (reg == X86_REG_INVALID)
		return (struct store_operand){ OPERAND_CONSTANT };
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		for (size_t part = 0; part < ARRAY_SIZE(sizes); part++)
			if (parts[i][part] == reg)
				return (struct store_operand){ OPERAND_REGISTER, i, shifts[part],
							       sizes[part] };
	return (struct store_operand){};
}

static struct store_operand from_operand(const cs_x86_op *operand)
{
	if (operand->type == X86_OP_IMM)
		return (struct store_operand){ OPERAND_CONSTANT, .constant = operand->imm };
	return operand->type == X86_OP_REG ? from_register(operand->reg) : (struct store_operand){};
}

/* The next instruction from @offset on, past any bytes that are none; NULL at the end. */
static const cs_insn *next(struct store_decoder *decoder, const u8 *code, size_t len,
			   size_t *offset)
{
	for (; *offset < len; ++*offset) {
		const cs_insn *insn = decoder_step(decoder, code, len, offset);

		if (insn)
			return insn;
	}
	return NULL;
}

static void describe(const cs_insn *insn, struct store *store)
{
	for (size_t i = 0; i < insn->size; i++)
		sprintf(store->bytes + 3 * i, "%02x ", insn->bytes[i]);
	store->bytes[3 * insn->size - 1] = '\0';
	snprintf(store->text, sizeof(store->text), "%.20s %.70s", insn->mnemonic, insn->op_str);
}

static bool convert(const cs_insn *insn, struct store *store)
{
	const cs_x86 *x86 = &insn->detail->x86;
	bool reversed = insn->id == X86_INS_XCHG && x86->operands[0].type != X86_OP_MEM;
	const cs_x86_op *memory = &x86->operands[reversed];
	/* movs, stos and their kin move their pointer on. */
	bool string = x86->opcode[0] >= 0xa4 && x86->opcode[0] <= 0xaf;

	if (!x86->op_count || memory->type != X86_OP_MEM || string)
		return false;
	*store = (struct store){
		.offset = insn->address,
		.operation = insn->id,
		.size_bytes = memory->size,
		.segmented = memory->mem.segment == X86_REG_FS || memory->mem.segment == X86_REG_GS,
		.source = { OPERAND_CONSTANT, .constant = 1 }, /* as in a shift without a count */
		.base = from_register(memory->mem.base),
		.index = from_register(memory->mem.index),
		.scale = memory->mem.scale,
		.displacement = memory->mem.disp,
	};
	if (x86->op_count > 1)
		store->source = from_operand(&x86->operands[!reversed]);
	describe(insn, store);
	return store->base.kind && store->index.kind;
}

static struct move as_move(const cs_insn *insn)
{
	const cs_x86_op *operands = insn->detail->x86.operands;
	struct move move = { from_operand(&operands[0]), from_operand(&operands[1]) };

	if (insn->id == X86_INS_XOR && operands[0].type == X86_OP_REG &&
	    operands[1].type == X86_OP_REG && operands[0].reg == operands[1].reg)
		move.from = (struct store_operand){ OPERAND_CONSTANT };
	else if (insn->id != X86_INS_MOV && insn->id != X86_INS_MOVABS)
		return (struct move){};
	if (move.to.size_bytes == 4)
		move.from.constant = (u32)move.from.constant;
	return move;
}

/* An exchange overwrites what it stores, but the move before it may tell. */
static struct store_operand swapped_by(const struct move *move, const struct store *store)
{
	const struct store_operand *to = &move->to, *from = &move->from, *source = &store->source;

	if (to->kind != OPERAND_REGISTER || to->size_bytes < 4 || source->shift_bits ||
	    to->perf_index != source->perf_index ||
	    (from->kind == OPERAND_REGISTER && from->perf_index == to->perf_index))
		return (struct store_operand){};
	return *from;
}

static bool jumps_to(const cs_insn *insn, size_t offset)
{
	const cs_x86_op *operand = insn->detail->x86.operands;

	return memchr(insn->detail->groups, X86_GRP_JUMP, insn->detail->groups_count) &&
	       operand->type == X86_OP_IMM && (size_t)operand->imm == offset;
}

static bool is_jump_target(struct store_decoder *decoder, const u8 *code, size_t len, size_t target)
{
	const cs_insn *insn;

	for (size_t offset = 0; (insn = next(decoder, code, len, &offset));)
		if (jumps_to(insn, target))
			return true;
	return false;
}

bool store_decode(struct store_decoder *decoder, const u8 *code, size_t len, size_t end,
		  struct store *store)
{
	struct move move = {};
	const cs_insn *insn;
	size_t offset = 0;

	while ((insn = next(decoder, code, len, &offset)) && offset < end)
		move = as_move(insn);
	if (!insn || offset != end || !convert(insn, store))
		return false;
	/* A repeated string instruction traps with the program counter still on itself. */
	insn = next(decoder, code, len, &offset);
	if (insn && skip_prefix(insn->mnemonic, "rep") && !strstr(insn->mnemonic, "ret"))
		return false;
	if ((store->operation == X86_INS_XCHG || store->operation == X86_INS_XADD) &&
	    !is_jump_target(decoder, code, len, store->offset))
		store->swapped = swapped_by(&move, store);
	return true;
}

void store_find_results(struct store_decoder *decoder, const u8 *code, size_t len,
			store_vec *stores)
{
	const cs_insn *insn;
	struct store store;

	for (size_t offset = 0; (insn = next(decoder, code, len, &offset));)
		if (insn->id == X86_INS_MOV && convert(insn, &store) &&
		    store.source.size_bytes == sizeof(u64) && !store.segmented &&
		    !store.displacement && store.index.kind == OPERAND_CONSTANT &&
		    store.base.perf_index != PERF_REG_X86_SP)
			vec_push(stores, store);
}
