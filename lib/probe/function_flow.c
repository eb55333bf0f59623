// SPDX-License-Identifier: GPL-2.0-only
#include "probe/function_flow.h"

#include "probe/code_range.h"
#include "probe/code_returns.h"
#include "probe/function_links.h"
#include "symbol/symbol.h"

#define MAX_PIECES 256
#define MAX_EXITS 512
#define MAX_PADDING_BYTES 64

#define BY_POINTER "through a jump to a computed address"
#define BY_LIBRARY "through a jump into a library that kscope did not find or foresee"
#define BY_UNKNOWN_CODE "through code that kscope cannot follow"
#define BY_TOO_MUCH "through more functions than kscope follows"

struct step {
	struct walked *walked;
	u64 address;
};

struct walk {
	struct code_files *files;
	const struct function *function;
	enum flow_goal goal;
	struct function_flow *flow;
	walked_vec pieces;
	VEC(struct step) steps; /* yet to be taken */
	bool lost_track;	/* some way out was not followed at all */
	bool shares_returns;	/* other functions return through its code too */
};

static void escape(struct walk *walk, const char *how)
{
	if (!walk->lost_track)
		walk->flow->escapes = how;
	walk->lost_track = true;
}

static u64 offset_of(const struct code_file *file, u64 address)
{
	u64 offset = 0;

	elf_code_offset(file->file, address, &offset);
	return offset;
}

static void add_exit(struct walk *walk, struct flow_exit exit)
{
	exit.file_offset = offset_of(exit.file, exit.address);
	/* Symbols can overlap, and then so do pieces. */
	vec_for_each(known, &walk->flow->exits)
		if (known->file == exit.file && known->file_offset == exit.file_offset)
			return;
	if (walk->flow->exits.len < MAX_EXITS)
		vec_push(&walk->flow->exits, exit);
	else
		escape(walk, BY_TOO_MUCH);
}

static struct walked *find_walked(const struct walk *walk, const struct code_file *file,
				  u64 address)
{
	vec_for_each(walked, &walk->pieces)
		if ((*walked)->piece->file == file && code_piece_holds((*walked)->piece, address))
			return *walked;
	return NULL;
}

static bool is_part(struct code_file *file, u64 address)
{
	struct code_range range;

	return code_range_find(file, address, &range) && code_range_is_part(file, &range);
}

static struct walked *add_piece(struct walk *walk, struct code_file *file, u64 address, bool own)
{
	struct code_piece *piece =
		walk->pieces.len < MAX_PIECES ? code_piece_load(file, address) : NULL;
	struct walked *walked;

	if (!piece) {
		escape(walk, walk->pieces.len < MAX_PIECES ? BY_UNKNOWN_CODE : BY_TOO_MUCH);
		return NULL;
	}
	walked = NEW(struct walked);
	*walked = (struct walked){ piece, xcalloc(piece->range.end - piece->range.start, 1), own };
	vec_push(&walk->pieces, walked);
	return walked;
}

static void go_to(struct walk *walk, struct code_file *file, u64 address, bool from_own)
{
	struct walked *walked = find_walked(walk, file, address);

	if (!walked) {
		bool own = from_own && is_part(file, address);

		if (!own && walk->goal == FLOW_LOOPS)
			return;
		walked = add_piece(walk, file, address, own);
	}
	if (!walked)
		return;
	if (walked->piece->fully_decoded &&
	    !walked->piece->starts[address - walked->piece->range.start])
		escape(walk, BY_UNKNOWN_CODE);
	else
		vec_push(&walk->steps, { walked, address });
}

static void go_to_import(struct walk *walk, struct step step, const struct instruction *jump,
			 const struct plt_entry *import)
{
	const struct code_piece *piece = step.walked->piece;
	__autovec code_place_vec targets = {};
	struct code_file *file = piece->file;

	/* A probe inside memset() would trap all its other calls too. */
	if (walk->goal == FLOW_RESULTS && jump->kind != INSTRUCTION_BRANCH &&
	    code_piece_can_probe(piece, step.address) && function_gives_argument(file, import)) {
		add_exit(walk,
			 (struct flow_exit){ file, .kind = EXIT_SHARED, .address = step.address,
					     .gives_argument = true });
		return;
	}
	function_find_imported(walk->files, file, import, &targets);
	if (!targets.len)
		escape(walk, BY_LIBRARY);
	walk->flow->escapes = walk->flow->escapes ?: BY_LIBRARY;
	vec_for_each(target, &targets)
		go_to(walk, target->file, target->address, false);
}

/* The cases of a switch and the handlers of exceptions are reached by no direct jump. */
static void sweep(struct walk *walk, struct walked *walked)
{
	const struct code_piece *piece = walked->piece;
	__autovec code_range_vec parts = {};
	struct instruction instruction;

	if (walked->swept || !piece->fully_decoded)
		return;
	walked->swept = true;
	for (u64 at = piece->range.start; code_piece_decode(piece, at, &instruction);
	     at += instruction.len)
		if (instruction.kind != INSTRUCTION_FILLER)
			vec_push(&walk->steps, { walked, at });
	if (piece->range.name)
		code_range_find_parts(piece->file, piece->range.name, &parts);
	vec_for_each(part, &parts)
		go_to(walk, piece->file, part->start, walked->own);
}

