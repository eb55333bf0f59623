// SPDX-License-Identifier: GPL-2.0-only
/*
 * For code without CFI. This follows the instructions and notes what each does to rsp and rbp: from
 * the function's entry to the pc if a symbol says where that is, or else from the pc to a return.
 */
#include "arch/instruction.h"
#include "arch/unwind.h"

#define WINDOW_BYTES 512
#define MAX_PATHS 256
#define MAX_STEPS 4096
/* Generated code mostly keeps a frame pointer. This is enough for a stub, a prologue or an epilogue. */
#define MAX_GENERATED_STEPS 48
#define NOWHERE INT32_MIN
#define FAR (1 << 28)

enum { REX_B = 1, REX_R = 4, REX_W = 8 };
enum { RSP = 4, RBP = 5 };

/* Places on the stack are offsets from rsp at the start. Each may be NOWHERE. */
struct path {
	u64 pc;
	s32 sp;
	s32 bp;	      /* where rbp points, if this path set it */
	s32 saved_bp; /* where this path stored rbp as it was at the start */
	s32 old_bp;   /* where rbp was loaded from; NOWHERE while it is as at the start */
	s32 call_sp;  /* at the last call */
	unsigned int nr_calls;
	bool sets_bp; /* so it was not yet this frame's pointer at the start */
};

struct inference {
	const struct code_source *source;
	u64 window_start;
	size_t window_len;
	u8 window[WINDOW_BYTES + ARCH_INSTRUCTION_MAX_BYTES];

	struct path paths[MAX_PATHS]; /* every one that was begun */
	bool done[MAX_PATHS];
	size_t nr_paths, steps_left;
	u64 goal; /* the pc, on the way from the entry; else 0 */

	/* The best answer so far. */
	enum inferred kind;
	struct frame_layout layout;
	bool settled;
};

static const u8 *decode(struct inference *inference, u64 pc, struct instruction *instruction)
{
	u64 offset = pc - inference->window_start;

	if (offset >= inference->window_len ||
	    (inference->window_len == WINDOW_BYTES &&
	     offset > WINDOW_BYTES - ARCH_INSTRUCTION_MAX_BYTES)) {
		inference->window_start = pc;
		inference->window_len = inference->source->read(inference->source->arg, pc,
								inference->window, WINDOW_BYTES);
		offset = 0;
	}
	if (!arch_decode(inference->window + offset, inference->window_len - offset, pc,
			 instruction))
		return NULL;
	return inference->window + offset;
}

static s32 moved(s32 place, s64 by)
{
	return place == NOWHERE || place + by < -FAR || place + by > FAR ? NOWHERE : place + by;
}

static s32 number_at(const u8 *code, bool is_byte)
{
	s32 number;

	memcpy(&number, code, sizeof(number));
	return is_byte ? (s8)*code : number;
}

/* Where an operand of the form DISPLACEMENT(%rsp) or DISPLACEMENT(%rbp) is; else NOWHERE. */
static s32 place_of(const struct path *path, const u8 *modrm, u8 rex)
{
	u8 mode = *modrm >> 6, base = *modrm & 7;

	if (mode == 3 || rex & 3)
		return NOWHERE;
	if (base == RSP && modrm[1] == 0x24)
		return moved(path->sp, mode ? number_at(modrm + 2, mode == 1) : 0);
	return base == RBP && mode ? moved(path->bp, number_at(modrm + 1, mode == 1)) : NOWHERE;
}

static void store_bp(struct path *path, s32 place)
{
	if (path->saved_bp == NOWHERE && path->old_bp == NOWHERE)
		path->saved_bp = place;
}

static void load_bp(struct path *path, s32 place)
{
	path->old_bp = place == path->saved_bp ? NOWHERE : place;
	path->bp = NOWHERE;
}

static void pop(struct path *path, int reg)
{
	if (reg == RBP)
		load_bp(path, path->sp);
	path->sp = reg == RSP ? NOWHERE : moved(path->sp, 8);
}

/* Returns false if rsp comes from an rbp that was set before the start: a frame pointer. */
static bool restore_sp(struct path *path, s32 place)
{
	path->sp = place;
	return path->bp != NOWHERE;
}

static bool copy_register(struct path *path, int to, int from)
{
	if (to == RSP && from == RBP)
		return restore_sp(path, path->bp);
	if (to == RSP)
		path->sp = NOWHERE;
	path->sets_bp |= to == RBP && from == RSP;
	if (to == RBP)
		path->bp = from == RSP ? path->sp : NOWHERE;
	return true;
}

