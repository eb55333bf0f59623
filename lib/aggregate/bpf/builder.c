// SPDX-License-Identifier: GPL-2.0-only
/* Lays out a program's stack, and emits the small pieces that every stage uses. */
#include "aggregate/bpf/builder.h"

#include "aggregate/histogram.h"
#include "arch/call.h"
#include "bpf/bpf_routine.h"

_Static_assert(PLAN_SUB_BITS == HISTOGRAM_SUB_BITS, "both engines have the same buckets");

static struct plan_constants constants_of(const struct bpf_maps *maps)
{
	return (struct plan_constants){
		.arena = maps->arena_fd,
		.cells = { maps->cells[0], maps->cells[1] },
		.sent = { maps->sent[0], maps->sent[1] },
		.scratch = maps->scratch,
		.rings = maps->rings,
		.starts = maps->starts.hash,
		.slots = maps->starts.slots,
		.nr_slots = maps->starts.nr_slots,
		.slot_size = maps->starts.slot_size,
		.calls_push = ARCH_CALL_PUSHES_BYTES,
	};
}

static void lay_out_plan(struct bpf_builder *builder, const struct bpf_maps *maps)
{
	const struct bpf_layout *layout = &maps->layout;
	struct bpf_code *code = &builder->code;

	builder->constants = constants_of(maps);
	builder->key = bpf_code_stack(code, layout->key_size);
	builder->value = bpf_code_stack(code, layout->value_size);
	if (layout->has_buckets) {
		builder->number = bpf_code_stack(code, sizeof(u64));
		builder->sign = bpf_code_stack(code, sizeof(u64));
	}
	if (layout->plan->pairs) {
		builder->pair.variables = bpf_code_stack(code, NR_PAIR_VARIABLES * sizeof(u64));
		builder->pair.start = bpf_code_stack(code, START_AT(hit));
		builder->pair.now = builder->pair.start + START_AT(time_ns);
		builder->pair.scratch = bpf_code_stack(code, sizeof(u64));
	}
}

void bpf_builder_init(struct bpf_builder *builder, const struct bpf_setting *setting,
		      const struct raw_hook *raw, const struct event *event)
{
	struct bpf_code *code = &builder->code;

	*builder = (struct bpf_builder){ .setting = setting,
					 .raw = raw,
					 .event = event,
					 .constants.rings = setting->rings,
					 .live = 1U << REG_CONTEXT };
	if (setting->maps)
		lay_out_plan(builder, setting->maps);
	builder->update = bpf_code_label(code);
	builder->faulted = bpf_code_label(code);
	builder->done = bpf_code_label(code);
}

void bpf_builder_free(struct bpf_builder *builder)
{
	bpf_code_free(&builder->code);
}

int bpf_builder_finish(struct bpf_builder *builder, struct error *err)
{
	return bpf_code_finish(&builder->code, err) ?:
		       bpf_routine_link(&builder->code, builder->setting->routines,
					&builder->constants, err);
}

void bpf_emit_routine(struct bpf_builder *builder, const char *name)
{
	bpf_routine_emit(&builder->code, builder->setting->routines, name, &builder->constants,
			 builder->live);
}

void bpf_emit_task_ids(struct bpf_builder *builder)
{
	if (builder->ids)
		emit_load(&builder->code, 8, BPF_REG_0, BPF_REG_10, builder->ids);
	else
		emit_call(&builder->code, BPF_FUNC_get_current_pid_tgid);
}

int bpf_emit_member(struct bpf_builder *builder, u8 reg, enum kernel_struct type, const char *path)
{
	struct kernel_member member;

	if (!bpf_btf_member(builder->setting->types, type, path, &member))
		return -ENOENT;
	emit_load(&builder->code, member.size, reg, reg, member.offset);
	return 0;
}

void bpf_emit_count(struct bpf_builder *builder, s16 counter)
{
	emit_mov_imm(&builder->code, BPF_REG_1, 1);
	emit_atomic_add(&builder->code, 8, REG_CACHE, counter, BPF_REG_1);
}

void bpf_emit_loss(struct bpf_builder *builder, s16 counter)
{
	bpf_emit_count(builder, counter);
	emit_goto(&builder->code, builder->done);
}