static bool is_switch(const struct walk *walk, const struct code_piece *piece, u64 address,
		      const struct instruction *jump, const struct instruction *before)
{
	u64 first_case = 0;

	if (before->kind == INSTRUCTION_SUM && before->reg == jump->reg)
		return true;
	if (jump->indexed)
		elf_read_address(piece->file->file, jump->data, &first_case, sizeof(first_case));
	/* Go's compiler makes no tail calls, and none makes one before it has left its frame. */
	return code_piece_holds(piece, first_case) ||
	       (walk->function->goroutine && piece == walk->pieces.at[0]->piece) ||
	       code_frame_at(piece->file, address) == FRAME_BUILT;
}

static void take_indirect_jump(struct walk *walk, struct step step, const struct instruction *jump,
			       const struct instruction *before)
{
	const struct code_piece *piece = step.walked->piece;
	struct plt_entry slot;

	if (walk->goal != FLOW_LOOPS && jump->data && !jump->indexed &&
	    plt_find_slot(piece->file->file->elf, jump->data, &slot)) {
		if (slot.target) {
			go_to_import(walk, step, jump, &slot);
			return;
		}
		/* The pointer's initial value is a likely target. */
		escape(walk, BY_POINTER);
		go_to(walk, piece->file, slot.resolver, false);
		return;
	}
	sweep(walk, step.walked);
	if (!is_switch(walk, piece, step.address, jump, before))
		escape(walk, BY_POINTER);
	else if (!piece->fully_decoded)
		escape(walk, BY_UNKNOWN_CODE);
	/* A case may lie in a cold part, which only its name would reveal. */
	else if (code_file_is_stripped(piece->file))
		walk->flow->escapes = walk->flow->escapes ?: BY_UNKNOWN_CODE;
}

static void take_jump(struct walk *walk, struct step step, const struct instruction *jump)
{
	const struct code_piece *piece = step.walked->piece;
	const struct function *function = walk->function;
	struct plt_entry stub;

	if (step.walked->own && jump->target >= function->head &&
	    jump->target <= function->address) {
		if (jump->condition.truth && code_piece_can_probe(piece, step.address))
			vec_push(&walk->flow->loop_jumps,
				 { offset_of(piece->file, step.address), jump->condition });
		else
			walk->flow->has_unprobed_loop = true;
	}
	/* Compilers emit such a jump for __builtin_unreachable(). */
	if (jump->target == piece->range.end &&
	    !code_range_find(piece->file, jump->target, &(struct code_range){}))
		return;
	if (!code_piece_holds(piece, jump->target) && walk->goal != FLOW_LOOPS &&
	    plt_find(piece->file->file->elf, jump->target, &stub))
		go_to_import(walk, step, jump, &stub);
	else
		go_to(walk, piece->file, jump->target, step.walked->own);
}

/* Returns whether to go on after it. */
static bool take_call(struct walk *walk, struct step step, const struct instruction *call)
{
	const struct code_piece *piece = step.walked->piece;

	/* A retpoline, whose return instruction acts as a jump, or a call over data. */
	if (piece->bounded && call->target != piece->range.start &&
	    code_piece_holds(piece, call->target)) {
		escape(walk, BY_POINTER);
		walk->shares_returns |= step.walked->own;
		go_to(walk, piece->file, call->target, step.walked->own);
		return false;
	}
	/* If it never returns, anything may follow. */
	if (!piece->bounded || !piece->fully_decoded) {
		if (call->target && code_can_return(piece->file, call->target))
			return true;
		escape(walk, piece->bounded ?
				     BY_UNKNOWN_CODE :
				     "through code whose end no symbol or unwind table tells");
		return false;
	}
	sweep(walk, step.walked);
	return true;
}

static void take_return(struct walk *walk, struct step step)
{
	const struct code_piece *piece = step.walked->piece;
	bool own = step.walked == walk->pieces.at[0] && piece->bounded;

	if (walk->goal == FLOW_LOOPS)
		return;
	/* Either it goes elsewhere, or the unwind table leaves out epilogues and hides tail calls. */
	if (code_frame_at(piece->file, step.address) == FRAME_BUILT) {
		walk->flow->escapes = walk->flow->escapes ?: BY_UNKNOWN_CODE;
		own = false;
	}
	if (code_piece_can_probe(piece, step.address))
		add_exit(walk,
			 (struct flow_exit){ piece->file, .kind = own ? EXIT_OWN : EXIT_SHARED,
					     .address = step.address });
	else
		escape(walk, "through an instruction that the kernel cannot probe");
}