/* Those with a ModRM byte and operands of 64 bits. */
static bool run_wide(struct path *path, const u8 *code, u8 rex)
{
	u8 opcode = code[0], modrm = code[1], extension = modrm >> 3 & 7;
	int reg = extension | (rex & REX_R ? 8 : 0);
	int rm = modrm >> 6 == 3 ? (modrm & 7) | (rex & REX_B ? 8 : 0) : -1;
	s32 place = place_of(path, code + 1, rex), *target = rm == RSP ? &path->sp : &path->bp;

	switch (opcode) {
	case 0x81:
	case 0x83: /* add is extension 0, sub 5, and cmp 7 */
		path->sets_bp |= rm == RBP && !extension;
		if ((rm == RSP || rm == RBP) && extension != 7)
			*target =
				extension % 5 ?
					NOWHERE :
					moved(*target, (extension ? -1LL : 1LL) *
							       number_at(code + 2, opcode == 0x83));
		return true;
	case 0x89: /* mov to rm */
		if (reg == RBP && place != NOWHERE)
			store_bp(path, place);
		return copy_register(path, rm, reg);
	case 0x8b: /* mov from rm */
		if (reg == RBP && place != NOWHERE)
			load_bp(path, place);
		return copy_register(path, reg, rm);
	case 0x8d: /* lea */
		if (reg == RSP && (modrm & 7) == RBP && !(rex & REX_B))
			return restore_sp(path, place);
		if (reg == RSP || reg == RBP)
			*(reg == RSP ? &path->sp : &path->bp) = place;
		return true;
	case 0x01: /* add, and, sub and xchg */
	case 0x21:
	case 0x29:
	case 0x87:
		return copy_register(path, rm, -1);
	case 0x03:
	case 0x23:
	case 0x2b:
		return copy_register(path, reg, -1);
	default:
		return true;
	}
}

/* See restore_sp(). */
static bool run(struct path *path, const u8 *code)
{
	u8 rex = (*code & 0xf0) == 0x40 ? *code++ : 0;
	int reg = (*code & 7) | (rex & REX_B ? 8 : 0);

	if ((*code & 0xf8) == 0x50 || *code == 0x68 || *code == 0x6a || *code == 0x9c ||
	    (*code == 0xff && (code[1] >> 3 & 7) == 6)) {
		path->sp = moved(path->sp, -8);
		if (*code == 0x55 && reg == RBP)
			store_bp(path, path->sp);
	} else if ((*code & 0xf8) == 0x58) {
		pop(path, reg);
	} else if (*code == 0x8f || *code == 0x9d) {
		pop(path, -1);
	} else if (*code == 0xc9) { /* leave */
		if (!restore_sp(path, path->bp))
			return false;
		pop(path, RBP);
	} else if (rex & REX_W) {
		return run_wide(path, code, rex);
	}
	return true;
}

static void add_path(struct inference *inference, struct path path, u64 pc)
{
	path.pc = pc;
	for (size_t i = 0; i < inference->nr_paths; i++) {
		if (inference->paths[i].pc != pc)
			continue;
		if (path.nr_calls < inference->paths[i].nr_calls)
			inference->paths[i] = path;
		return;
	}
	if (inference->nr_paths < MAX_PATHS)
		inference->paths[inference->nr_paths++] = path;
}

/* The return address is at @place. */
static void offer(struct inference *inference, enum inferred kind, s32 place, s32 old_bp)
{
	s32 size = moved(place, 8);

	if (size == NOWHERE || kind <= inference->kind)
		return;
	inference->kind = kind;
	inference->layout =
		(struct frame_layout){ size, -8, old_bp == NOWHERE ? 0 : old_bp - size };
}

/*
 * After a call that never returns comes other code, often the next function. The ABI tells: at a
 * call, a frame's size is a multiple of 16. But compilers may waive that for a callee that they see.
 */
static void reach_return(struct inference *inference, const struct path *path)
{
	if (path->sp < 0)
		return;
	if (inference->source->generated) {
		/* Other code may come to this address, so no more is claimed than is needed. */
		if (path->old_bp == NOWHERE || path->sets_bp)
			offer(inference, INFERRED_LIKELY, path->sp, path->old_bp);
		inference->settled = true;
	} else if (path->nr_calls && (path->sp + 8LL - path->call_sp) % 16) {
		offer(inference, INFERRED_LIKELY, path->sp, path->old_bp);
	} else {
		inference->kind = INFERRED_NOTHING;
		offer(inference, INFERRED_LAYOUT, path->sp, path->old_bp);
		inference->settled = true;
	}
}

static void reach_goal(struct inference *inference, const struct path *path)
{
	bool has_frame_pointer = path->bp == -8 && path->saved_bp == -8;
	s32 size = moved(8, -(s64)path->sp);

	inference->settled = has_frame_pointer || (path->sp != NOWHERE && path->sp <= 0);
	if (!inference->settled || has_frame_pointer)
		return;
	inference->kind = INFERRED_LAYOUT;
	inference->layout =
		(struct frame_layout){ size, -8,
				       path->saved_bp == NOWHERE ? 0 : path->saved_bp - 8 };
}

