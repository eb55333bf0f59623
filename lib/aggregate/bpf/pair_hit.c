// SPDX-License-Identifier: GPL-2.0-only
/* Compiles the copying of a hit. On the raw path there is no record, so one is built. */
#include "aggregate/bpf/pairing.h"

#define HIT_AT(member) ((s16)offsetof(struct kept_hit, member))

static int emit_element(struct bpf_builder *builder, const struct expr_var *var, u32 index,
			s16 record, struct error *err)
{
	struct expr_bpf gen = bpf_generator(builder);
	struct bpf_code *code = &builder->code;
	s16 to = record + var->offset + index * var->size;
	u32 size = var->is_text ? var->count : var->size;
	struct bpf_place place;
	int ret = bpf_locate(&gen, var, index, &place, err);
	u32 step;

	if (ret)
		return ret;
	if (place.kind == PLACE_REGISTER) {
		emit_store(code, size, REG_SCRATCH, to, place.reg);
		return 0;
	}
	/* The widest that is aligned at both ends. */
	step = 1U << __builtin_ctz(size | to | place.offset | sizeof(u64));
	for (u32 done = 0; done < size; done += step) {
		emit_load(code, step, BPF_REG_1, place.reg, place.offset + done);
		emit_store(code, step, REG_SCRATCH, to + done, BPF_REG_1);
	}
	return 0;
}

static int emit_fields(struct bpf_builder *builder, s16 record, struct error *err)
{
	vec_for_each(var, &builder->event->scope.vars) {
		bool in_record = var->source == EXPR_FIELD || var->source == EXPR_ARRAY ||
				 var->source == EXPR_DATA_LOC || var->source == EXPR_REL_LOC;
		u32 nr_elements = var->is_text ? 1 : MAX(var->count, 1);

		if (!in_record || var->is_derived || var->offset < COMMON_FIELDS_BYTES)
			continue;
		for (u32 index = 0; index < nr_elements; index++) {
			int ret = emit_element(builder, var, index, record, err);

			if (ret)
				return ret;
		}
	}
	return 0;
}

/* The record lies in a buffer of several pages, so reading past its strings does no harm. */
static void emit_whole_record(struct bpf_builder *builder, s16 record)
{
	struct bpf_code *code = &builder->code;

	emit_address(code, BPF_REG_1, REG_SCRATCH, record);
	emit_mov_imm(code, BPF_REG_2, bpf_layout_record_size(builder->event));
	emit_mov(code, BPF_REG_3, REG_CONTEXT);
	emit_call(code, BPF_FUNC_probe_read_kernel);
}

int bpf_emit_keep_hit(struct bpf_builder *builder, unsigned int rule, s16 offset, struct error *err)
{
	struct bpf_code *code = &builder->code;

	if (builder->event->kind != EVENT_TRACEPOINT)
		return error_system(
			err, -EOPNOTSUPP,
			"BPF programs cannot read a probe's addresses, to print outliers");
	bpf_emit_task_ids(builder);
	emit_store(code, 8, REG_SCRATCH, offset + HIT_AT(tid), BPF_REG_0);
	emit_call(code, BPF_FUNC_get_smp_processor_id);
	emit_store(code, 4, REG_SCRATCH, offset + HIT_AT(cpu), BPF_REG_0);
	emit_store_imm(code, 4, REG_SCRATCH, offset + HIT_AT(rule), rule);
	emit_address(code, BPF_REG_1, REG_SCRATCH, offset + HIT_AT(comm));
	emit_mov_imm(code, BPF_REG_2, sizeof(((struct kept_hit *)NULL)->comm));
	emit_call(code, BPF_FUNC_get_current_comm);

	/* Off the raw path too, the program of a system call gets no whole record. */
	if (builder->raw || event_fires_in_user_mode(builder->event))
		return emit_fields(builder, offset + HIT_AT(record), err);
	emit_whole_record(builder, offset + HIT_AT(record));
	return 0;
}
