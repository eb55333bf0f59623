// SPDX-License-Identifier: GPL-2.0-only
/* Chooses among the routines of bpf/plan_stack.h, and gives them their constants. */
#include <linux/perf_event.h>

#include "aggregate/bpf/raw.h"
#include "arch/call.h"
#include "taker/taker.h"

static int use_taker(struct bpf_builder *builder, struct error *err)
{
	const struct bpf_setting *setting = builder->setting;
	struct plan_constants *constants = &builder->constants;
	struct taker *taker;
	int ret = taker_get(setting->machine, &taker, err);

	if (ret)
		return ret;
	constants->taker = taker_constants(taker, setting->ring_bytes);
	constants->taker_arena = taker_arena_map(taker);
	constants->taker_scratch = taker_scratch_map(taker);
#define X(name) constants->name = (uintptr_t) #name;
	TAKER_STEPS(X)
#undef X
	return 0;
}

/* The last argument is a place on the stack, or NULL for an @extra of 0. */
static void emit_stack_routine(struct bpf_builder *builder, const char *name, s16 digest, s16 extra)
{
	struct bpf_code *code = &builder->code;

	emit_mov(code, BPF_REG_1, REG_CONTEXT);
	emit_address(code, BPF_REG_2, BPF_REG_10, digest);
	emit_mov(code, BPF_REG_3, REG_SET);
	if (extra)
		emit_address(code, BPF_REG_4, BPF_REG_10, extra);
	else
		emit_mov_imm(code, BPF_REG_4, 0);
	bpf_emit_routine(builder, name);
}

/* Two addresses are digested on the stack, and a cell that exists shows that they were sent. */
static void emit_caller(struct bpf_builder *builder, s16 digest)
{
	struct bpf_code *code = &builder->code;
	s16 frames = bpf_code_stack(code, 2 * sizeof(u64));

	emit_copy(code, BPF_REG_10, frames, REG_CONTEXT, arch_pt_regs_pc, sizeof(u64));
	emit_copy(code, BPF_REG_10, frames + sizeof(u64), REG_CONTEXT, arch_pt_regs_link,
		  sizeof(u64));
	emit_address(code, BPF_REG_1, BPF_REG_10, digest);
	emit_address(code, BPF_REG_2, BPF_REG_10, frames);
	bpf_emit_routine(builder, "digest_caller");
	bpf_emit_add_to_known_cell(builder);
	emit_stack_routine(builder, "send_caller", digest, frames);
}

int bpf_emit_stack(struct bpf_builder *builder, unsigned int rule, s16 digest, struct error *err)
{
	const struct event *event = builder->event;
	const struct stack_request *request = &event->stack;

	if (!event_has_stack(event)) {
		emit_zero(&builder->code, BPF_REG_10, digest, sizeof(struct stack_digest));
		return 0;
	}
	if (request->user == UNWIND_DWARF && request->copied)
		return error_system(err, -EOPNOTSUPP,
				    "perf's copy of a stack comes only with a sample; give "
				    "--user-callchain=dwarf without a size");
	if (request->user == UNWIND_DWARF ?
		    use_taker(builder, err) :
		    request->user && taker_find_fields(&builder->constants.taker, err))
		return -EOPNOTSUPP;
	builder->constants.rule = rule;
	builder->constants.kernel_stack = bpf_takes_kernel_stack(event);
	builder->constants.user_stack = request->user;
	builder->constants.max_frames = request->max_frames ?: PERF_MAX_STACK_DEPTH;
	if (request->user == UNWIND_CALLER)
		emit_caller(builder, digest);
	else
		emit_stack_routine(
			builder, request->user == UNWIND_DWARF ? "take_whole_stack" : "take_stack",
			digest,
			event->kind == EVENT_URETPROBE && request->user ? builder->gate.caller : 0);
	return 0;
}

int bpf_emit_announcement(struct bpf_builder *builder, bool repeats, struct error *err)
{
	int ret = use_taker(builder, err);

	emit_mov(&builder->code, BPF_REG_1, REG_CONTEXT);
	emit_mov_imm(&builder->code, BPF_REG_2, repeats);
	if (!ret)
		bpf_emit_routine(builder, "announce_stack");
	return ret;
}