/* Whether the path goes on after @instruction. */
static bool follow_flow(struct inference *inference, struct path *path,
			const struct instruction *instruction)
{
	switch (instruction->kind) {
	case INSTRUCTION_CALL:
		path->call_sp = path->sp;
		path->nr_calls++;
		if (!inference->source->generated)
			add_path(inference, *path, path->pc);
		return false;
	case INSTRUCTION_BRANCH:
		add_path(inference, *path, instruction->target);
		return true;
	case INSTRUCTION_JUMP:
		add_path(inference, *path, instruction->target);
		return false;
	case INSTRUCTION_INDIRECT_JUMP:
		/* Through a fixed slot it is a tail call. Any other may be a switch. */
		if (inference->goal)
			return false;
		if (instruction->data && !instruction->indexed && !inference->source->generated)
			reach_return(inference, path);
		else if (path->sp >= 0 && !(inference->source->generated && path->nr_calls))
			offer(inference, INFERRED_LIKELY, path->sp, path->old_bp);
		return false;
	case INSTRUCTION_RETURN:
		if (!inference->goal)
			reach_return(inference, path);
		return false;
	default:
		return instruction->kind != INSTRUCTION_TRAP;
	}
}

static void follow(struct inference *inference, struct path path)
{
	struct instruction instruction;
	const u8 *code;

	do {
		if (path.pc == inference->goal) {
			reach_goal(inference, &path);
			return;
		}
		code = inference->steps_left ? decode(inference, path.pc, &instruction) : NULL;
		if (!code)
			return;
		inference->steps_left--;
		path.pc += instruction.len;
		if (!run(&path, code)) {
			inference->kind = INFERRED_NOTHING;
			inference->settled = !inference->goal;
			return;
		}
		/* The last instruction of a prologue, which had saved rbp before the start. */
		if (inference->source->generated && !path.nr_calls && path.bp != NOWHERE &&
		    path.saved_bp == NOWHERE && path.old_bp == NOWHERE) {
			inference->kind = INFERRED_NOTHING;
			offer(inference, INFERRED_LIKELY, moved(path.bp, 8), path.bp);
		}
		/* A whole prologue, which serves even if the function never returns. */
		if (!inference->goal && !path.nr_calls && path.bp != NOWHERE &&
		    path.bp == path.saved_bp)
			offer(inference, INFERRED_LAYOUT, moved(path.bp, 8), NOWHERE);
	} while (follow_flow(inference, &path, &instruction));
}

/* The one that has passed the fewest calls, or NULL. */
static const struct path *take_path(struct inference *inference)
{
	const struct path *best = NULL;

	for (size_t i = 0; i < inference->nr_paths; i++)
		if (!inference->done[i] && (!best || inference->paths[i].nr_calls < best->nr_calls))
			best = &inference->paths[i];
	if (best)
		inference->done[best - inference->paths] = true;
	return best;
}

/* musl calls main(), or a thread's function, and exits with the result. */
static bool exits_with_result(const struct code_source *source, u64 pc)
{
	u8 before[2 + 6] = {}, *code = before + 2;

	source->read(source->arg, pc - 2, before, sizeof(before));
	/* call *%reg, or with a displacement of 8 bits */
	if (before[0] != 0xff && (before[0] & 0xf8) != 0x50)
		return false;
	/* mov %eax,%edi or %rax,%rdi; then a call, or the number of exit() */
	return !memcmp(code, "\x89\xc7\xe8", 3) || !memcmp(code, "\x48\x89\xc7\xe8", 4) ||
	       !memcmp(code, "\x89\xc7\x31\xc0\xb0\x3c", 6);
}

static void explore(struct inference *inference, const struct code_source *source, u64 start,
		    u64 goal, bool after_call)
{
	const struct path *path;

	*inference = (struct inference){ source,
					 .steps_left = source->generated ? MAX_GENERATED_STEPS :
									   MAX_STEPS,
					 .goal = goal };
	add_path(inference,
		 (struct path){ .bp = NOWHERE,
				.saved_bp = NOWHERE,
				.old_bp = NOWHERE,
				.nr_calls = after_call },
		 start);
	while (!inference->settled && (path = take_path(inference)))
		follow(inference, *path);
}

enum inferred arch_infer_frame(const struct code_source *source, u64 pc, bool exact,
			       struct frame_layout *layout)
{
	struct inference inference;

	if (source->entry)
		explore(&inference, source, source->entry, pc, false);
	if (!source->entry || !inference.settled)
		explore(&inference, source, pc, 0, !exact);
	if (!inference.settled && !exact && !source->generated && exits_with_result(source, pc))
		return INFERRED_OUTERMOST;
	*layout = inference.layout;
	return inference.kind;
}