/* Assembly may run on into the next function. */
static void fall_off(struct walk *walk, const struct code_piece *piece)
{
	struct code_range next;

	for (u64 at = piece->range.end; at < piece->range.end + MAX_PADDING_BYTES; at++) {
		if (piece->bounded && code_range_find(piece->file, at, &next)) {
			go_to(walk, piece->file, at, false);
			return;
		}
	}
	escape(walk, BY_UNKNOWN_CODE);
}

/* Returns whether control goes on to the next instruction. */
static bool take(struct walk *walk, struct step step, const struct instruction *instruction,
		 const struct instruction *before)
{
	switch (instruction->kind) {
	case INSTRUCTION_CALL:
		return take_call(walk, step, instruction);
	case INSTRUCTION_JUMP:
	case INSTRUCTION_BRANCH:
		take_jump(walk, step, instruction);
		return instruction->kind == INSTRUCTION_BRANCH;
	case INSTRUCTION_INDIRECT_JUMP:
		take_indirect_jump(walk, step, instruction, before);
		return false;
	case INSTRUCTION_RETURN:
		take_return(walk, step);
		return false;
	default:
		return instruction->kind != INSTRUCTION_TRAP;
	}
}

static void run(struct walk *walk, struct step step)
{
	const struct code_piece *piece = step.walked->piece;
	struct instruction instruction, before = { INSTRUCTION_CALL };

	for (; code_piece_holds(piece, step.address); step.address += instruction.len) {
		bool *seen = &step.walked->seen[step.address - piece->range.start];

		if (*seen)
			return;
		*seen = true;
		if (!code_piece_decode(piece, step.address, &instruction)) {
			escape(walk, BY_UNKNOWN_CODE);
			return;
		}
		if (!take(walk, step, &instruction, &before))
			return;
		if (instruction.kind != INSTRUCTION_FILLER)
			before = instruction;
	}
	/* A call at the end is one that never returns. */
	if (before.kind != INSTRUCTION_CALL)
		fall_off(walk, piece);
}

static void take_inner_jump(void *arg, const struct code_piece *piece, u64 address,
			    const struct instruction *instruction)
{
	struct walk *walk = arg;
	const struct walked *from = find_walked(walk, piece->file, address);

	walk->shares_returns |= !from || !from->own;
}

static void check_other_code(struct walk *walk)
{
	const struct code_piece *first = walk->pieces.at[0]->piece;
	struct code_range inside = { first->range.start + 1, first->range.end };
	__autovec code_place_vec returns = {};

	if (walk->goal >= FLOW_RESUMES && walk->lost_track)
		function_find_callers(walk->files,
				      (struct code_place){ first->file, first->range.start },
				      &returns);
	vec_for_each(place, &returns)
		add_exit(walk, (struct flow_exit){ place->file, .kind = EXIT_RESUMED,
						   .address = place->address });
	if (walk->goal == FLOW_EXCLUSIVE) {
		code_piece_find_jumps(first->file, &inside, take_inner_jump, walk);
		walk->shares_returns |= !walk->function->is_start ||
					code_range_has_inner_entry(first->file, &first->range);
	}
	vec_for_each(exit, &walk->flow->exits)
		if (walk->shares_returns && exit->kind == EXIT_OWN)
			exit->kind = EXIT_SHARED;
}

void walked_vec_free(walked_vec *pieces)
{
	vec_for_each(walked, pieces) {
		code_piece_free((*walked)->piece);
		free((*walked)->seen);
		free(*walked);
	}
	vec_free(pieces);
}

int function_flow_walk(struct code_files *files, const struct function *function,
		       enum flow_goal goal, struct function_flow *flow, walked_vec *pieces,
		       struct error *err)
{
	struct walk walk = { files, function, goal, flow };

	*flow = (struct function_flow){};
	if (goal != FLOW_LOOPS && function->untimed)
		return error_usage(err, "%s", function->untimed);
	if ((goal != FLOW_LOOPS || function->is_start) &&
	    add_piece(&walk, function->file, function->address, true))
		go_to(&walk, function->file, function->address, true);
	/* In order, so that a sweep comes to a jump by way of the instruction before it. */
	for (size_t i = 0; i < walk.steps.len; i++)
		run(&walk, walk.steps.at[i]);
	if (!function->is_start) {
		flow->loop_jumps.len = 0;
		flow->has_unprobed_loop = false;
	}
	if (goal != FLOW_LOOPS && walk.pieces.len)
		check_other_code(&walk);
	vec_free(&walk.steps);
	*pieces = walk.pieces;
	if (goal != FLOW_LOOPS && !flow->exits.len && flow->escapes)
		return error_usage(err, "it returns only %s", flow->escapes);
	return 0;
}

int function_flow_read(struct code_files *files, const struct function *function,
		       enum flow_goal goal, struct function_flow *flow, struct error *err)
{
	__cleanup(walked_vec_free) walked_vec pieces = {};

	return function_flow_walk(files, function, goal, flow, &pieces, err);
}

void function_flow_free(struct function_flow *flow)
{
	vec_free(&flow->loop_jumps);
	vec_free(&flow->exits);
}
